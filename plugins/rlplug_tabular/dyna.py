"""Dyna-Q, with a model that counts outcomes, so that it is right in random environments too."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Controller
from rlplug_tabular.table import Table, choose, gather, inlined, largest, move_toward, uniform

CELLS, OUTCOMES = range(2)
ENDED = -1


class Experience(NamedTuple):
    """Each cell that was tried has a linked list of its outcomes. Row 0 stands for none."""

    tried: rlplug.Ints
    tries: rlplug.Ints
    head: rlplug.Ints
    link: rlplug.Ints
    following: rlplug.Ints
    count: rlplug.Ints
    mean_reward: rlplug.Floats
    used: rlplug.Ints
    """How many CELLS of `tried` and rows of OUTCOMES are filled."""
    planning_steps: int


@inlined
def dyna_q(
    t: Table, x: Experience, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    cell, following = s * t.width + a, ENDED if terminated else s2
    _remember(x, cell, following, r)
    _back_up(t, cell, r, following)
    for _ in range(x.planning_steps):
        cell = x.tried[int(uniform(t.bits) * x.used[CELLS])]
        row, draw = x.head[cell], int(uniform(t.bits) * x.tries[cell])
        while draw >= x.count[row]:
            row, draw = x.link[row], draw - x.count[row]
        _back_up(t, cell, x.mean_reward[row], x.following[row])
    return choose(t, s2)


@inlined
def _back_up(t: Table, cell: int, reward: float, following: int) -> None:
    ahead = 0.0 if following == ENDED else t.gamma * largest(t.row, gather(t, t.q, following))
    move_toward(t, cell, reward + ahead)


@inlined
def _remember(x: Experience, cell: int, following: int, reward: float) -> None:
    row, last = x.head[cell], 0
    while row and x.following[row] != following:
        row, last = x.link[row], row
    if not row:
        x.used[OUTCOMES] += 1
        row = x.used[OUTCOMES]
        x.following[row] = following
        # At the tail: likely outcomes come early, which keeps the walks short.
        if last:
            x.link[last] = row
        else:
            x.head[cell], x.tried[x.used[CELLS]] = row, cell
            x.used[CELLS] += 1
    x.tries[cell] += 1
    x.count[row] += 1
    x.mean_reward[row] += (reward - x.mean_reward[row]) / x.count[row]


class DynaQ(Controller):
    """Q-learning on each real step, and on steps drawn from a learned model. Sutton & Barto, 8.2."""

    class Config(Controller.Config):
        planning_steps: int = Field(5, ge=0, le=100_000)
        """Updates from the learned model after each real step."""

    def algorithm(self) -> Learn:
        return dyna_q

    def default_steps(self) -> int:
        share = 3 if self.engine == "compiled" else 1
        return super().default_steps() // share

    def new_memory(self) -> Experience:
        tried, tries, head = (np.zeros(self.q.size, np.int64) for _ in range(3))
        link, following, count = (np.zeros(1, np.int64) for _ in range(3))
        used = np.zeros(2, np.int64)
        return Experience(
            tried,
            tries,
            head,
            link,
            following,
            count,
            np.zeros(1),
            used,
            self.config.planning_steps,
        )

    def reserve(self, steps: int) -> None:
        x, possible = self.memory, self.q.size * (len(self.q) + 1)
        needed = min(x.used[OUTCOMES] + steps, possible) + 1
        if needed > len(x.link):
            padding = (0, max(needed - len(x.link), len(x.link) // 2))
            names = ("link", "following", "count", "mean_reward")
            self.memory = x._replace(**{name: np.pad(getattr(x, name), padding) for name in names})
