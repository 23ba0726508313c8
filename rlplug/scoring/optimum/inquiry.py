"""Puts a task into the terms of a solver."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rlplug.core.capabilities import Dynamics, Env
from rlplug.core.solver import Coordinates, Effort, Inquiry
from rlplug.core.state import child_seed
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.randomness.generators import own_generators, shared_generators
from rlplug.simulation.task import Task


@dataclass(frozen=True)
class Question:
    effort: Effort
    seconds: float
    seed: int = 0


def inquiry_for(task: Task, question: Question) -> Inquiry:
    """It can be sent to another process."""
    task, form = task.raw, replace(task.raw.form, saved=None)
    saved, habits, calls = task.form.saved, task.habits, StepCounter("the search")
    return Inquiry(
        gamma=task.gamma,
        time_limit=task.horizon,
        horizon=task.objective.horizon,
        endless=task.objective.runs_on,
        **vars(question),
        step_seconds=task.step_seconds,
        calls=calls,
        build=partial(task.build, None),
        make_env=partial(_single, form, calls),
        most_copies=task.most_copies,
        needs_seeds=habits.reseeds,
        generators=_generators,
        legal=form.masks.read if form.masks else None,
        saved=saved.names if saved else (),
        coordinates=task.get(Coordinates),
        dynamics=task.get(Dynamics),
    )


def _single(form: Form, calls: StepCounter, seed: int) -> SingleEnv:
    return SingleEnv(form, child_seed(seed, "search"), calls)


def _generators(env: Env) -> list[Any]:
    shared = shared_generators(env)
    return [*own_generators(env, in_spaces=True), *shared.values()]
