"""`rlplug.Scales` in the place where SB3 looks for a VecNormalize."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

import rlplug


class Normaliser(VecNormalize):
    def __init__(
        self, envs: VecEnv, scales: rlplug.Scales, norm_obs: bool, norm_reward: bool
    ) -> None:
        super().__init__(envs, norm_obs=False, norm_reward=norm_reward)
        self.scales, self.norm_obs = scales, norm_obs
        self._replays = False
        self.novelty: rlplug.Novelty | None = None
        self.curiosity, self._horizon = 0.0, 1 / max(1 - scales.gamma, 0.005)

    def serve(self, replay: Any, practice: rlplug.Practice) -> None:
        """A replay buffer keeps what really happened, and that is scaled as it is drawn."""
        self._replays, draw, keep = True, replay.sample, replay.add
        replay.rewards = replay.rewards.astype(np.float64)

        def add(before: Any, after: Any, chosen: Any, *outcome: Any) -> None:
            keep(before, after, practice.played if practice.repeat_chance else chosen, *outcome)

        def sample(*arguments: Any, **options: Any) -> Any:
            drawn, scales = draw(*arguments, **options), self.scales
            if not self.norm_reward:
                return drawn
            # SB3 scales a reward without telling whether it ended an episode.
            weights = 1 if drawn.discounts is None else drawn.discounts / (replay.gamma or 1)
            last = scales.units.factor * scales.units.last
            return drawn._replace(rewards=drawn.rewards - last * weights * drawn.dones)

        replay.add, replay.sample = add, sample

    def start(self, inputs: Any) -> None:
        self.scales.returns[:] = 0
        self._note_inputs(inputs)
        self._follow()

    def note(
        self, inputs: Any, rewards: rlplug.Floats, terminated: rlplug.Bools, done: rlplug.Bools
    ) -> None:
        self._note_inputs(inputs)
        if self.norm_reward:
            self.scales.note_rewards(rewards, terminated, done)
        self._follow()

    def reset(self) -> Any:
        self.old_obs = self.venv.reset()  # type: ignore[assignment]
        self.start(self.old_obs)
        return self.normalize_obs(self.old_obs)

    def step_wait(self) -> Any:
        self.old_obs, self.old_reward, done, infos = self.venv.step_wait()  # type: ignore[assignment]
        terminated = done.copy()
        cut = [row for row in done.nonzero()[0] if infos[row]]
        terminated[cut] = False
        self.note(self.old_obs, self.old_reward, terminated, done)
        for row in () if self._replays else cut:
            infos[row]["terminal_observation"] = self.normalize_obs(
                infos[row]["terminal_observation"]
            )
        rewards = self.shown_rewards(self.old_reward, terminated, done, self.old_obs)
        return self.normalize_obs(self.old_obs), rewards, done, infos

    def shown_rewards(
        self, rewards: rlplug.Floats, terminated: rlplug.Bools, done: rlplug.Bools, inputs: Any
    ) -> rlplug.Array:
        """As an on-policy learner gets them. Where an episode is over, `inputs` start the next."""
        shown = self.normalize_reward(rewards, terminated)
        if self.novelty and self.curiosity:
            # An end counts as staying at the start, or it would be a way out of familiar places.
            steps = np.where(terminated, self._horizon, ~done)
            shown += self.curiosity * steps * self.novelty.bonus(inputs, self.scales.memory)
        return shown

    def normalize_obs(self, obs: Any) -> Any:
        if not self.norm_obs:
            return obs
        if isinstance(obs, dict):
            return obs | {"vector": self.scales.inputs(obs["vector"])}
        return self.scales.inputs(obs)

    def unnormalize_obs(self, obs: Any) -> Any:
        """SB3 asks this only of what it is about to store, which was left raw."""
        return obs

    def normalize_reward(self, reward: rlplug.Array, terminated: Any = False) -> rlplug.Array:
        if not self.norm_reward:
            return reward.astype(np.float32)
        return self.scales.rewards(reward, terminated)

    def _follow(self) -> None:
        if self.scales.follows and (self.norm_obs or self.norm_reward):
            self.scales.units = self.scales.measured()

    def _note_inputs(self, inputs: Any) -> None:
        if self.norm_obs:
            self.scales.note_inputs(inputs["vector"] if isinstance(inputs, dict) else inputs)
