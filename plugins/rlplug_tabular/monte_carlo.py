"""Monte Carlo control and prediction."""

from typing import Literal, NamedTuple

import numpy as np

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Alpha, Epsilon, Learner, OnPolicyController
from rlplug_tabular.prediction import Predictor
from rlplug_tabular.table import Table, cell_of, choose, inlined, step_size

MAX_EPISODE = 1_000_000
"""A longer episode is learned from in pieces, each as if it were cut."""


class Episode(NamedTuple):
    cell: rlplug.Ints
    reward: rlplug.Floats
    length: rlplug.Ints
    total: rlplug.Floats
    times: rlplug.Ints
    """By cell, the sum and the number of this episode's returns. Zero between updates."""
    every_visit: bool


@inlined
def monte_carlo(
    t: Table, e: Episode, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    length = e.length[0] + 1
    e.cell[length - 1], e.reward[length - 1], e.length[0] = cell_of(t, s, a), r, length
    a2 = choose(t, s2)
    if terminated or truncated or length == len(e.cell):
        # A time limit is no end: the table's own estimate completes the return.
        following = 0.0 if terminated else t.q[cell_of(t, s2, a2)]
        for i in range(length - 1, -1, -1):
            following, cell = e.reward[i] + t.gamma * following, e.cell[i]
            e.total[cell] = following + e.every_visit * e.total[cell]
            e.times[cell] = 1 + e.every_visit * e.times[cell]
        for i in range(length):
            _update(t, e, e.cell[i])
        e.length[0] = 0
    return a2


@inlined
def _update(t: Table, e: Episode, cell: int) -> None:
    """Move toward the mean of the episode's returns, so that their order does not matter."""
    if e.times[cell]:
        kept = 1.0
        for _ in range(e.times[cell]):
            kept *= 1 - step_size(t, cell)
        t.q[cell] += (1 - kept) * (e.total[cell] / e.times[cell] - t.q[cell])
        e.total[cell], e.times[cell] = 0.0, 0


class VisitOptions(rlplug.Config):
    visit: Literal["first", "every"] = "first"
    """Which of an episode's visits to a state count."""


class MonteCarlo(Learner):
    def algorithm(self) -> Learn:
        return monte_carlo

    def new_memory(self) -> Episode:
        room, cells = min(self.task.horizon, MAX_EPISODE), self.q.size
        steps = np.zeros(room, np.int64), np.zeros(room), np.zeros(1, np.int64)
        return Episode(
            *steps, np.zeros(cells), np.zeros(cells, np.int32), self.config.visit == "every"
        )

    def forget_episode(self) -> None:
        self.memory.length[0] = 0


class MCControl(MonteCarlo, OnPolicyController):
    """Q(s, a) moves toward the return that followed. Sutton & Barto, section 5.4."""

    length_factor = 12

    class Config(VisitOptions, OnPolicyController.Config):
        alpha: Alpha = rlplug.Schedule("visits:0.8:0.02")
        """The step size. Whole returns are noisy, so it forgets more slowly than Sarsa's."""
        epsilon: Epsilon = rlplug.Schedule("geometric:0.8:0.002")
        """The chance of a random action: a number, or a schedule as for alpha."""


class MCPrediction(MonteCarlo, Predictor):
    """V(s) moves toward the return that followed. Sutton & Barto, section 5.1."""

    class Config(VisitOptions, Predictor.Config):
        alpha: Alpha = rlplug.Schedule("visits:0.9")
        """The step size. visits:1 is the plain average, which is slow to forget cut returns."""
