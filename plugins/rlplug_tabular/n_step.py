"""n-step Sarsa and n-step TD prediction: one algorithm, on cells of two kinds."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Learner, OnPolicyController
from rlplug_tabular.prediction import Predictor
from rlplug_tabular.table import Table, cell_of, choose, inlined, move_toward

MAX_N = 100_000


class Window(NamedTuple):
    """The latest steps that still wait for their update, oldest first."""

    cell: rlplug.Ints
    reward: rlplug.Floats
    length: rlplug.Ints


@inlined
def n_step(
    t: Table, w: Window, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    length = w.length[0] + 1
    w.cell[length - 1], w.reward[length - 1] = cell_of(t, s, a), r
    a2 = choose(t, s2)
    while length == len(w.cell) or (length and (terminated or truncated)):
        target = 0.0 if terminated else t.q[cell_of(t, s2, a2)]
        for i in range(length - 1, -1, -1):
            target = w.reward[i] + t.gamma * target
        move_toward(t, w.cell[0], target)
        length -= 1
        for i in range(length):
            w.cell[i], w.reward[i] = w.cell[i + 1], w.reward[i + 1]
    w.length[0] = length
    return a2


class NStep(Learner):
    def algorithm(self) -> Learn:
        return n_step

    def new_memory(self) -> Window:
        return Window(
            np.zeros(self.config.n, np.int64), np.zeros(self.config.n), np.zeros(1, np.int64)
        )

    def forget_episode(self) -> None:
        self.memory.length[0] = 0


class NStepSarsa(NStep, OnPolicyController):
    """Q(s, a) moves toward n rewards, then γⁿ Q(sₙ, aₙ). Sutton & Barto, section 7.2."""

    class Config(OnPolicyController.Config):
        n: Annotated[int, rlplug.Search(1, 32, log=True)] = Field(3, ge=1, le=MAX_N)
        """The rewards that a target sums before it bootstraps."""


class TDPrediction(NStep, Predictor):
    """V(s) moves toward n rewards, then γⁿ V(sₙ). Sutton & Barto, sections 6.1 and 7.1."""

    class Config(Predictor.Config):
        n: Annotated[int, rlplug.Search(1, 32, log=True)] = Field(1, ge=1, le=MAX_N)
        """The rewards that a target sums before it bootstraps."""
