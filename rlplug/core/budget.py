"""The steps that an agent may take, and the host's chance to act between them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple


class Transition(NamedTuple):
    observation: Any
    action: Any
    reward: float
    next_observation: Any
    terminated: bool
    truncated: bool


class Overspent(BaseException):
    """Ends `learn` in an agent that goes on after its budget is spent."""


class Budget:
    """The agent calls `spend` whenever its state is whole.

    There the host evaluates, saves or stops.

    The host's `attend` is called once `spent` reaches `due`, or the clock reaches `alarm`.
    """

    def __init__(
        self, total: int, spent: int = 0, attend: Callable[[], None] | None = None
    ) -> None:
        self.total = total
        self.spent = spent
        self.due = total
        self.alarm = math.inf
        self.may_stop_anywhere = False
        self.show: Callable[[], None] | None = None
        """Set if the run is watched. A planner spends no steps, and calls it for each iteration."""
        self._attend = attend
        self._paused_seconds = 0.0
        self._paused_at: float | None = None
        self._started = perf_counter()

    @property
    def remaining(self) -> int:
        return max(self.total - self.spent, 0)

    @property
    def progress(self) -> float:
        """The share that is spent, from 0 to 1, for schedules."""
        return min(self.spent / self.total, 1.0) if self.total else 1.0

    @property
    def until_due(self) -> int:
        """The steps before the next evaluation, for agents that run in chunks of any length."""
        return min(max(self.due - self.spent, 1), self.remaining)

    @property
    def seconds(self) -> float:
        """Time spent learning."""
        return (self._paused_at or perf_counter()) - self._started - self._paused_seconds

    def spend(self, steps: int) -> None:
        if steps and self.spent >= self.total:
            self.spent += steps
            raise Overspent
        self.spent += steps
        if (self.spent >= self.due or perf_counter() >= self.alarm) and self._attend:
            with self.paused():
                self._attend()

    def transitions(self, env: Any, act: Callable[[Any], Any]) -> Iterator[Transition]:
        """Step `env`, from `task.make_env()`, with `act(observation)` until the budget is spent.

        Episodes restart by themselves. A truncated one did not end: bootstrap from its last state.
        """
        while self.spent < self.total:
            observation = env.observation if env.running else env.reset()[0]
            action = act(observation)
            following, reward, terminated, truncated, _ = env.step(action)
            yield Transition(observation, action, reward, following, terminated, truncated)
            self.spend(1)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep work that is not learning, such as compiling, out of `seconds`."""
        if self._paused_at is not None:
            yield
            return
        self._paused_at = perf_counter()
        try:
            yield
        finally:
            self._paused_seconds += perf_counter() - self._paused_at
            self._paused_at = None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Long work that leaves the agent's state as it is, so that a signal may cut it short."""
        self.spend(0)
        self.may_stop_anywhere = True
        try:
            yield
        finally:
            self.may_stop_anywhere = False
