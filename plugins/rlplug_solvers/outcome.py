"""What one round of a method has found."""

from dataclasses import dataclass, field
from typing import Any

import rlplug
from rlplug_solvers.problem import Visits

TARGET = 0.003
"""The error, as a share of the value, at which a method stops refining."""
LARGEST_ERROR = 0.05
"""Beyond it, nothing is claimed but what the policy attains."""


@dataclass(frozen=True)
class Outcome:
    method: str
    value: float
    sampling_error: float
    """That of the policy's value."""
    doubt: float
    """How much more a better policy might earn."""
    scale: float
    parts: rlplug.State = field(default_factory=dict)
    """The policy, and what it needs to read an observation."""
    visits: Visits | None = None
    exact: bool = False
    settled: bool = True
    """False where more work would still sharpen the gaps of other policies."""
    spread: float | None = None
    """That of one episode's value."""
    why: str = "its estimate did not settle"

    @property
    def error(self) -> float:
        return self.sampling_error + self.doubt

    @property
    def is_precise(self) -> bool:
        return self.settled and self.error <= TARGET * self.scale

    @property
    def is_optimum(self) -> bool:
        return self.error <= LARGEST_ERROR * self.scale

    def described(self) -> dict[str, Any]:
        kind = "exact" if self.exact else "estimated" if self.is_optimum else "attained"
        error = self.error if self.is_optimum else self.sampling_error
        value, error = float(self.value), float(error)
        spread = 0.0 if self.exact else self.spread
        return {
            "method": self.method,
            "value": value,
            "error": error,
            "kind": kind,
            "spread": spread,
        }
