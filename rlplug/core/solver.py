"""The contract of a solver, which finds the optimum of a problem from its simulator alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from rlplug.core.capabilities import Dynamics, Env, OptimumKind, PolicyPicture
from rlplug.core.state import Fixture, State
from rlplug.errors import InputError
from rlplug.mdp.arrays import Bools, Floats
from rlplug.mdp.model import FiniteModel

Effort = Literal["coarse", "usual", "asked"]
"""A coarse answer is not refined. Only one that is asked for may be just attained."""


class NoOptimum(InputError):
    """None is known. The message, with no full stop, says why and what would help."""


@dataclass(frozen=True)
class Coordinates:
    """Reads and sets the state of an unwrapped environment, where attributes do not hold it."""

    read: Callable[[Any], Floats]
    write: Callable[[Any, Floats], None]


@dataclass(frozen=True)
class Inquiry:
    """What a solver is asked, and what it may work with."""

    gamma: float
    time_limit: int
    horizon: int | None
    """The steps that count, if not all do."""
    endless: bool
    """Whether the class's own truncation is only a time limit. Otherwise the value ends there."""
    effort: Effort
    seconds: float
    """An amount of work: what an ordinary core does in that time. Count it, and read no clock."""
    seed: int

    build: Callable[[], Env]
    """An instance with no time limit, for the solver to set as it likes."""
    make_env: Callable[[int], Any]
    """From a seed to a `SingleEnv`, on which to play real episodes."""
    most_copies: int
    needs_seeds: bool
    """Whether `reset` repeats itself, or cannot be repeated, unless it is given a seed."""
    generators: Callable[[Env], list[Any]]
    """All that an instance may draw from."""
    legal: Callable[[Env, Any, dict[str, Any]], Bools] | None
    """From an instance, its observation and its info to its mask, if there are masks."""
    saved: tuple[str, ...]
    coordinates: Coordinates | None
    dynamics: Dynamics | None
    step_seconds: float = 1e-5
    """What a step of the class counts for."""
    calls: Any = None
    """Add to its `steps` those of instances from `build`. The others count themselves."""


class Estimate(Fixture, ABC):
    """What a solver found. Its arguments and results are batches in the environment's spaces."""

    value: float
    error: float
    kind: OptimumKind
    method: str
    why: str | None = None
    """What stands in the way of more than an attained value."""
    found: State
    """What it was restored from. The host sets this."""
    spread: float | None = None
    """The standard deviation of one episode's value under its policy, with rare events."""
    horizon: int | None = None
    """The steps that count, if not all do."""
    model: FiniteModel | None = None
    """The problem itself, if it is finite and each state has an observation of its own."""
    replicas: tuple[FiniteModel, ...] = ()
    """The model from independent parts of its samples, whose spread shows its error."""
    has_policy = True
    counts_steps = False
    """Whether the policy needs a step's number that the observation does not show."""

    @abstractmethod
    def act(self, observations: Any, step: int) -> Any: ...

    @abstractmethod
    def values(self, observations: Any, step: int) -> Floats: ...

    @abstractmethod
    def table(self) -> tuple[Iterable[list[Any]], str]:
        """The policy as rows under a header, and a sentence on how to read them."""

    def picture(self, inquiry: Inquiry) -> PolicyPicture | None:
        return None


class Solver(ABC):
    """A capability. The host runs `search` in another process, and caches what it gives."""

    @abstractmethod
    def search(self, inquiry: Inquiry) -> State:
        """Raises `NoOptimum`. The state holds the estimate's `kind`."""

    @abstractmethod
    def restore(self, found: State, observation_space: Any, action_space: Any) -> Estimate: ...
