"""The best that any policy can do on a task."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from rlplug.core.attributes import layers_of
from rlplug.core.capabilities import Optimum, OptimumKind, plain
from rlplug.core.solver import Estimate, NoOptimum
from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.contradiction import Contradicted
from rlplug.scoring.optimum.search import Finder, Withdrawn
from rlplug.simulation.task import Task
from rlplug.simulation.wrappers import keeps_the_optimum

if TYPE_CHECKING:
    from rlplug.mdp.planning import Solution

ONLY_FINITE = "the best reward per step is found only where the states are finite"


@dataclass
class Answer:
    task: Task
    optimum: float | None
    solution: "Solution | None" = None
    note: str | None = None
    """Why there is no optimum, or only one that is attained."""
    model: FiniteModel | None = None
    estimate: Estimate | None = None
    """What a solver found, where the environment offers nothing."""
    kind: OptimumKind = "exact"
    stated_error: float = 0.0
    withdrawn: float | None = None
    """The optimum that was claimed, and that real episodes have refuted."""
    beaten: bool = False

    @property
    def at_horizon(self) -> bool:
        """Whether total reward has no finite optimum, so that only the time limit's steps count."""
        return self.solution is not None and self.solution.horizon is not None

    @property
    def error(self) -> float:
        """How far the optimum may be from the truth."""
        return max(self.stated_error, self.rounding)

    @property
    def rounding(self) -> float:
        return self.solution.error if self.solution else 1e-14 * abs(self.optimum or 0.0)

    @cached_property
    def regrets(self) -> Floats:
        """V*(s) − Q*(s, a) on the model."""
        assert self.model is not None
        assert self.solution is not None
        values, gains = self.solution.values, self.solution.gains
        if gains is None:
            return values[:, None] - self.model.action_values(values, self.task.gamma)
        ahead = self.model.action_values(gains, 1.0) - self.model.expected_reward
        # An action that lowers the gain goes on losing for ever.
        lower = ahead < gains[:, None] - 1e-9 * np.abs(gains).max()
        regrets = (gains + values)[:, None] - self.model.action_values(values, 1.0)
        return np.where(lower, np.inf, regrets)

    def values_of(self, policy: Floats) -> tuple[Floats, Floats]:
        """The exact values of a policy on the model: by state, and by state and action."""
        from rlplug.mdp.average import policy_gains
        from rlplug.mdp.evaluation import policy_values

        assert self.model is not None
        if not self.task.average:
            values = policy_values(self.model, policy, self.task.gamma)
            return values, self.model.action_values(values, self.task.gamma)
        assert self.solution is not None
        gains, values = policy_gains(self.model, policy)
        # Relative values are known but for a constant. At the start they meet the best ones.
        values = values + self.model.start @ (self.solution.values - values)
        return values, self.model.action_values(values, 1.0) - gains[:, None]


def right_answer(task: Task) -> Answer:
    if task.average:
        return best_average(task)
    if model := task.get(FiniteModel):
        from rlplug.mdp.bellman import NoFiniteOptimum
        from rlplug.mdp.planning import solve_model

        try:
            solution = solve_model(model, task.gamma, task.objective.horizon)
        except NoFiniteOptimum:
            solution = solve_model(model, task.gamma, task.horizon)
        return Answer(task, solution.optimum, solution, model=model)
    if optimum := task.get(Optimum):
        value = float(optimum.value(task.gamma))
        return Answer(task, value, kind=optimum.kind, stated_error=float(optimum.error))
    offered = _beneath_wrappers(task) if plain(task.env) is None else Answer(task, None)
    return _found(task) if offered.optimum is None and task.raw.finds_optimum else offered


def best_average(task: Task, estimate: Estimate | None = None) -> Answer:
    """On the model that is offered, or else on that which a search makes."""
    from rlplug.mdp.average import policy_gains, solve_average

    if model := task.get(FiniteModel):
        solution = solve_average(model)
        return Answer(task, solution.optimum, solution, model=model)
    try:
        if not (estimate or task.raw.finds_optimum):
            return Answer(task, None)
        estimate = estimate or task.solve("usual")
        if estimate.model is None or estimate.horizon or estimate.kind == "attained":
            raise NoOptimum(ONLY_FINITE)
        solution = solve_average(estimate.model)
    except InputError as error:
        return _unknown(task, error)
    gains = [part.start @ policy_gains(part, solution.policy)[0] for part in estimate.replicas]
    # The search sampled most where the discounted choice was close, which may be elsewhere.
    others = [solve_average(part).optimum for part in estimate.replicas]
    doubt = (3 * np.std(gains, ddof=1) + np.mean(others) - np.mean(gains)) if gains else 0.0
    stated = float(doubt / np.sqrt(len(gains) or 1))
    return Answer(
        task, solution.optimum, solution, None, estimate.model, estimate, estimate.kind, stated
    )


def withdrawn(answer: Answer, contradiction: Contradicted) -> Answer:
    """What is left of one that a search has found."""
    assert answer.estimate is not None
    finder = cast(Finder, answer.task.raw.finder)
    return _unknown(
        answer.task, finder.withdraw(answer.estimate, answer.optimum or 0.0, contradiction)
    )


def _unknown(task: Task, error: InputError) -> Answer:
    answer = Answer(task, None, note=f"no optimum is known: {str(error).rstrip('.')}")
    if isinstance(error, Withdrawn):
        answer.withdrawn, answer.beaten = error.claimed, error.beaten
    return answer


def _found(task: Task) -> Answer:
    try:
        estimate = task.solve("usual")
    except NoOptimum as error:
        return _unknown(task, error)
    answer = Answer(
        task,
        estimate.value,
        None,
        estimate.why and f"a better policy may exist: {estimate.why}",
        estimate.model,
        estimate,
        estimate.kind,
        estimate.error,
    )
    if estimate.model:
        from rlplug.mdp.planning import solve_model

        answer.solution = solve_model(estimate.model, task.gamma, estimate.horizon)
    return answer


def _beneath_wrappers(task: Task) -> Answer:
    """A wrapper that only changes the form leaves the optimum, though not the model."""
    inner = Task(task.name, task.build, env=task.env.unwrapped, gamma=task.gamma, ask=task.ask)
    if not (inner.get(FiniteModel) or inner.get(Optimum)):
        return Answer(task, None)
    for wrapper in layers_of(task.env):
        if not keeps_the_optimum(wrapper):
            name = type(wrapper).__name__
            return Answer(
                task,
                None,
                note=f"the wrapper {name} may change the problem, so the optimum is not known",
            )
    inner.habits = task.habits
    if (answer := right_answer(inner)).at_horizon:
        return Answer(task, None, note="at γ = 1 the problem has no finite optimum")
    return Answer(task, answer.optimum, kind=answer.kind, stated_error=answer.stated_error)
