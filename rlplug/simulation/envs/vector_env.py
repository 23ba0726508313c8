"""The native vector form of an environment that has `Dynamics`, for `gymnasium.make_vec`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlplug.core.spaces import each, take
from rlplug.simulation.envs.dynamics_env import DynamicsEnv


class DynamicsVectorEnv(VectorEnv[Any, Any, Any]):
    """As is Gymnasium's default, the step after an end only resets that copy."""

    def __init__(self, env: DynamicsEnv, num_envs: int, max_episode_steps: int | None) -> None:
        self.env, self.num_envs, self.render_mode = env, num_envs, env.render_mode
        self.metadata = {**env.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = env.observation_space
        self.single_action_space = env.action_space
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)
        self._limit = max_episode_steps if max_episode_steps and max_episode_steps > 0 else np.inf
        self._elapsed = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)

    @classmethod
    def of(cls, make: Callable[..., DynamicsEnv]) -> Callable[..., "DynamicsVectorEnv"]:
        """A `vector_entry_point` for the environment class `make`."""

        def make_vector(
            num_envs: int, max_episode_steps: int | None = None, **options: Any
        ) -> DynamicsVectorEnv:
            return cls(make(**options), num_envs, max_episode_steps)

        return make_vector

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if (mask := (options or {}).get("reset_mask")) is None:
            self.states, mask = (
                self.env.dynamics.initial(self.num_envs, self.np_random),
                slice(None),
            )
        elif mask.any():
            self.states[mask] = self.env.dynamics.initial(int(mask.sum()), self.np_random)
        self._elapsed[mask], self._ended[mask] = 0, False
        return self._observe()

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        dynamics, ended, rng = self.env.dynamics, self._ended, self.np_random
        actions = each(np.asarray, actions)
        self._elapsed += 1
        if ended.any():
            rewards, terminated = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
            if len(rows := np.flatnonzero(~ended)):
                outcome = dynamics.step(self.states[rows], take(actions, rows), rng)
                self.states[rows], rewards[rows], terminated[rows] = outcome
            self.states[ended] = dynamics.initial(int(ended.sum()), rng)
            self._elapsed[ended] = 0
        else:
            self.states, rewards, terminated = dynamics.step(self.states, actions, rng)
        truncated = self._elapsed >= self._limit
        self._ended = terminated | truncated
        observations, info = self._observe()
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...]:
        frames = []
        for state in self.states:
            self.env.state = state
            frames.append(self.env.render())
        return tuple(frames)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        info: dict[str, Any] = {}
        if (masks := self.env.dynamics.masks(self.states)) is not None:
            info = {"action_mask": masks.astype(np.int8), "_action_mask": np.ones(len(masks), bool)}
        return each(np.array, self.env.dynamics.observe(self.states)), info
