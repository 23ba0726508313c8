"""The names of the scores, and of all else in a run's result."""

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
    "gap",
    "gap_se",
    "shortfall",
    "unfinished",
    "contradicted",
    *PREDICTION_ERRORS,
    "estimate",
    "length",
    "truncated",
)
_WHAT_RAN = ("agent", "env", "seed", "gamma", "run", "steps", "planned_steps", "train_seconds")
_HOW_SCORED = ("exact", "at_horizon", "episodes", "horizon", "horizon_is_cap")
KEYS = (
    *_WHAT_RAN,
    *SCORES,
    *_HOW_SCORED,
    "engine",
    "fingerprint",
    "resumed_exactly",
    "env_changed",
    "baselines",
)
"""The keys of a run's result. Any others come from the metrics hook."""
