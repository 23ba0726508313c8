"""Whether what a run has learned can serve on another problem."""

from typing import Any

from gymnasium import spaces

from rlplug.core.spaces import show
from rlplug.errors import InputError
from rlplug.mdp.model import FiniteModel
from rlplug.runs.run import Run
from rlplug.simulation.task import Task


def check_spaces(run: Run, task: Task) -> None:
    """Other physics may move the bounds of real numbers. All else must be the same."""
    for side in ("observation_space", "action_space"):
        then, now = getattr(run.task, side), getattr(task, side)
        if then != now and not _differ_in_bounds(then, now, side == "observation_space"):
            noun = side.partition("_")[0]
            raise InputError(
                f"{run.folder.path} does not fit: it was trained on the {noun}s {show(then)}, and"
                f" here they are {show(now)}. Train a new run from the start."
            )
    then, now = run.task.get(FiniteModel), task.get(FiniteModel)
    for noun in ("state", "action") if then and now else ():
        old, new = (getattr(model, f"{noun}_labels") or [] for model in (then, now))
        known = set(old)
        if any(label != was and label in known for was, label in zip(old, new, strict=False)):
            raise InputError(
                f"{run.folder.path} does not fit: it was trained on a table that lists"
                f" its {noun}s in another order. Sort the rows of both alike."
            )


def _differ_in_bounds(then: Any, now: Any, nested: bool) -> bool:
    if type(then) is not type(now):
        return False
    if isinstance(then, spaces.Box):
        return bool(then.shape == now.shape and then.low.dtype.kind == now.low.dtype.kind == "f")
    if not (nested and isinstance(then, spaces.Dict | spaces.Tuple) and len(then) == len(now)):
        return False
    keys: Any = then.keys() if isinstance(then, spaces.Dict) else range(len(then))
    return all(
        (isinstance(key, int) or key in now.keys())  # noqa: SIM118
        and (then[key] == now[key] or _differ_in_bounds(then[key], now[key], True))
        for key in keys
    )
