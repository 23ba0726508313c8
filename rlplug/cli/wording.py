"""Results in words and tables, for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

MAX_ROWS = 60
"""`solve` lists at most this many states. `--json` has them all."""
MAX_NAMED = 8
_NO_VALUE = {
    "losing": "none: the policy may never end, which is worse than any policy that does",
    "ran away": "none: the plant runs away, so that the sum of rewards has no limit",
    "unknown": "unknown: its episodes could not be played to their end",
}


def table(rows: Sequence[Sequence[Any]], indent: str = "") -> str:
    """Aligned columns, of which the last wraps."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)][:-1]
    margin = indent + " " * sum(widths)
    room = max(shutil.get_terminal_size((120, 24)).columns - len(margin), 40)
    lines = []
    for *first, last in cells:
        wrapped = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
        start = "".join(cell.ljust(width) for cell, width in zip(first, widths, strict=True))
        lines.append((indent + start + f"\n{margin}".join(wrapped)).rstrip())
    return "\n".join(lines)


def printable(value: Any) -> str:
    """Users' labels stay text: they cannot move the cursor or break a row."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in str(value))


def number(value: float | None, error: float | None = None) -> str:
    if value is None:
        return "unknown"
    if error and error < 1e-12 * abs(value):  # Only rounding.
        error = 0.0
    return f"{value:.6g}" if error is None else f"{value:.5g} ± {float(f'{error:.2g}'):g}"


def percent(value: float | None, error: float | None = None) -> str:
    if value is None:
        return "undefined"
    if abs(value) >= 1e4:
        return f"{100 * value:.3g}%" + ("" if error is None else f" ± {100 * error:.2g}%")
    return f"{value:.2%}" + ("" if error is None else f" ± {error:.2%}")


def run_summary(result: Mapping[str, Any]) -> str:
    from rlplug.scoring.score import KEYS

    episodes = f"{result['episodes']:,} episode{'s' * (result['episodes'] != 1)}"
    played = f"{episodes} of {result['length']:,.0f} step{'s' * (round(result['length']) != 1)}"
    if result["truncated"]:
        played += f"; {result['truncated']:.0%} cut by a time limit"
    rows = [("return", f"{number(result['return'], result['return_se'])}  ({played})")]
    if result["value"] is not None:
        method = f"{'exact' if result['exact'] else 'sampled'}, {_objective(result)}"
        method += ", cut short" * result["at_horizon"]
        rows.append(("value", f"{number(result['value'], result['value_se'])}  ({method})"))
    elif result["unfinished"]:
        rows.append(
            ("value", _NO_VALUE["ran away" if result["ran_away"] else result["unfinished"]])
        )
    rows.append(("optimum", _optimum(result)))
    if result["optimum"] is not None:
        rows.append(("gap", percent(result["gap"], result["gap_se"])))
    if result["gap"] is None and result["shortfall"] is not None:
        rows.append(("shortfall", number(result["shortfall"], result["value_se"])))
    if result["regret"] is not None and not result.get("env_settings"):
        words = f"lost while training, which earned {_total(result['training_reward'])}"
        rows.append(("regret", f"{_total(result['regret'])}  ({words})"))
    if result["return_rmse"] is not None:
        rows.append(("estimate", f"{number(result['estimate'])}  (what it predicts for the value)"))
        rows.append(
            ("return_rmse", f"{number(result['return_rmse'])}  (with the returns' own noise)")
        )
    further = [name for name in result if name not in KEYS or name == "value_rmse"]
    rows += [(name, number(result[name])) for name in further if result[name] is not None]
    for n, (name, scores) in enumerate(result.get("baselines", {}).items()):
        listed = ", ".join(f"{key} {value:.4g}" for key, value in scores.items())
        rows.append(("" if n else "baselines", f"{name}: {listed}"))
    if changed := result.get("env_settings"):
        rows.append(
            ("scored with", ", ".join(f"{name}={value}" for name, value in changed.items()))
        )
    if origin := result.get("from_run"):
        rows.append(("began from", f"{origin['run']}, at its step {origin['steps']:,}"))
    if because := result.get("chosen_because"):
        rows.append(("chosen", f"{result['agent']}, because {because}"))
    if preset := result.get("preset"):
        rows.append(
            ("preset", f"settings that were tuned for {preset}  (--no-preset leaves them out)")
        )
    rows += [("note", note) for note in _notes(result)]
    spent = f"{result['steps']:,} steps in {result['train_seconds']:.2f} s ({result['engine']})"
    head = printable(f"{result['agent']} on {result['env']}: {spent}")
    return f"{head}\n{table([*rows, ('run', result['run'])], '  ')}"


def evaluation(result: Mapping[str, Any]) -> str:
    if "sweep" not in result:
        return run_summary(result)
    rows = [
        [
            *row["swept"].values(),
            number(row["value"], row["value_se"]),
            _optimum(row),
            percent(row["gap"], row["gap_se"]),
        ]
        for row in result["results"]
    ]
    first = result["results"][0]
    head = printable(
        f"{first['agent']} on {first['env']}, under other physics ({_objective(first)})"
    )
    lines = table([[*result["sweep"]["options"], "value", "optimum", "gap"], *rows], "  ")
    notes = dict.fromkeys(note for row in result["results"] for note in _notes(row))
    told = [f"  note: {printable(note)}" for note in notes]
    return "\n".join(
        [head, lines, *told, f"wrote {printable(result['figure'])}, and summary.csv beside it"]
    )


def _total(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _objective(result: Mapping[str, Any]) -> str:
    return "reward per step" if result.get("average") else f"γ = {result['gamma']:g}"


def _error_of_optimum(result: Mapping[str, Any]) -> float | None:
    """None if it is only rounding."""
    error: float = result["optimum_error"]
    return error if error > 1e-9 * abs(result["optimum"]) else None


def _optimum(result: Mapping[str, Any]) -> str:
    if result["optimum_kind"] in (None, "exact"):
        return number(result["optimum"])
    error = _error_of_optimum(result)
    words = (
        "estimated" if result["optimum_kind"] == "estimated" else "attained: the best that is known"
    )
    return f"{number(result['optimum'], error)}  ({words})"


def _notes(result: Mapping[str, Any]) -> Iterator[str]:
    limit = f"{result['horizon']:,} steps"
    if result["at_horizon"] and result["unfinished"]:
        yield f"episodes could not be played to their end, so the value counts {limit}"
    elif result["at_horizon"]:
        yield f"the value counts the steps until an episode is truncated, {limit} at most"
    if "pace" in result and result["episodes"] < result["pace"]["wanted"]:
        yield "the environment is slow, so scoring was kept short: --episodes N plays N in full"
    if result["episodes"] == 1 and not result["exact"]:
        yield "one episode gives no error, and may be far from the mean"
    if (step := result.get("policy_step")) is not None:
        yield (
            f"this is the policy of step {step:,}: on separate trial episodes, it did better than"
            " the last"
        )
    if result["ran_away"]:
        yield "the plant ran away under this policy: its costs or its state kept growing"
    if result["illegal"]:
        yield "this policy takes actions that the masks forbid, so it has no gap, and ranks last"
    if result["optimum_note"]:
        yield result["optimum_note"]
    if result["contradicted"] is not None and not result["optimum_note"]:
        yield (
            f"the environment claims the optimum {number(result['contradicted'])}, but its episodes"
            " contradict that, so the value is measured from returns alone"
        )
    # An environment that truncates by itself, and sooner, never meets the cap.
    cut_short = result["unfinished"] and result["length"] == result.get("pace", {}).get("steps")
    if cut_short and result["horizon_is_cap"]:
        yield f"the simulator is so slow that an episode got {limit} only"
    elif (
        result["horizon_is_cap"] and 0 < result["truncated"] * result["horizon"] <= result["length"]
    ):
        yield (
            f"no time limit is stated, so it is {limit}: --env-set max_episode_steps=N changes that"
        )
    if result["resumed_exactly"] is False:
        yield "the resume was inexact: some state was not saved, or code or data were changed"
    if result.get("env_changed"):
        yield "the environment has changed since training began, and is scored as it is now"


def written(result: Mapping[str, Any]) -> str:
    return "\n".join([f"wrote {printable(result['file'])}", *filter(None, [result.get("notes")])])


def solution(result: Mapping[str, Any]) -> str:
    steps = f", over {result['horizon']:,} steps" if result["horizon"] else ""
    kind, at = result["optimum_kind"], f"at γ = {result['gamma']:g}{steps}"
    at, error = "per step, in the long run" if result["average"] else at, _error_of_optimum(result)
    lines = {
        "exact": [f"the optimum is {result['optimum']:.8g} {at}"],
        "estimated": [f"the optimum is {number(result['optimum'], error)} {at}"],
        "attained": [
            f"the best policy that is known earns {number(result['optimum'], error)} {at}"
        ],
    }[kind]
    if method := result.get("method"):
        lines += [f"{kind.capitalize()}, by {method}, and checked on real episodes."]
    if kind == "attained":
        lines += [
            "A better one may exist" + (f": {why}." if (why := result.get("optimum_note")) else ".")
        ]
    head = "\n".join(map(printable, [f"{result['env']}: {lines[0]}", *lines[1:]]))
    for key, words in [
        ("ends", "The episode ends in"),
        ("unreachable", "Unreachable before the end"),
    ]:
        if labels := result.get(key):
            more = f" and {len(labels) - MAX_NAMED:,} more" * (len(labels) > MAX_NAMED)
            head += "\n" + printable(f"{words}: {', '.join(labels[:MAX_NAMED])}{more}")
    if result.get("map"):
        return f"{head}\n\n{result['map']}"
    if "values" not in result:
        return head
    values, rows = (
        result["values"],
        [("state", "relative value" if result["average"] else "value", "action")],
    )
    digits = 8 if kind == "exact" else 5
    if kind != "exact":
        head += "\nThe values below are those of a model made from samples, and are rougher."
    for label, _ in zip(values, range(MAX_ROWS), strict=False):
        action, value = result["policy"][label], values[label]
        rows.append(
            (
                label,
                "none" if value is None else f"{value:.{digits}g}",
                "(end)" if action is None else action,
            )
        )
    rest = (
        f"\n... and {len(values) - MAX_ROWS:,} more states: see --json"
        if len(values) > MAX_ROWS
        else ""
    )
    return f"{head}\n\n{table(rows)}{rest}"


def listing(result: Mapping[str, Any]) -> str:
    if "matrix" in result:
        matrix = result["matrix"]
        rows = [
            [agent, *("-" if why else "yes" for why in row.values())]
            for agent, row in matrix.items()
        ]
        return table([["", *next(iter(matrix.values()))], *rows])
    if "plugins" in result:
        return table([(p["name"], p["source"], _plugin_state(p)) for p in result["plugins"]])
    titles = {"agents": "Agents", "envs": "Environments", "studies": "Studies"}
    return "\n\n".join(
        f"{titles[kind]}\n"
        + (table([(row["name"], row["summary"]) for row in rows], "  ") or "  none")
        for kind, rows in result.items()
    )


def description(result: Mapping[str, Any]) -> str:
    parts = [f"{result['name']} ({result['kind']})", result["description"] or result["summary"]]
    skipped = ("name", "kind", "summary", "description", "options", "additions")
    facts = [
        (
            name.replace("_", " "),
            ", ".join(value) if isinstance(value, list | tuple | dict) else value,
        )
        for name, value in result.items()
        if name not in skipped and value not in (None, [], (), {})
    ]
    parts.append(table(facts, "  "))
    if additions := result.get("additions"):
        parts.append(
            f"Added to the published algorithm\n{table([('-', a) for a in additions], '  ')}"
        )
    if options := [(f"{o['name']}={_typed(o['default'])}", o["help"]) for o in result["options"]]:
        flag = "--set" if result["kind"] == "agent" else "--env-set"
        parts.append(f"Options ({flag} NAME=VALUE)\n{table(options, '  ')}")
    return "\n\n".join(part for part in parts if part)


def _typed(value: Any) -> str:
    return (
        str(value).lower()
        if value is None or isinstance(value, bool)
        else str(value).replace(", ", ",")
    )


def _plugin_state(plugin: Mapping[str, Any]) -> str:
    if plugin["error"]:
        return f"BROKEN: {plugin['error']}"
    names = plugin["provides"]
    return "ok: " + (
        f"{len(names)} entries" if len(names) > 8 else ", ".join(names) or "registers nothing"
    )
