"""`rlplug.solve`: the right answer, without training."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.capabilities import Optimum, PolicyPicture
from rlplug.core.result import Result
from rlplug.core.values import as_list, parse_count
from rlplug.errors import InputError, quoted
from rlplug.mdp.model import FiniteModel
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem
from rlplug.scoring.optimum import right_answer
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
    env_settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """The optimum of `env` and, for a finite model, `values` and `policy` by state label.

    With a `horizon` only that many steps count, and values and policy are those of the first.
    """
    steps = None if horizon is None else parse_count(horizon, "horizon", 1)
    registry = discover(as_list(plugins), as_list(registries))
    task = open_problem(registry, env, env_settings, gamma=gamma).task
    result = Result(env=task.name, gamma=task.gamma)
    if model := task.get(FiniteModel):
        return Solved(result | _solve_model(task, model, steps))
    if task.get(Optimum) is None or steps:
        wanted = "a finite model" if steps else "a finite model or a known optimum"
        raise InputError(
            f"{task.name} cannot be solved exactly: that needs {wanted}.\n"
            f"Agents can still train on it (rlplug list agents --for {quoted(task.name)})."
        )
    return Result(result | {"optimum": right_answer(task).optimum, "horizon": None})


def _solve_model(task: Task, model: FiniteModel, horizon: int | None) -> dict[str, Any]:
    from rlplug.mdp.planning import solve_model

    solution = solve_model(model, task.gamma, horizon)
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
        "optimum": solution.optimum,
        "horizon": horizon,
        "values": dict(zip(labels, values, strict=True)),
        "policy": dict(zip(labels, actions, strict=True)),
        "ends": [label for label, over in zip(labels, model.terminal, strict=True) if over],
        "unreachable": [labels[state] for state in np.flatnonzero(unreached)],
        "map": picture.text(solution.values, solution.policy) if picture else None,
    }
