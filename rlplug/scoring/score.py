"""What is known of a policy, and the names under which a result holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rlplug.core.capabilities import OptimumKind

Heading = Literal["losing", "gaining", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Score:
    """docs/commands.md explains each field."""

    mean_return: float | None = None
    return_se: float | None = None
    value: float | None = None
    value_se: float | None = None
    optimum: float | None = None
    optimum_kind: OptimumKind | None = None
    optimum_error: float | None = None
    beats_optimum: bool | None = None
    gap: float | None = None
    gap_se: float | None = None
    shortfall: float | None = None
    unfinished: Heading | None = None
    contradicted: float | None = None
    optimum_note: str | None = None
    value_rmse: float | None = None
    return_rmse: float | None = None
    estimate: float | None = None
    length: float | None = None
    truncated: float | None = None
    ran_away: bool = False
    illegal: bool = False
    exact: bool = False
    at_horizon: bool = False
    episodes: int = 0

    pairs: int | None = None
    horizon: int | None = None
    horizon_is_cap: bool | None = None
    pace: Mapping[str, int] | None = None
    """A result has these four only where they are known."""
    shortfall_se: float | None = None
    """Where it is not that of the value, because the best policy had the same luck."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    """Those of the agent, the environment and the hooks."""

    def as_dict(self) -> dict[str, Any]:
        """For a result, or a row of the curve."""
        own = {"return": self.mean_return} | vars(self)
        rare = {name: own[name] for name in _WHERE_KNOWN if own[name] is not None}
        return {name: own[name] for name in (*SCORES, *_HOW_SCORED)} | rare | dict(self.metrics)


PREDICTION_ERRORS = ("value_rmse", "return_rmse")
"""What a predictor is judged by, the better measure first."""
SCORES = (
    *("return", "return_se", "value", "value_se", "optimum", "optimum_kind", "optimum_error"),
    *("beats_optimum", "gap", "gap_se", "shortfall", "unfinished", "contradicted", "optimum_note"),
    *(*PREDICTION_ERRORS, "estimate", "length", "truncated"),
)
_HOW_SCORED = ("ran_away", "illegal", "exact", "at_horizon", "episodes")
_WHERE_KNOWN = ("pairs", "horizon", "horizon_is_cap", "pace")
KEYS = (
    *("agent", "env", "seed", "gamma", "average", "run", "steps", "planned_steps", "train_seconds"),
    *(*SCORES, *_HOW_SCORED, *_WHERE_KNOWN),
    *("regret", "training_reward", "simulator_calls", "engine", "preset", "from_run"),
    *("env_settings", "chosen_because", "policy_step", "fingerprint", "resumed_exactly"),
    *("env_changed", "baselines"),
)
"""The keys of a run's result. Any others come from the metrics hook."""


def is_scored(row: Mapping[str, Any]) -> bool:
    """A point of a curve of format 2 may hold only the numbers of training."""
    return bool(row.get("exact") or row.get("episodes", 1))
