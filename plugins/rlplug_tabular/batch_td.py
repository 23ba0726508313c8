"""Batch TD(0)."""

from pathlib import Path

import numpy as np

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.experience import ENDED, OUTCOMES, Experience, Remembering, remember
from rlplug_tabular.learner import EngineOptions
from rlplug_tabular.prediction import PolicyOptions, Predictor
from rlplug_tabular.table import Table, choose, inlined


@inlined
def count_outcomes(
    t: Table, x: Experience, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    t.visits[s] += 1
    remember(x, s, ENDED if terminated else s2, r)
    return choose(t, s2)


class BatchTD(Remembering, Predictor):
    """Where TD(0) settles if it replays all its steps forever. Sutton & Barto, section 6.3.

    That is the exact value of the process that the counted transitions describe, so it is solved
    for.
    """

    class Config(PolicyOptions, EngineOptions):
        pass

    def algorithm(self) -> Learn:
        return count_outcomes

    def values(self, observations: rlplug.Ints) -> rlplug.Floats:
        return np.asarray(self._solved()[observations, 0])

    def parameters(self) -> rlplug.State:
        return {"q": self._solved()}

    def export(self, path: Path) -> str:
        self.q = self._solved()
        return super().export(path)

    def _solved(self) -> rlplug.Floats:
        x, rows = self.memory, slice(1, self.memory.used[OUTCOMES] + 1)
        if not len(state := x.source[rows]):
            return np.zeros(self.q.shape)
        ended = x.following[rows] == ENDED
        model = rlplug.FiniteModel.from_outcomes(
            state,
            0 * state,
            x.times[rows] / x.tries[state],
            np.where(ended, state, x.following[rows]),
            x.mean_reward[rows],
            ended,
            shape=self.q.shape,
        )
        # At γ = 1, the counts may show no way to an end yet.
        return np.nan_to_num(
            rlplug.policy_values(model, np.zeros(len(self.q), int), self.task.gamma)
        )[:, None]
