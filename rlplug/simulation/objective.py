"""What is scored. docs/scoring.md gives the reasons."""

import math
from dataclasses import dataclass

DEFAULT_GAMMA = 0.99
DEFAULT_HORIZON = 1000
NEGLIGIBLE = 1e-4
"""A discount weight below which the rest of an episode is left out of its value."""


@dataclass(frozen=True)
class Objective:
    """Settled from the class and the options before any search, and the same for every command."""

    gamma: float
    time_limit: int
    """It cuts the episodes of training and the return, and never the value."""
    capped: bool
    """Whether the time limit is only there so that nothing hangs."""
    average: bool = False
    """Whether the reward per step counts. `gamma` is then only for learning."""
    runs_on: bool = False
    """Whether the class's own truncation is a time limit too. Otherwise the value ends there."""
    horizon: int | None = None
    """The steps that count, if not all do."""

    @property
    def steps(self) -> int:
        """For how long an episode is played to find its value."""
        return self.steps_until(NEGLIGIBLE)

    def steps_until(self, weight: float) -> int:
        if self.horizon:
            return self.horizon
        if self.gamma == 1:
            return 10 * self.time_limit
        needed = math.ceil(math.log(weight) / math.log(self.gamma)) if self.gamma else 1
        return max(self.time_limit, min(needed, 10 * max(self.time_limit, 1000)))
