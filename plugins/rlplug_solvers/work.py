"""The budget of a search. Work is counted in the seconds of an ordinary core, and never timed."""

import math

from rlplug_solvers.signals import OutOfWork

ROUND = 1e-4
"""For a few NumPy calls on small arrays, such as one step of all lanes or one sweep."""
NUMBER = 4e-9
"""For one number that a sweep reads."""
BYTE = 2e-7
"""For one byte of a state that is copied as Python objects."""
EPISODE_STEP = 1.5e-5
"""What a step of a real episode takes beyond that of the class."""


class Work:
    def __init__(self, seconds: float) -> None:
        self.seconds, self.spent = seconds, 0.0
        self.doing = "watching random episodes"
        """For the message, if the budget ends here."""

    @property
    def left(self) -> float:
        return self.seconds - self.spent

    def spend(self, seconds: float) -> None:
        """Before that work is done."""
        self.expect(seconds)
        self.spent += seconds

    def sweep(self, numbers: float) -> None:
        self.spend(ROUND + NUMBER * numbers)

    def expect(self, seconds: float) -> None:
        """Begin nothing that cannot be finished."""
        if seconds > self.left:
            raise OutOfWork(self.spent + seconds)

    def too_short(self, signal: OutOfWork, steps: int) -> str:
        needed = math.ceil(max(1.5 * signal.args[0], 4 * self.seconds))
        return (
            f"the work of {self.seconds:g} s was too short: after {steps:,} steps it was still"
            f" {self.doing}. The next thing to try is `rlplug solve` with --seconds {needed}"
        )
