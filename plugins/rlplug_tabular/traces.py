"""Sarsa(λ) and TD(λ), with a list of the live traces, so that a step does not visit the table."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Learner, OnPolicyController
from rlplug_tabular.prediction import Predictor
from rlplug_tabular.table import Table, cell_of, choose, inlined, step_size

FADED = 1e-4
"""A trace below this is dropped."""


class Traces(NamedTuple):
    cell: rlplug.Ints
    trace: rlplug.Floats
    alpha: rlplug.Floats
    """The step size of the cell's latest visit."""
    length: rlplug.Ints
    decay: float
    accumulate: bool


@inlined
def with_traces(
    t: Table, z: Traces, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    a2, cell, length = choose(t, s2), cell_of(t, s, a), z.length[0]
    error = r + (0.0 if terminated else t.gamma * t.q[cell_of(t, s2, a2)]) - t.q[cell]
    trace, kept = 1.0, 0
    for i in range(length):
        if z.cell[i] == cell:
            trace += z.accumulate * z.trace[i]
        else:
            t.q[z.cell[i]] += z.alpha[i] * z.trace[i] * error
            z.cell[kept], z.trace[kept], z.alpha[kept] = z.cell[i], z.trace[i] * z.decay, z.alpha[i]
            kept += z.trace[kept] >= FADED
    z.cell[kept], z.trace[kept], z.alpha[kept] = cell, trace * z.decay, step_size(t, cell)
    t.q[cell] += z.alpha[kept] * trace * error
    z.length[0] = 0 if terminated or truncated else kept + 1
    return a2


class TraceOptions(rlplug.Config):
    lam: Annotated[float, rlplug.Search(0.0, 1.0)] = Field(0.7, ge=0, le=1)
    """λ: 0 is one-step TD, and 1 is close to Monte Carlo."""
    traces: Literal["replacing", "accumulating"] = "replacing"
    """Whether a visit sets a trace to 1, or adds 1."""


class Traced(Learner):
    def idle_options(self) -> dict[str, str]:
        return {} if self.config.lam else {"traces": "with lam=0 no trace lasts"}

    def algorithm(self) -> Learn:
        return with_traces

    def new_memory(self) -> Traces:
        room, config = min(self.q.size, self.task.horizon) + 1, self.config
        arrays = np.zeros(room, np.int64), np.zeros(room), np.zeros(room), np.zeros(1, np.int64)
        return Traces(*arrays, self.task.gamma * config.lam, config.traces == "accumulating")

    def forget_episode(self) -> None:
        self.memory.length[0] = 0


class SarsaLambda(Traced, OnPolicyController):
    """Each Q moves by α δ z, where δ is Sarsa's error and z decays by γλ. Sutton & Barto, 12.7."""

    class Config(TraceOptions, OnPolicyController.Config):
        pass


class TDLambda(Traced, Predictor):
    """Each V moves by α δ z, where δ is the TD error and z decays by γλ. Sutton & Barto, 12.2."""

    class Config(TraceOptions, Predictor.Config):
        pass
