"""Which of several policies is better: the one order that curves, `compare` and `tune` share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rlplug.scoring.score import PREDICTION_ERRORS

UNRANKABLE = (
    "some episodes could not be played to their end, so their value is unknown. A smaller --gamma"
    " or a larger max_episode_steps lets them finish."
)


def metric_of(runs: Sequence[Mapping[str, Any]]) -> str:
    """The best measure that the runs have. Gap, shortfall and value give the same order."""
    for key in PREDICTION_ERRORS:
        if runs and all(run[key] is not None for run in runs):
            return key
    if not runs or any(run["optimum"] is None for run in runs):
        return "value"
    return "gap" if all(run["optimum"] for run in runs) else "shortfall"


def comparable(runs: Sequence[Mapping[str, Any]], metric: str) -> list[float]:
    """Each run's `metric`, or an infinity for one that does not end, runs away or breaks a mask.

    The cut returns of such runs count only where all runs have them, and there is no optimum.
    """
    if metric in PREDICTION_ERRORS:
        return [run[metric] for run in runs]
    cut_counts = metric == "value" and all_cut(runs)

    def score(run: Mapping[str, Any]) -> float:
        if run["illegal"]:
            return -direction(metric) * math.inf
        if run[metric] is None or (run["unfinished"] and not cut_counts):
            return direction(metric) * (math.inf if run["unfinished"] == "gaining" else -math.inf)
        return float(run[metric])

    return [score(run) for run in runs]


def unrankable(runs: Sequence[Mapping[str, Any]]) -> bool:
    """Whether some have no known value that could be set beside those of the others."""
    unknown = any(run["unfinished"] == "unknown" for run in runs)
    return unknown and metric_of(runs) not in PREDICTION_ERRORS and not all_cut(runs)


def all_cut(runs: Sequence[Mapping[str, Any]]) -> bool:
    return all(run["unfinished"] and run["value"] is not None for run in runs)


def direction(metric: str) -> int:
    """1 if more of `metric` is better, and −1 if less is."""
    return 1 if metric in ("value", "return") else -1
