"""A learned model: how often each cell led to each outcome."""

from typing import Any, NamedTuple

import numpy as np

import rlplug
from rlplug_tabular.learner import Learner
from rlplug_tabular.table import inlined

CELLS, OUTCOMES = range(2)
ENDED = -1
_BY_OUTCOME = ("source", "link", "following", "times", "mean_reward")


class Experience(NamedTuple):
    """Each cell that was tried has a linked list of its outcomes. Row 0 stands for none."""

    tried: rlplug.Ints
    tries: rlplug.Ints
    head: rlplug.Ints
    source: rlplug.Ints
    link: rlplug.Ints
    following: rlplug.Ints
    times: rlplug.Ints
    mean_reward: rlplug.Floats
    used: rlplug.Ints
    """How many CELLS of `tried` and rows of OUTCOMES are filled."""
    planning_steps: int


@inlined
def remember(x: Experience, cell: int, following: int, reward: float) -> None:
    row, last = x.head[cell], 0
    while row and x.following[row] != following:
        row, last = x.link[row], row
    if not row:
        x.used[OUTCOMES] += 1
        row = x.used[OUTCOMES]
        x.source[row], x.following[row] = cell, following
        # At the tail: likely outcomes come early, which keeps the walks short.
        if last:
            x.link[last] = row
        else:
            x.head[cell], x.tried[x.used[CELLS]] = row, cell
            x.used[CELLS] += 1
    x.tries[cell] += 1
    x.times[row] += 1
    x.mean_reward[row] += (reward - x.mean_reward[row]) / x.times[row]


def new_experience(cells: int, planning_steps: int) -> Experience:
    tried, tries, head = (np.zeros(cells, np.int64) for _ in range(3))
    source, link, following, times = (np.zeros(1, np.int64) for _ in range(4))
    outcomes = source, link, following, times, np.zeros(1)
    return Experience(tried, tries, head, *outcomes, np.zeros(2, np.int64), planning_steps)


def with_room(x: Experience, steps: int, states: int) -> Experience:
    """For the outcomes of so many more steps."""
    needed = min(x.used[OUTCOMES] + steps, len(x.head) * (states + 1)) + 1
    if needed <= len(x.link):
        return x
    padding = (0, max(needed - len(x.link), len(x.link) // 2))
    longer: Any = {name: np.pad(getattr(x, name), padding) for name in _BY_OUTCOME}
    return x._replace(**longer)


class Remembering(Learner):
    def new_memory(self) -> Experience:
        return new_experience(self.q.size, getattr(self.config, "planning_steps", 0))

    def reserve(self, steps: int) -> None:
        self.memory = with_room(self.memory, steps, len(self.q))
