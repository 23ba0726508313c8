"""The seam: many copies of a task's environment, stepped together, wherever they are."""

from abc import ABC, abstractmethod
from typing import Any

from rlplug.core.state import Fixture, State
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.tally import Totals


class Batch(Fixture, ABC):
    """Copies do not restart by themselves: after an end, read `observations`, then `restart`.

    A copy that the time limit cut may also go on, unless it `gave_up` by itself.
    """

    size: int
    gave_up: Bools

    @property
    @abstractmethod
    def observations(self) -> Any:
        """A fresh batch with the current observation of every copy."""

    @property
    @abstractmethod
    def masks(self) -> Bools | None: ...

    @property
    def exact(self) -> bool:
        """False once a resumed run could not go on from the very state that it had."""
        return True

    @abstractmethod
    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        """Step the copies `rows`, or all. Gives their rewards, terminations and truncations.

        A copy that is left out must be restarted before it steps again.
        """

    def imagine(self, actions: Any) -> tuple[Any, Bools] | None:
        """Observations and terminations of a step that is drawn but not taken, if possible."""
        return None

    @abstractmethod
    def restart(self, rows: Ints) -> None: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def collect_info(self) -> list[Totals]:
        """The numbers in `info` of the episodes that have ended since the last call, by copy."""
        return []

    def close(self) -> None:
        """Release what the copies hold."""
