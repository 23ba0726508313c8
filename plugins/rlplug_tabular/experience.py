"""A learned model: how often each cell led to each outcome."""

from typing import NamedTuple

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


class Remembering(Learner):
    def new_memory(self) -> Experience:
        tried, tries, head = (np.zeros(self.q.size, np.int64) for _ in range(3))
        source, link, following, times = (np.zeros(1, np.int64) for _ in range(4))
        used, planning_steps = np.zeros(2, np.int64), getattr(self.config, "planning_steps", 0)
        return Experience(
            tried, tries, head, source, link, following, times, np.zeros(1), used, planning_steps
        )

    def reserve(self, steps: int) -> None:
        x, possible = self.memory, self.q.size * (len(self.q) + 1)
        needed = min(x.used[OUTCOMES] + steps, possible) + 1
        if needed > len(x.link):
            padding = (0, max(needed - len(x.link), len(x.link) // 2))
            self.memory = x._replace(
                **{name: np.pad(getattr(x, name), padding) for name in _BY_OUTCOME}
            )
