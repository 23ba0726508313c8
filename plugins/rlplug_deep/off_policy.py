"""Off-policy algorithms of SB3 and sb3-contrib."""

import math
from functools import cached_property
from typing import Any, ClassVar, Literal

import rlplug_deep.needs_sb3  # noqa: F401

# isort: split
import numpy as np
import sb3_contrib
import stable_baselines3
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.noise import VectorizedActionNoise

import rlplug
from rlplug_deep import bounds, derived
from rlplug_deep.adapter import SB3Agent
from rlplug_deep.folding import last_linear
from rlplug_deep.masking import masked_replay
from rlplug_deep.options import USUAL_NOISE, Fading, NoiseOptions, OffPolicyOptions
from rlplug_deep.tempering import TemperedReplay

DEFAULT_BUFFER_BYTES = 2**30
NOISE_MEMORY = {"gaussian": 0.0, "ornstein-uhlenbeck": 0.85}
"""The correlation of successive draws. The DDPG paper has θ = 0.15."""


class OffPolicy(SB3Agent):
    """The base of algorithms that learn from a replay buffer."""

    Config = OffPolicyOptions

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        inputs, sparse = rlplug.Inputs(task.observation_space), task.survey(steps).sparse
        fitting = DEFAULT_BUFFER_BYTES // (
            1 if inputs.categorical else 16 * spaces.flatdim(inputs.space)
        )
        sb3 = given["sb3"] if isinstance(given.get("sb3"), dict) else {}  # It is checked later.
        own_buffer = {"replay_buffer_class", "optimize_memory_usage"} & sb3.keys()
        sums_steps = not (given.get("temper") or inputs.images or own_buffer)
        # What a poor policy met has far larger costs, and would take up the critic.
        kept = max(steps // (2 if sparse else 10), 20_000)
        settings: dict[str, Any] = {"buffer_size": min(kept, fitting)}
        settings |= {"n_steps": 2 if sums_steps else 1}
        if sparse:
            settings |= {
                "persistence": derived.PERSISTENCE,
                "learning_starts": max(steps // 20, 2000),
            }
        noise = cls.Config.model_fields.get("noise_std")
        if sparse and noise and noise.default == USUAL_NOISE:
            settings["noise_std"] = "geometric:0.6:0.07"
        return super().derive(task, steps, given) | derived.replay(task, steps, given) | settings

    @cached_property
    def _adds_noise(self) -> bool:
        return bool(rlplug.Schedule(getattr(self.config, "noise_std", 0)).largest)

    def idle_options(self) -> dict[str, str]:
        silent = hasattr(self.config, "noise_std") and not self._adds_noise
        return super().idle_options() | ({"noise": "noise_std is 0"} if silent else {})

    def stored_steps(self) -> int:
        return int(2 * self.config.buffer_size)

    def arguments(self) -> dict[str, Any]:
        arguments, config = super().arguments(), self.config
        if config.temper and config.n_steps > 1:
            raise rlplug.InputError("temper works on single steps: n_steps=1.")
        arguments |= self.tempering("replay_buffer", TemperedReplay)
        if self._adds_noise:
            shape = (config.n_envs, *self.outputs.space.shape)
            arguments["action_noise"] = Noise(
                shape, self.now("noise_std"), NOISE_MEMORY[config.noise]
            )
        return arguments

    def learn(self, budget: rlplug.Budget) -> None:
        # A budget below the warm-up would end with an untrained network.
        self.model.learning_starts = min(
            self.config.learning_starts, budget.total // (4 * self.config.hold)
        )
        super().learn(budget)

    def run_model(self, budget: rlplug.Budget) -> None:
        if isinstance(noise := self.model.action_noise, Noise):
            # SB3 resets it on starting to learn, also where episodes are under way.
            noise.skips_a_reset = self.model._last_obs is not None
        super().run_model(budget)

    def follow_schedules(self, budget: rlplug.Budget) -> None:
        super().follow_schedules(budget)
        if self._adds_noise:
            self.model.action_noise.spread = self.now("noise_std")


class Noise(VectorizedActionNoise):
    """x ← ρx + σ √(1 − ρ²) ξ, for all copies at once. SB3's own keeps an object for each."""

    def __init__(self, shape: tuple[int, ...], spread: float, memory: float) -> None:
        self._values, self._memory = np.zeros(shape, np.float32), memory
        self.spread, self.skips_a_reset = spread, False

    def __call__(self) -> rlplug.Array:
        kicks = np.random.standard_normal(self._values.shape)
        kicks *= self.spread * math.sqrt(1 - self._memory**2)
        self._values[:] = self._memory * self._values + kicks
        return self._values

    def reset(self, indices: Any = None) -> None:
        if not self.skips_a_reset:
            self._values[slice(None) if indices is None else indices] = 0.0
        self.skips_a_reset = False

    def state_dict(self) -> rlplug.State:
        return {"values": self._values}

    def load_state_dict(self, state: rlplug.State) -> None:
        self._values[:] = state["values"]


class DDPG(OffPolicy):
    """A deterministic actor climbs a learned Q(s, a). Lillicrap et al., 2016."""

    algorithm: ClassVar[Any] = bounds.DDPG
    compiled_as = "rlplug_deep.compiled.td3:TD3"
    acts = "continuous"
    Config = NoiseOptions
    usual_steps = (400_000, 1_600_000)
    additions = (*OffPolicy.additions, bounds.ADDITION)


class TD3(DDPG):
    """DDPG with two critics, smoothed targets and a delayed actor. Fujimoto et al., 2018."""

    algorithm = bounds.TD3
    compiled_as = "rlplug_deep.compiled.td3:TD3"


class SAC(OffPolicy):
    """A stochastic actor climbs Q(s, a) plus its own entropy. Haarnoja et al., 2018."""

    algorithm: ClassVar[Any] = stable_baselines3.SAC
    compiled_as = "rlplug_deep.compiled.sac:SAC"
    usual_steps = DDPG.usual_steps
    acts = "continuous"

    class Config(NoiseOptions):
        noise_std: Fading = rlplug.Schedule(0)
        """The spread of noise on top of the policy's own."""
        ent_coef: float | str = "auto_0.1"
        """The weight of the entropy: a number, or auto_X to tune it from X."""


class TQC(SAC):
    """SAC with quantile critics, whose highest quantiles are dropped. Kuznetsov et al., 2020."""

    algorithm = sb3_contrib.TQC
    usual_steps = OffPolicy.usual_steps

    class Config(SAC.Config):
        n_quantiles: int = Field(10, ge=2, le=1024)
        """Quantiles of each of the two critics."""
        top_quantiles_to_drop_per_net: int = Field(1, ge=0)
        """More of them make the targets more cautious."""

    def policy_arguments(self) -> dict[str, Any]:
        return super().policy_arguments() | {"n_quantiles": self.config.n_quantiles}


class DQN(OffPolicy):
    """Q-learning with a network, replay and a target network. Mnih et al., 2015."""

    algorithm: ClassVar[Any] = stable_baselines3.DQN
    compiled_as = "rlplug_deep.compiled.dqn:DQN"
    masking = masked_replay
    acts = "discrete"

    class Config(OffPolicyOptions):
        activation: Literal["tanh", "relu", "elu"] = "relu"
        """The hidden layers' nonlinearity."""
        target_update_interval: int = Field(16, ge=1)
        """Steps between moves of the target network, in whole steps of all copies."""
        tau: float = Field(0.05, gt=0, le=1)
        """How far the target network moves toward the learned one."""
        exploration_fraction: float = Field(0.3, gt=0, le=1)
        """The share of the budget over which ε falls from 1."""
        exploration_final_eps: float = Field(0.05, ge=0, le=1)
        """Where ε ends."""
        optimism: float = 0.0
        """What values start at, in scaled rewards. By default 3 where rewards are sparse."""

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        settings = super().derive(task, steps, given)
        # Values that sink wherever the agent has been lead it elsewhere.
        hopeful = {"optimism": 3.0, "persistence": 0, "restarts": 0}
        return settings | (hopeful if task.survey(steps).sparse else {})

    def setup(self) -> None:
        super().setup()
        for network in self.model.policy.children():
            last_linear(network).bias.data += self.config.optimism
        if self.masked:
            replay, self.practice.notes_reached_masks = self.model.replay_buffer, True
            replay.next_masks = np.zeros((*replay.dones.shape, self.task.n_actions), bool)

    def best_legal_actions(self, observations: Any, masks: rlplug.Bools) -> rlplug.Array:
        if engine := self.compiled:
            return np.asarray(engine.best_actions(engine.features(observations), masks))
        with self.evaluating():
            values = self.model.q_net(self.tensor(observations)).cpu().numpy()
        return np.asarray(np.where(masks, values, -np.inf).argmax(axis=1))

    def arguments(self) -> dict[str, Any]:
        # The target network can move at most once for each step of all copies.
        return super().arguments() | {
            "target_update_interval": max(self.config.target_update_interval, self.config.n_envs)
        }


class QRDQN(DQN):
    """DQN that learns quantiles of the return. Dabney et al., 2018."""

    algorithm = sb3_contrib.QRDQN

    class Config(DQN.Config):
        n_quantiles: int = Field(16, ge=1, le=1024)
        """Quantiles for each action."""

        @classmethod
        def upgraded(cls, stored: dict[str, Any], run_format: int) -> dict[str, Any]:
            if run_format == 1:  # It had torch's epsilon.
                sb3 = stored.get("sb3", {})
                network = {"optimizer_kwargs": {}} | sb3.get("policy_kwargs", {})
                stored = stored | {"sb3": sb3 | {"policy_kwargs": network}}
            return super().upgraded(stored, run_format)

    def policy_arguments(self) -> dict[str, Any]:
        return super().policy_arguments() | {
            "n_quantiles": self.config.n_quantiles,
            # The paper's. SB3 sets it only where no optimiser is named.
            "optimizer_kwargs": {"eps": 0.01 / self.config.batch_size},
        }
