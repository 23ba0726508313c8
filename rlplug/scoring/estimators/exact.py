"""The exact scores of a policy that is a table over the states of a model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.mdp.arrays import Bools, Floats
from rlplug.mdp.model import FiniteModel
from rlplug.simulation.task import Task

MAX_SWEEP_WORK = 5e9
"""Outcomes times steps. Beyond it, a value at the horizon is sampled."""


@dataclass
class ExactScores:
    task: Task
    model: FiniteModel
    table: Floats
    horizon: int | None
    """The steps that count, if not all do."""

    @cached_property
    def value(self) -> dict[str, Any]:
        from rlplug.mdp.evaluation import start_value

        gamma, horizon = self.task.gamma, self.horizon
        if horizon is None:
            if math.isfinite(value := start_value(self.model, self.table, gamma)):
                return {"value": value, "exact": True}
            # The optimum is finite, so nothing that goes on for ever can gain.
            return {"unfinished": "losing", "exact": True}
        if len(self.model.pairs.reward) * horizon > MAX_SWEEP_WORK:
            return {}
        value = start_value(self.model, self.table, gamma, horizon)
        return {"value": value, "exact": True, "at_horizon": True}

    def within_limit(self) -> tuple[float, float] | None:
        """The value of the steps up to the time limit, and how widely rewards and values range."""
        from rlplug.mdp.evaluation import mean_over, policy_values

        model, task = self.model, self.task
        if len(model.pairs.reward) * task.horizon > MAX_SWEEP_WORK / 50:
            return None
        values = policy_values(model, self.table, task.gamma, task.horizon)
        reach = np.ptp(np.concatenate([[0.0], values, model.pairs.reward]))
        return mean_over(model.start, values), float(reach)

    def error_of(self, estimates: Floats) -> float | None:
        """The RMS error over the states in which the policy may have to act."""
        values, visited = self._by_state
        errors = np.abs(estimates - values)[visited]
        return (
            float(np.hypot.reduce(errors) / math.sqrt(len(errors)))
            if np.isfinite(errors).all()
            else None
        )

    @cached_property
    def _by_state(self) -> tuple[Floats, Bools]:
        from rlplug.mdp.evaluation import policy_values, visited_states

        return policy_values(self.model, self.table, self.task.gamma), visited_states(
            self.model, self.table
        )
