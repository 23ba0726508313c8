"""Gym's wrappers and `make` for the stand-in. They take four values from `step`, or five."""

from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rlplug.core.old_gym import has_info


class Wrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        if has_info(outcome := self.env.reset(**options), self.env.observation_space):
            return self.observation(outcome[0]), outcome[1]
        return self.observation(outcome)

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TimeLimit(Wrapper):
    def __init__(self, env: Any, max_episode_steps: int) -> None:
        super().__init__(env)
        self._max_episode_steps, self._elapsed_steps = max_episode_steps, 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        outcome: Any = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps < self._max_episode_steps:
            return outcome
        observation, reward, done, *_, info = outcome
        if len(outcome) == 5:
            return observation, reward, done, True, info
        return observation, reward, True, {"TimeLimit.truncated": not done} | info


def make(name: str, max_episode_steps: int | None = None, **options: Any) -> Any:
    spec: Any = gymnasium.spec(name)
    creator = spec.entry_point if callable(spec.entry_point) else load_env_creator(spec.entry_point)
    env, limit = creator(**spec.kwargs | options), max_episode_steps or spec.max_episode_steps
    return TimeLimit(env, limit) if limit else env


_BASES = {
    kind.__name__: kind for kind in (Wrapper, ObservationWrapper, RewardWrapper, ActionWrapper)
}
BY_MODULE: dict[str, dict[str, Any]] = {
    "gym": _BASES | {"make": make},
    "gym.core": _BASES,
    "gym.wrappers": {"TimeLimit": TimeLimit},
}
