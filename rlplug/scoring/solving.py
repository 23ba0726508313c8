"""`rlplug.solve`: the right answer, without training."""

import math
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.capabilities import PolicyPicture
from rlplug.core.codec import Codec
from rlplug.core.result import Result
from rlplug.core.solver import Estimate, NoOptimum
from rlplug.core.spaces import each, take
from rlplug.core.values import as_list, parse_count
from rlplug.errors import InputError, quoted
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem
from rlplug.scoring.optimum.inquiry import Question
from rlplug.scoring.optimum.search import SECONDS, Finder, usual_seconds
from rlplug.scoring.optimum.sources import best_average, right_answer
from rlplug.simulation.task import Task


class Solved(Result):
    @property
    def values(self) -> Any:
        """The value of each state, in place of the method of a dict."""
        return self["values"]


def solve(
    env: Any,
    *,
    gamma: float | None = None,
    horizon: int | str | None = None,
    average: bool = False,
    env_settings: Mapping[str, Any] | None = None,
    seconds: float | None = None,
    seed: int | str | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """The optimum of `env` and, for a finite model, `values` and `policy` by state label.

    With a `horizon` only that many steps count, and values and policy are those of the first. A
    simulator that offers no answer is searched, with the work that an ordinary core does in
    `seconds`. `seed` is that of the search, and of what the constructor draws. With `average`, the
    optimum is the reward per step in the long run.
    """
    steps = None if horizon is None else parse_count(horizon, "horizon", 1)
    number = parse_count(seed or 0, "seed")
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"seconds must be a positive number, not {seconds}.")
    if average and (steps or gamma is not None):
        raise InputError("--average has no discount and no horizon. Leave those out.")
    registry = discover(as_list(plugins), as_list(registries))
    problem = open_problem(
        registry, env, env_settings, gamma=gamma, seed=number, average=bool(average)
    )
    with closing(task := problem.task):
        result = Result(env=task.name, gamma=task.gamma, average=task.average)
        task.settle(steps)
        if model := task.get(FiniteModel):
            return Solved(result | _solve_model(task, model, task.objective.horizon))
        if not task.objective.horizon and (answer := right_answer(task)).optimum is not None:
            return Result(result | _optimum(answer.optimum, answer.kind, answer.error, None))
        question = Question("asked", seconds or usual_seconds() or SECONDS, number)
        try:
            estimate = Finder(problem, registry.sources).answer(question)
            return Solved(
                result | (_found_average(task, estimate) if average else _found(estimate))
            )
        except NoOptimum as error:
            listing = quoted("rlplug", "list", "agents", "--for", task.name)
            way_out = f"Agents can still train on it ({listing})."
            if fault := task.habits.fault:
                way_out = f"Under random actions, {fault}. Mend that first."
            raise NoOptimum(f"no optimum of {task.name} is known: {error}.\n{way_out}") from None


def _optimum(value: float, kind: str, error: float, horizon: int | None) -> dict[str, Any]:
    return {"optimum": value, "optimum_kind": kind, "optimum_error": error, "horizon": horizon}


def _found(estimate: Estimate) -> dict[str, Any]:
    found = _optimum(estimate.value, estimate.kind, estimate.error, estimate.horizon)
    found |= {"method": estimate.method, "optimum_note": estimate.why}
    if model := estimate.model:
        seen = model.observations
        found |= _by_observation(seen, estimate.values(seen, 0), estimate.act(seen, 0))
    return found


def _found_average(task: Task, estimate: Estimate) -> dict[str, Any]:
    answer, codec = best_average(task, estimate), Codec.of(task.action_space)
    if not (answer.solution and answer.model and codec):
        raise NoOptimum(str(answer.note).removeprefix("no optimum is known: "))
    values, actions = answer.solution.values, codec.decode_batch(answer.solution.policy)
    return {
        **_optimum(answer.solution.optimum, answer.kind, answer.error, None),
        **{"method": estimate.method, "optimum_note": None},
        **_by_observation(answer.model.observations, values, actions),
    }


def _by_observation(seen: Any, values: Floats, actions: Any) -> dict[str, Any]:
    labels = [_label(take(seen, state)) for state in range(len(values))]
    if len(set(labels)) < len(labels):
        labels = [str(_plain(take(seen, state))) for state in range(len(values))]
    finite = [value if math.isfinite(value) else None for value in values.tolist()]
    return {
        "values": dict(zip(labels, finite, strict=True)),
        "policy": {label: _plain(take(actions, state)) for state, label in enumerate(labels)},
    }


def _plain(element: Any) -> Any:
    return each(lambda part: np.asarray(part).tolist(), element)


def _label(observation: Any) -> str:
    def short(part: Any) -> Any:
        """Seven digits, unless they would hide a whole number."""
        if isinstance(part, list):
            return [short(one) for one in part]
        return float(f"{part:.7g}") if part % 1 else part

    return str(each(lambda part: short(np.asarray(part).tolist()), observation))


def _solve_model(task: Task, model: FiniteModel, horizon: int | None) -> dict[str, Any]:
    from rlplug.mdp.average import solve_average
    from rlplug.mdp.planning import solve_model

    solution = solve_average(model) if task.average else solve_model(model, task.gamma, horizon)
    labels = [str(label) for label in model.state_labels or range(model.n_states)]
    actions: list[Any] = (
        solution.policy + int(getattr(task.action_space, "start", np.zeros(1)).flat[0])
    ).tolist()
    if names := model.action_labels:
        # No action of the user's applies where the episode is over.
        actions = [
            None if over else names[a]
            for a, over in zip(solution.policy.tolist(), model.terminal.tolist(), strict=True)
        ]
    values = [value + 0.0 if math.isfinite(value) else None for value in solution.values.tolist()]
    unreached = np.isinf(model.steps_from_start) & ~model.terminal
    picture = task.get(PolicyPicture)
    return {
        **_optimum(solution.optimum, "exact", solution.error, horizon),
        "values": dict(zip(labels, values, strict=True)),
        "policy": dict(zip(labels, actions, strict=True)),
        "ends": [label for label, over in zip(labels, model.terminal, strict=True) if over],
        "unreachable": [labels[state] for state in np.flatnonzero(unreached)],
        "map": picture.text(solution.values, solution.policy) if picture else None,
    }
