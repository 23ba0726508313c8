"""What training itself earns and loses: the sums of its rewards and of its regrets."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.spaces import each, stack
from rlplug.core.state import Fixture, State
from rlplug.mdp.arrays import Bools, Floats

MOST_ENTRIES, MOST_WHOLE_NUMBERS = 128, 512
"""How many entries may wait. A step between numbered states takes less memory than arrays do."""


class Steps(NamedTuple):
    """Batches, in the agent's terms."""

    observations: Any
    actions: Any
    rewards: Floats
    terminated: Bools
    reached: Any


@dataclass(frozen=True)
class Judge:
    """Gives V*(s) − Q*(s, a) for steps, and NaN where it does not know."""

    of_steps: Callable[[Steps], Floats]
    at_once: int
    """How many steps are kept until it is asked. Asking for each would take longer than a step."""
    looks_ahead: bool = False
    """Whether it needs the observations that were reached."""
    by_pair: Floats | None = None
    """For an agent that samples the model itself: an entry for each state and action."""


class Ledger(Fixture):
    """Environments that are made for training write into it by themselves.

    An agent that samples the model adds to `steps`, `reward` and `regret`, or they stay unknown.
    """

    def __init__(self) -> None:
        self.steps, self.reward, self.regret = 0, 0.0, 0.0
        self.judge: Judge | None = None
        self._singles: list[Any] = []
        self._batches: list[Any] = []
        self._waiting = 0

    def add_one(self, seen: Any, action: Any, reward: float, ended: bool, reached: Any) -> None:
        self.steps += 1
        self.reward += reward
        if self.judge:
            most = MOST_WHOLE_NUMBERS
            if type(seen) is not int or type(action) is not int:  # The agent may reuse its arrays.
                seen, action, reached = each(np.array, (seen, action, reached))
                most = min(self.judge.at_once, MOST_ENTRIES)
            self._singles.append((seen, action, reward, ended, reached))
            if len(self._singles) >= most:
                self._settle()

    def add(self, steps: Steps) -> None:
        self.steps += len(steps.rewards)
        self.reward += float(np.add.reduce(steps.rewards))
        if self.judge:
            self._batches.append(each(np.array, steps))
            self._waiting += len(steps.rewards)
            if self._waiting >= self.judge.at_once or len(self._batches) >= MOST_ENTRIES:
                self._settle()

    def totals(self, spent: int) -> dict[str, float | None]:
        """Unknown unless it has seen all the steps that the agent has `spent`."""
        self._settle()
        whole = 0 < spent <= self.steps
        sums = {"regret": self.regret, "training_reward": self.reward}
        return {name: x if whole and math.isfinite(x) else None for name, x in sums.items()}

    def state(self) -> State:
        self._settle()
        return {"steps": self.steps, "reward": self.reward, "regret": self.regret}

    def restore(self, state: State) -> None:
        self.steps, self.reward, self.regret = state["steps"], state["reward"], state["regret"]

    def _settle(self) -> None:
        if self._singles:
            columns = zip(*self._singles, strict=True)
            self._batches.append(
                tuple(np.array(c) if np.isscalar(c[0]) else stack(c) for c in columns)
            )
        if self._batches and self.judge:
            steps = Steps(*each(lambda *parts: np.concatenate(parts), *self._batches))
            regrets = self.judge.of_steps(steps)
            # One after another, so that the sum does not depend on when it is taken.
            self.regret = float(np.cumsum(np.append(self.regret, regrets))[-1])
        self._singles, self._batches, self._waiting = [], [], 0
