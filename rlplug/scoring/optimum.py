"""The best that any policy can do on a task."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rlplug.core.capabilities import Optimum
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.simulation.task import Task

if TYPE_CHECKING:
    from rlplug.mdp.planning import Solution


@dataclass
class Answer:
    task: Task
    optimum: float | None
    solution: "Solution | None" = None

    @property
    def at_horizon(self) -> bool:
        """Whether total reward has no finite optimum, so that only the time limit's steps count."""
        return self.solution is not None and self.solution.horizon is not None

    @property
    def error(self) -> float:
        """How far rounding may have moved the optimum."""
        return self.solution.error if self.solution else 1e-14 * abs(self.optimum or 0.0)

    @cached_property
    def regrets(self) -> Floats:
        """V*(s) − Q*(s, a) on the model."""
        model = self.task.get(FiniteModel)
        assert model is not None
        assert self.solution is not None
        values = self.solution.values
        return values[:, None] - model.action_values(values, self.task.gamma)


def right_answer(task: Task) -> Answer:
    if model := task.get(FiniteModel):
        from rlplug.mdp.bellman import NoFiniteOptimum
        from rlplug.mdp.planning import solve_model

        try:
            solution = solve_model(model, task.gamma)
        except NoFiniteOptimum:
            solution = solve_model(model, task.gamma, task.horizon)
        return Answer(task, solution.optimum, solution)
    optimum = task.get(Optimum)
    return Answer(task, float(optimum.value(task.gamma)) if optimum else None)
