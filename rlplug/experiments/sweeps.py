"""A sweep: an entry of an experiment for each value of an option."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from rlplug.core.values import Typed, parse_count, parse_value, split_values
from rlplug.errors import InputError
from rlplug.experiments.statistics import interquartile_mean, interval
from rlplug.scoring.standing import comparable
from rlplug.secrecy import is_secret

Sweep = dict[str, list[Any]]
MOST_OPTIONS, MOST_VALUES = 2, 1000
NORMAL_95 = 1.96


def checked_sweep(given: Mapping[str, Any] | None) -> Sweep:
    """Each option's values may be a list, or text with commas between them."""
    sweep: Sweep = {}
    if len(given or ()) > MOST_OPTIONS:
        raise InputError("a figure can show two sweeps at most. Fix the others with --set.")
    for name, listed in (given or {}).items():
        if isinstance(listed, str):
            listed = [Typed(word) for word in split_values(listed)]
        if not isinstance(listed, Iterable) or isinstance(listed, Mapping):
            raise InputError(f"the sweep of {name} must list its values, such as {name}=0.1,0.5.")
        values = [
            getattr(one, "tolist", lambda one=one: one)()
            for one, _ in zip(listed, range(MOST_VALUES + 1), strict=False)
        ]
        if not 0 < len(values) <= MOST_VALUES or any(isinstance(v, str) and not v for v in values):
            raise InputError(
                f"the sweep of {name} must have from 1 to {MOST_VALUES:,} values, and no empty one."
            )
        if any(is_secret(name, parse_value(value)) for value in values):
            raise InputError(
                f"{name} is a secret, which a sweep would show. Give it with --env-set."
            )
        plain = [shown(name, value) for value in values]
        if twice := [value for n, value in enumerate(plain) if value in plain[:n]]:
            raise InputError(f"the sweep of {name} has {twice[0]} twice. Keep one.")
        sweep[name.replace("-", "_")] = values
    return sweep


def combinations(sweep: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def shown(name: str, value: Any) -> Any:
    """A value as tables hold it: a number, a truth value or text."""
    value = parse_value(value)
    if name.rpartition(".")[2] in ("steps", "max_episode_steps"):
        return parse_count(value, name, 1)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return "none" if value is None else str(value).replace(", ", ",")


def as_received(name: str, value: Any, received: Mapping[str, Any]) -> Any:
    """As `shown`, but text such as the label 1.50 stays text where the option took it so."""
    own = received.get(name.rpartition(".")[2])
    return own if isinstance(value, str) and own == str(value) else shown(name, value)


def as_typed(name: str, value: Any) -> Any:
    return value if isinstance(value, Typed) else shown(name, value)


def described(at: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={as_typed(name, value)}" for name, value in at.items())


def point_of(
    agent: str, env: str, at: Mapping[str, Any], runs: Sequence[Any], metric: str, seeds: bool
) -> dict[str, Any]:
    """What a figure needs. Intervals are over `seeds`, or else over the episodes of one run."""
    baselines: Any = next((run["baselines"] for run in runs if run.get("baselines")), {})
    theirs = [key for row in baselines.values() for key in row if runs[0].get(key) is not None]
    optima = [run["optimum"] for run in runs]
    summary = _over_seeds if seeds else _over_episodes
    return {
        "agent": agent,
        "env": env,
        "at": dict(at),
        "metric": metric,
        "average": any(run.get("average") for run in runs),
        "optimum": None if None in optima else interquartile_mean(optima),
        "scores": {key: summary(runs, key) for key in ["value", metric, *theirs[:1]]},
        "baselines": baselines,
    }


def _scores(runs: Sequence[Any], key: str) -> list[float]:
    if key in ("value", "gap", "shortfall"):
        return comparable(runs, key)
    return [run[key] for run in runs if run[key] is not None]


def _over_seeds(runs: Sequence[Any], key: str) -> dict[str, Any]:
    scores = _scores(runs, key)
    finite = list(filter(math.isfinite, scores))
    low, high = interval(scores)
    exact: set[Any] = {run["optimum"] if run["optimum_kind"] == "exact" else None for run in runs}
    if key == "value" and high is not None and None not in exact and all(r["exact"] for r in runs):
        high = min(high, max(exact))  # No policy beats the optimum.
    return {"middle": interquartile_mean(scores), "ci": [low, high], "each": finite}


def _over_episodes(runs: Sequence[Any], key: str) -> dict[str, Any]:
    middle = interquartile_mean(_scores(runs, key))
    error = runs[0].get("value_se" if key == "shortfall" else f"{key}_se")
    known = middle is not None and error is not None
    ends = [middle + side * NORMAL_95 * error if known else None for side in (-1, 1)]
    return {"middle": middle, "ci": ends, "each": []}


def column_names(options: Iterable[str], taken: Iterable[str]) -> list[str]:
    """An option such as `steps` must not share its column's name with a result."""
    taken = set(taken)
    return [f"sweep_{name}" if name in taken else name for name in options]
