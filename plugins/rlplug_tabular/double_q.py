"""Double Q-learning."""

from typing import NamedTuple

import numpy as np

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Controller
from rlplug_tabular.table import (
    Table,
    best_index,
    choose,
    count_visit,
    gather,
    inlined,
    rate_now,
    uniform,
)


class Twins(NamedTuple):
    q: rlplug.Floats
    visits: rlplug.Ints


@inlined
def double_q(
    t: Table, twins: Twins, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    own, cell = int(uniform(t.bits) < 0.5), s * t.width + a
    target = r
    if not terminated:
        best = t.legal[s2, best_index(t, gather(t, twins.q[own], s2))]
        target += t.gamma * twins.q[1 - own, s2 * t.width + best]
    twins.visits[own, cell] += 1
    count_visit(t, cell)
    alpha = rate_now(t.alpha, t.clock[0], twins.visits[own, cell])
    twins.q[own, cell] += alpha * (target - twins.q[own, cell])
    t.q[cell] = (twins.q[0, cell] + twins.q[1, cell]) / 2
    return choose(t, s2)


class DoubleQLearning(Controller):
    """Q₁(s, a) moves toward r + γ Q₂(s', argmax Q₁(s', ·)), or the reverse, by a coin's toss.

    It acts on the mean of the two tables. Sutton & Barto, section 6.7.
    """

    def algorithm(self) -> Learn:
        return double_q

    def new_memory(self) -> Twins:
        return Twins(np.stack([self.q.ravel()] * 2), np.zeros((2, self.q.size), np.int64))

    @property
    def alpha_visits(self) -> rlplug.Ints:
        return np.asarray(self.memory.visits)
