"""What stands in an agent's place, and names the one to train."""

from typing import TYPE_CHECKING, NamedTuple

from rlplug.core.agent import Agent

if TYPE_CHECKING:
    from rlplug.simulation.task import Task


class Choice(NamedTuple):
    agent: str
    """A registered name."""
    because: str
    """It completes the sentence "AGENT, because …"."""
    steps: int | None = None
    """The budget, unless the user or a preset gives one. By default the agent's own."""


class Chooser(Agent):
    """The run is that of the chosen agent, and records the reason."""

    @classmethod
    def choose(cls, task: "Task", steps: int | None) -> Choice:
        """`steps` is the budget, if the user gave one."""
        raise NotImplementedError(f"{cls.__name__} must define choose(cls, task, steps)")
