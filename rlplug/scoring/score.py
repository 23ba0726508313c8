"""The names of the scores, and of all else in a run's result."""

from collections.abc import Mapping
from typing import Any

Scores = dict[str, Any]

PREDICTION_ERRORS = ("value_rmse", "return_rmse")
"""What a predictor is judged by, the better measure first."""
SCORES = (
    "return",
    "return_se",
    "value",
    "value_se",
    "optimum",
    "optimum_kind",
    "optimum_error",
    "beats_optimum",
    "gap",
    "gap_se",
    "shortfall",
    "unfinished",
    "contradicted",
    "optimum_note",
    *PREDICTION_ERRORS,
    "estimate",
    "length",
    "truncated",
)
_WHAT_RAN = (
    "agent",
    "env",
    "seed",
    "gamma",
    "average",
    "run",
    "steps",
    "planned_steps",
    "train_seconds",
)
_HOW_SCORED = ("exact", "at_horizon", "episodes", "pairs", "horizon", "horizon_is_cap", "pace")
KEYS = (
    *_WHAT_RAN,
    *SCORES,
    *_HOW_SCORED,
    "regret",
    "training_reward",
    "engine",
    "preset",
    "from_run",
    "env_settings",
    "chosen_because",
    "policy_step",
    "fingerprint",
    "resumed_exactly",
    "env_changed",
    "baselines",
)
"""The keys of a run's result. Any others come from the metrics hook."""


def unscored() -> Scores:
    return dict.fromkeys(SCORES) | {"exact": False, "at_horizon": False, "episodes": 0}


def is_scored(row: Mapping[str, Any]) -> bool:
    """A point of the curve for which there was no time holds only the numbers of training."""
    return bool(row.get("exact") or row.get("episodes", 1))
