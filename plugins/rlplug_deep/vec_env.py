"""A task's batch of environments, in SB3's form."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

import rlplug


class PracticeVecEnv(VecEnv):
    def __init__(self, practice: rlplug.Practice) -> None:
        self._practice = practice
        super().__init__(practice.size, practice.inputs.space, practice.outputs.space)

    def reset(self) -> Any:
        return self._practice.reset()

    def step_async(self, actions: rlplug.Array) -> None:
        if not np.isfinite(actions).all():
            raise FloatingPointError("the network chose an action that is not finite")
        self._chosen = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, reached = self._practice.step(self._chosen)
        # SB3 only reads the infos of copies that go on, so these can share one.
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        for row in truncated.nonzero()[0].tolist():
            infos[row] = {
                "terminal_observation": rlplug.take(reached, row),
                "TimeLimit.truncated": True,
            }
        return observations, rewards, terminated | truncated, infos

    def env_method(self, method_name: str, *_: Any, indices: Any = None, **__: Any) -> Any:
        if method_name != "action_masks":
            raise AttributeError(method_name)
        if self._practice.masked:
            return self._practice.masks
        return np.ones((self.num_envs, self._practice.outputs.space.n), bool)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name not in ("render_mode", "action_masks"):
            raise AttributeError(attr_name)
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError(attr_name)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """The task closes its environments."""
