"""Copies of an environment that was given ready-made."""

import copy
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
from gymnasium.utils import EzPickle


def copier(env: Any) -> Callable[[], Any]:
    inner, edits = getattr(env, "unwrapped", env), {}
    # Such an object is copied by calling its constructor again, which would undo every edit.
    if isinstance(inner, EzPickle):
        edits = {name: value for name, value in vars(inner).items() if _can_be_sent(value)}

    def copied() -> Any:
        twin = copy.deepcopy(env)
        if not edits:
            return twin
        vars(twin.unwrapped).update(copy.deepcopy(edits))
        viewer = getattr(twin.unwrapped, "mujoco_renderer", None)
        if viewer and {"model", "data"} <= edits.keys():
            viewer.model, viewer.data = twin.unwrapped.model, twin.unwrapped.data
        return twin

    return copied


def _can_be_sent(value: Any) -> bool:
    if type(value).__name__ == "MujocoRenderer":
        return False
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:
        return False
    return True
