"""A task's batch of environments, in SB3's form."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

import rlplug
from rlplug_deep.inputs import Inputs
from rlplug_deep.outputs import Outputs

Potential = Callable[[Any], rlplug.Floats]


class TaskVecEnv(VecEnv):
    """One step for SB3 is `hold` steps of the task, with the same action.

    With a `potential` Φ, each reward gains γΦ(s') − Φ(s). At the task's γ, no policy's rank
    changes.
    """

    def __init__(
        self,
        task: rlplug.Task,
        size: int,
        inputs: Inputs,
        outputs: Outputs,
        gamma: float,
        hold: int,
        potential: Potential | None,
    ) -> None:
        self._task, self._inputs, self._outputs = task, inputs, outputs
        self._gamma, self._hold, self._potential = gamma, hold, potential
        self._potentials: Any = None
        self.discounts_rewards, self._weights = False, np.ones(size)
        """For an algorithm that only sums an episode's rewards, and knows no discount."""
        self.rounds = self.steps = 0
        """SB3's steps of all copies at once, and the task's steps."""
        # Copies that ran in step would fill each rollout with one phase of the episode only.
        self._first_cut = (
            np.arange(size) // task.group * task.group * (task.horizon // hold) // size
        )
        super().__init__(size, inputs.space, outputs.space)

    @cached_property
    def batch(self) -> rlplug.Batch:
        """Made on first use: a run that is only loaded needs none."""
        return self._task.make_batch(self.num_envs)

    def reset(self) -> Any:
        self.batch.restart(np.arange(self.num_envs))
        self._potentials, self._weights[:] = None, 1.0
        return self._inputs(self.batch.observations)

    def step_async(self, actions: rlplug.Array) -> None:
        if not np.isfinite(actions).all():
            raise FloatingPointError("the network chose an action that is not finite")
        self._chosen = actions

    def step_wait(self) -> Any:
        batch, potential = self.batch, self._potential
        if potential and self._potentials is None:
            self._potentials = potential(batch.observations)
        rewards, terminated, truncated = self._play()
        self.rounds += 1
        if self.rounds <= self._first_cut[-1]:
            truncated = truncated | (self._first_cut == self.rounds) & ~terminated
        seen = batch.observations
        if potential:
            before, self._potentials = self._potentials, potential(seen)
            rewards = (
                rewards
                + self._task.gamma**self._hold * np.where(terminated, 0.0, self._potentials)
                - before
            )
        observations, done = self._inputs(seen), terminated | truncated
        if self.discounts_rewards:
            rewards = rewards * self._weights
            self._weights = np.where(done, 1.0, self._weights * self._gamma**self._hold)
        # SB3 only reads the infos of copies that go on, so these can share one.
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if done.any():
            for row in np.flatnonzero(truncated).tolist():
                infos[row] = {
                    "terminal_observation": _row(observations, row),
                    "TimeLimit.truncated": True,
                }
            batch.restart(np.flatnonzero(done))
            observations, self._potentials = self._inputs(batch.observations), None
        return observations, rewards.astype(np.float32), done, infos

    def _play(self) -> tuple[rlplug.Floats, rlplug.Bools, rlplug.Bools]:
        rewards, terminated, truncated = self.batch.step(self._outputs(self._chosen))
        rewards, terminated = np.array(rewards, float), np.array(terminated)
        self.steps += self.num_envs
        for held in range(1, self._hold):
            if len(rows := np.flatnonzero(~(terminated | truncated))):
                gained, terminated[rows], truncated[rows] = self.batch.step(
                    self._outputs(self._chosen[rows]), rows
                )
                rewards[rows] += self._gamma**held * gained
                self.steps += len(rows)
        return rewards, terminated, truncated

    def env_method(self, method_name: str, *_: Any, indices: Any = None, **__: Any) -> Any:
        if method_name != "action_masks":
            raise AttributeError(method_name)
        masks = self.batch.masks
        return np.ones((self.num_envs, self._outputs.space.n), bool) if masks is None else masks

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


def _row(observations: Any, row: int) -> Any:
    if isinstance(observations, dict):
        return {key: part[row] for key, part in observations.items()}
    return observations[row]
