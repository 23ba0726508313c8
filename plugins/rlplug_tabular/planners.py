"""Planners: they read the model, and take no steps."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.export import export_table
from rlplug_tabular.solved import Solved

MOST_SHOWN, VISIBLE = 10_000, 1e-4
"""A watcher sees iterations until they change the values by less than this share."""


class Planner(rlplug.Agent):
    observes = "discrete"
    acts = "discrete"
    needs: ClassVar[tuple[str, ...]] = ("model",)
    saved = ("actions", "v")
    export_suffix = ".csv"

    def solve(self, model: rlplug.FiniteModel) -> "rlplug.Solution":
        raise NotImplementedError

    def iterations(self, model: rlplug.FiniteModel) -> Iterator[rlplug.Floats]:
        """For a watcher: the values after each iteration, as the book does them."""
        raise NotImplementedError

    def setup(self) -> None:
        model = self.task.get(rlplug.FiniteModel)
        assert model is not None
        self.model, self.seen = model, self.task.state_observations()
        if np.bincount(self.seen).max() > 1:
            raise rlplug.InputError(
                f"a planner needs to see the state, and several states of {self.task.name} look"
                " alike."
            )
        self.actions = np.zeros(self.task.observation_space.n, np.int64)
        self.v = np.zeros(len(self.actions))

    def default_steps(self) -> int:
        return 0

    def learn(self, budget: rlplug.Budget) -> None:
        with budget.paused():
            no_finite_optimum = rlplug.NoFiniteOptimum  # Imports SciPy, which is not planning.
        if budget.show and not self.task.average:
            self._show_iterations(budget, budget.show)
        with budget.interruptible():
            try:
                solution = self._solution()
            except no_finite_optimum:
                solution = rlplug.backward_induction(self.model, self.task.gamma, self.task.horizon)
        self.actions[self.seen], self.v[self.seen] = solution.policy, np.nan_to_num(solution.values)
        if budget.show:
            with budget.paused():
                budget.show()

    def _solution(self) -> "rlplug.Solution":
        if self.task.average:
            return rlplug.solve_average(self.model)
        if steps := self.task.objective.horizon:
            return rlplug.backward_induction(self.model, self.task.gamma, steps)
        return self.solve(self.model)

    def _show_iterations(self, budget: rlplug.Budget, show: Callable[[], None]) -> None:
        with budget.paused(), budget.interruptible():
            for values in islice(self.iterations(self.model), MOST_SHOWN):
                self.v[self.seen], self.actions[self.seen] = values, self.greedy(values)
                show()

    def legal_values(self, values: rlplug.Floats) -> rlplug.Floats:
        action_values = self.model.action_values(values, self.task.gamma)
        return np.where(self.model.mask, action_values, -np.inf)

    def greedy(self, values: rlplug.Floats) -> rlplug.Ints:
        return np.asarray(self.legal_values(values).argmax(axis=1))

    def planned_values(self, observations: rlplug.Ints) -> rlplug.Floats:
        return np.asarray(self.v[observations])

    def action_values(self, observations: rlplug.Ints) -> rlplug.Floats:
        gamma = 1.0 if self.task.average else self.task.gamma
        states = np.zeros(len(self.v), np.intp)
        states[self.seen] = np.arange(len(self.seen))
        return self.model.action_values(self.v[self.seen], gamma)[states[observations]]

    def probabilities(self, observations: rlplug.Ints) -> rlplug.Floats:
        return np.asarray(
            self.actions[observations, None] == np.arange(self.model.n_actions), float
        )

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return lambda observations: self.actions[observations]

    def export(self, path: Path) -> str:
        return export_table(self, path, self.v[:, None], np.ones(len(self.v), bool))


class ValueIteration(Planner):
    """v ← max_a [r + γ P v], until it settles. Sutton & Barto, section 4.4.

    Where the environment offers no model, it plays what `rlplug solve` finds from the simulator.
    """

    needs = ("model", "solution")

    class Config(rlplug.Config):
        tolerance: float = Field(1e-10, gt=0)
        """The error at which it stops, relative to the rewards that each state collects."""

    def __new__(cls, task: rlplug.Task, config: rlplug.Config, seed: int) -> Any:
        return super().__new__(cls) if task.get(rlplug.FiniteModel) else Solved(task, config, seed)

    def solve(self, model: rlplug.FiniteModel) -> "rlplug.Solution":
        return rlplug.value_iteration(model, self.task.gamma, self.config.tolerance)

    def iterations(self, model: rlplug.FiniteModel) -> Iterator[rlplug.Floats]:
        before = np.zeros(model.n_states)
        while True:
            yield (values := self.legal_values(before).max(axis=1))
            if np.abs(values - before).max() <= VISIBLE * np.abs(values).max():
                return
            before = values


class PolicyIteration(Planner):
    """Solves for the policy's values exactly, and improves it, until no action gains.

    Sutton & Barto, section 4.3.
    """

    def solve(self, model: rlplug.FiniteModel) -> "rlplug.Solution":
        return rlplug.policy_iteration(model, self.task.gamma)

    def iterations(self, model: rlplug.FiniteModel) -> Iterator[rlplug.Floats]:
        uniform = model.mask / model.mask.sum(axis=1, keepdims=True)
        values = rlplug.policy_values(model, uniform, self.task.gamma)
        while np.isfinite(values).all():
            yield (before := values)
            values = rlplug.policy_values(model, self.greedy(before), self.task.gamma)
            if (values - before).max() <= VISIBLE * np.abs(before).max():
                return
