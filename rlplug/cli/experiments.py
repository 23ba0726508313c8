"""Commands that launch many runs: compare and tune."""

from collections.abc import Mapping
from typing import Any

import click

from rlplug.cli import options
from rlplug.cli.progress import shared_progress
from rlplug.cli.reporting import reported
from rlplug.cli.wording import printable, table

SEEDS_SHOWN = 10

launching = options.together(
    options.count("--jobs", "Runs at once. [default: all cores]"),
    click.option("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask scheduler."),
    click.option(
        "--out",
        type=click.Path(),
        metavar="DIR",
        help="The folder. [default: one in runs/, the same each time]",
    ),
)


def _standings(result: Mapping[str, Any]) -> str:
    from rlplug.report.scores import NEVER_ENDS, interval_text, iqm_text, name_of_score, score_text

    parts = []
    for verdict in result["verdicts"]:
        env, metric = verdict["env"], verdict["metric"]
        rows = [row for row in result["results"] if row["env"] == env]
        lines: list[list[Any]] = [["agent", "IQM", "95% interval", "runs", "failed", "each seed"]]
        for row in rows:
            scores = [score_text(score, metric, NEVER_ENDS) for score in row["scores"]]
            each = " ".join(scores[:SEEDS_SHOWN]) + " ..." * (len(scores) > SEEDS_SHOWN)
            lines.append(
                [
                    row["agent"],
                    iqm_text(row),
                    interval_text(row),
                    len(scores),
                    len(row["failed"]),
                    each,
                ]
            )
        notes = [
            f"P({pair['agent']} beats {pair['other']}) = {pair['probability']:.2f}"
            for pair in result["comparisons"]
            if pair["env"] == env
            and len(rows) <= 4
            and (pair["probability"], pair["other"]) > (0.5, pair["agent"])
        ]
        notes += _failures(rows)
        words = [f"  {printable(note)}" for note in [*notes, verdict["text"]]]
        name = name_of_score(metric, any(run.get("average") for row in rows for run in row["runs"]))
        parts.append("\n".join([printable(f"{env}: {name}"), table(lines, "  "), *words]))
    return "\n\n".join(parts)


def _compared(result: Mapping[str, Any]) -> str:
    tables = _swept(result) if result["sweep"] else _standings(result)
    return f"{tables}\n\nreport: {printable(result['report'])}"


def _swept(result: Mapping[str, Any]) -> str:
    from rlplug.report.scores import interval_text, iqm_text, score_text

    names, parts = result["sweep"]["options"], []
    both = list(zip(result["results"], result["sweep"]["points"], strict=True))
    for env in dict.fromkeys(row["base_env"] for row, _ in both):
        lines: list[list[Any]] = [
            ["agent", *names, "score", "IQM", "95% interval", "optimum", "runs", "failed"]
        ]
        lines += [
            [
                row["base_agent"],
                *(row["swept"].get(name, "") for name in names),
                *(row["metric"], iqm_text(row), interval_text(row)),
                *(score_text(point["optimum"], "value"), len(row["runs"]), len(row["failed"])),
            ]
            for row, point in both
            if row["base_env"] == env
        ]
        parts.append(f"{printable(env)}\n{table(lines, '  ')}")
    notes = _failures(result["results"])
    notes += [f"{one['env']}: {one['text']}" for one in result["verdicts"] if one["winner"]]
    return "\n".join(["\n\n".join(parts), *(f"  {printable(note)}" for note in notes)])


def _failures(rows: list[dict[str, Any]]) -> list[str]:
    return [
        f"failed: {row['agent']} on {row['env']}, seed {run['seed']}: "
        + run["error"].splitlines()[0]
        for row in rows
        for run in row["failed"][:SEEDS_SHOWN]
    ]


def _tuned(result: Mapping[str, Any]) -> str:
    states = [trial["state"] for trial in result["trials"]]
    tally = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
    best = table([(name, value) for name, value in result["best"]["settings"].items()], "  ")
    chance = next((p["probability"] for p in result["comparisons"] if p["agent"] == "tuned"), 0.5)
    advice = "The defaults did better. To try these settings anyway:\n" if chance < 0.5 else ""
    use = advice + printable(result["command"])
    return (
        f"{len(states)} trials ({tally}). The best:\n{best}\n\nOn fresh seeds,"
        f" {_standings(result)}\n\n{use}"
    )


def _some_failed(result: Mapping[str, Any]) -> bool:
    return any(row["failed"] for row in result["results"])


@click.command()
@click.argument(
    "agents",
    nargs=-1,
    required=True,
    metavar="AGENT...|FILE.toml",
    shell_complete=options.names("agents"),
)
@click.option(
    "--env",
    "envs",
    multiple=True,
    metavar="ENV",
    shell_complete=options.names("envs"),
    help="An environment. Repeat it for more.",
)
@options.count("--seeds", "Runs of each pair. [default: 5]")
@options.count("--first-seed", "The first of the seeds. [default: 0]")
@options.steps
@options.problem
@options.settings
@options.sweep("an agent or an environment")
@options.bins
@options.train_wrapper
@options.episodes
@options.no_optimum
@options.no_preset
@options.workers
@launching
@options.sources
@reported(_compared, _some_failed)
def compare(**arguments: Any) -> Any:
    """Train agents on environments over several seeds, and compare them.

    --set, --env-set and --sweep go to all that have the option; AGENT.K=V goes to one. The same
    command again skips what is finished, and resumes the rest.
    """
    from rlplug.experiments.comparing import compare

    with shared_progress("compare") as progress:
        return compare(**arguments, progress=progress)


@click.command()
@options.agent
@options.env
@options.count("--trials", "Settings to try. [default: 20]")
@options.count("--seeds", "Runs of each trial, unless it is pruned. [default: 3]")
@options.steps
@click.option(
    "--range",
    "ranges",
    multiple=True,
    callback=options.pairs,
    metavar="K=RANGE",
    help="Search an option in LOW:HIGH, LOW:HIGH:log or 'A|B|C'.",
)
@options.problem
@options.settings
@options.bins
@options.train_wrapper
@options.episodes
@options.no_optimum
@options.no_preset
@options.workers
@launching
@options.sources
@reported(_tuned, _some_failed)
def tune(**arguments: Any) -> Any:
    """Search for the best options of AGENT on ENV. What --set gives stays fixed."""
    from rlplug.experiments.tuning import tune

    with shared_progress("tune") as progress:
        return tune(
            **{name: value for name, value in arguments.items() if value is not None},
            progress=progress,
        )
