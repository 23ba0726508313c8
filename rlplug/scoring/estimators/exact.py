"""A policy that is a table over the states of a model, and what can be solved for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlplug.mdp.arrays import Bools, Floats
from rlplug.mdp.model import FiniteModel
from rlplug.simulation.task import Task

MAX_SWEEP_WORK = 5e9
"""Outcomes times steps. Beyond it, a value at the horizon is sampled."""


@dataclass
class Solved:
    task: Task
    model: FiniteModel
    table: Floats
    horizon: int | None
    """The steps that count, if not all do."""

    @cached_property
    def value(self) -> float | None:
        """Not finite if it may never end, and None if that would take too long to find."""
        from rlplug.mdp.evaluation import start_value

        if len(self.model.pairs.reward) * (self.horizon or 0) > MAX_SWEEP_WORK:
            return None
        return start_value(self.model, self.table, self.task.gamma, self.horizon)

    @cached_property
    def slip(self) -> tuple[int, int] | None:
        """A state that it may reach, and an action that it takes there against the mask."""
        from rlplug.mdp.evaluation import visited_states

        if not self.model.masked or not (broken := (self.table > 0) & ~self.model.mask).any():
            return None
        found = np.argwhere(broken & visited_states(self.model, self.table)[:, None]).tolist()
        return (found[0][0], found[0][1]) if found else None

    @property
    def illegal(self) -> bool:
        return self.slip is not None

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
