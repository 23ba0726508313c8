"""The vanilla policy gradient, and the actor-physicist, whose critic is analytic."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import rlplug_deep.needs_sb3  # noqa: F401

# isort: split
import numpy as np
import stable_baselines3
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

import rlplug
from rlplug_deep.adapter import Potential
from rlplug_deep.masking import masked_rollouts
from rlplug_deep.on_policy import PPO, OnPolicy
from rlplug_deep.options import Lambda, LearningRate, OnPolicyOptions
from rlplug_deep.tempering import TemperedBuffer

CHUNK = 4096
"""The gradient is summed over pieces of the batch that fit the processor's cache."""


class VanillaPolicyGradient(OnPolicyAlgorithm):
    """One step along Σ A ∇log π for each rollout; then the value is regressed on rewards-to-go.

    With no `value_steps`, there is no value function, and each reward is taken as its advantage.
    """

    policy_aliases = stable_baselines3.A2C.policy_aliases
    recall_masks: Callable[[slice], None] | None = None
    """Puts the next logits under the masks of those rows of the rollout."""

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: Any,
        n_steps: int,
        gamma: float,
        gae_lambda: float,
        ent_coef: float,
        value_steps: int,
        value_batch_size: int,
        value_learning_rate: float,
        policy_kwargs: dict[str, Any],
        seed: int,
        device: str,
        bound_penalty: float = 0.0,
        max_grad_norm: float = 1.0,
        rollout_buffer_class: Any = None,
        rollout_buffer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.value_steps, self.value_batch_size = value_steps, value_batch_size
        self.value_learning_rate, self.bound_penalty = value_learning_rate, bound_penalty
        super().__init__(
            policy,
            env,
            learning_rate,
            n_steps,
            gamma,
            gae_lambda,
            ent_coef,
            0.0,
            max_grad_norm,
            use_sde=False,
            sde_sample_freq=-1,
            rollout_buffer_class=rollout_buffer_class,
            rollout_buffer_kwargs=rollout_buffer_kwargs,
            seed=seed,
            device=device,
            policy_kwargs={"share_features_extractor": False} | policy_kwargs,
        )

    def train(self) -> None:
        rollout = self.rollout_buffer
        observations = rollout.observations
        if isinstance(observations, dict):
            self._seen: Any = {key: self._flat(part) for key, part in observations.items()}
        else:
            self._seen = self._flat(observations)
        advantages = rollout.advantages
        if not self.value_steps:
            advantages = rollout.rewards * (
                rollout.weights() if isinstance(rollout, TemperedBuffer) else 1
            )
        self._improve_policy(self._flat(rollout.actions), self._flat(advantages))
        if self.value_steps:
            self._fit_value(self._flat(self._rewards_to_go()))
        self._n_updates += 1

    def _improve_policy(self, actions: torch.Tensor, advantages: torch.Tensor) -> None:
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        if isinstance(self.action_space, spaces.Discrete):
            actions = actions.long().flatten()
        self.policy.optimizer.zero_grad()
        for first in range(0, len(actions), CHUNK):
            rows = slice(first, first + CHUNK)
            if self.recall_masks:
                self.recall_masks(rows)
            distribution: Any = self.policy.get_distribution(self._observations(rows))
            gain = advantages[rows] * distribution.log_prob(actions[rows])
            if self.ent_coef:
                gain = gain + self.ent_coef * distribution.entropy()
            if self.bound_penalty:
                excess = (distribution.mode().abs() - 1).relu()
                gain = gain - self.bound_penalty * excess.square().sum(dim=1)
            (-gain.sum() / len(actions)).backward()
        self._step(self.lr_schedule(self._current_progress_remaining))

    def _fit_value(self, returns: torch.Tensor) -> None:
        for _ in range(self.value_steps):
            rows = torch.randint(len(returns), (min(self.value_batch_size, len(returns)),))
            values = self.policy.predict_values(self._observations(rows)).flatten()
            self.policy.optimizer.zero_grad()
            torch.nn.functional.mse_loss(values, returns[rows]).backward()
            self._step(self.value_learning_rate)

    def _rewards_to_go(self) -> rlplug.Array:
        """Where the rollout stops in mid-episode, the value function stands for the rest."""
        rollout = self.rollout_buffer
        going_on = self.gamma * (1 - rollout.episode_starts)
        # The last step's λ-return is its reward plus that value, whatever λ is.
        returns = rollout.returns.copy()
        for step in reversed(range(len(returns) - 1)):
            returns[step] = rollout.rewards[step] + going_on[step + 1] * returns[step + 1]
        return returns

    def _step(self, learning_rate: float) -> None:
        self.policy.optimizer.param_groups[0]["lr"] = learning_rate
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()

    def _observations(self, rows: Any) -> Any:
        seen = self._seen
        return (
            {key: part[rows] for key, part in seen.items()}
            if isinstance(seen, dict)
            else seen[rows]
        )

    def _flat(self, by_step_and_copy: rlplug.Array) -> torch.Tensor:
        return torch.as_tensor(by_step_and_copy, device=self.device).flatten(0, 1)


class VPG(OnPolicy):
    """The vanilla policy gradient, with a fitted value function as its baseline.

    For each rollout: one step along Σ A ∇log π(a|s), and then a regression of the value on the
    rewards-to-go. Sutton & Barto, section 13.4; the advantage is that of Schulman et al., 2016.
    """

    algorithm = VanillaPolicyGradient
    compiled_as = "rlplug_deep.compiled.on_policy:VPG"
    masking = masked_rollouts
    exported_as: ClassVar[Any] = stable_baselines3.A2C
    usual_steps = (1_500_000, 6_000_000)
    additions = PPO.additions
    rollout_share = 0.25

    class Config(OnPolicyOptions):
        before_they_existed = OnPolicyOptions.before_they_existed | {"bound_penalty": 1.0}

        learning_rate: LearningRate = rlplug.Schedule("linear:0.003:0")
        """The policy's: a number, linear:START:END[:FRACTION] or geometric:START:END[:FRACTION]."""
        gae_lambda: Lambda = Field(0.9, ge=0, le=1)
        """At 1 the advantage is the reward-to-go minus the value. Lower has less variance."""
        value_steps: int = Field(5, ge=1)
        """Steps of the value regression on each rollout."""
        value_batch_size: int = Field(512, ge=1)
        """Samples in each of those steps."""
        value_learning_rate: float = Field(0.002, gt=0)
        """The learning rate of the value regression."""


class ActorPhysicist(VPG):
    """A policy gradient whose critic is the environment's analytic one.

    The advantage is r + γV(s') − V(s), where V is the value of a baseline action. With V frozen,
    this is one round of policy improvement on that baseline. A learned residual removes that
    limit. Koh, Pagnier and Chertkov, Phys. Rev. Research 7, 013121.

    Where the environment offers no critic, V is that of a coarse solution from its simulator.
    """

    needs = ("critic", "solution")
    compiled_as = VPG.compiled_as
    coarse: rlplug.Estimate | None = None

    class Config(VPG.Config):
        critic: Literal["residual", "frozen"] = "residual"
        """Whether a network learns what the analytic critic misses."""
        baseline: float | tuple[float, ...] | None = None
        """The action whose value the critic gives. By default the environment's choice."""
        shaping: Literal[True] = True
        """Always: the critic enters as the potential that shapes each reward."""

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        return super().derive(task, steps, given) | {"train_gamma": task.gamma, "shaping": True}

    def idle_options(self) -> dict[str, str]:
        of_values = ("gae_lambda", "value_steps", "value_batch_size", "value_learning_rate")
        idle = of_values if self.config.critic == "frozen" else ()
        return super().idle_options() | dict.fromkeys(idle, "critic=frozen learns no values")

    def begin(self) -> None:
        super().begin()
        if self.task.get(rlplug.Critic) is None:
            try:
                self.coarse = self.task.solve("coarse")
            except rlplug.NoOptimum as error:
                raise rlplug.InputError(
                    f"actor-physicist needs a critic. {self.task.name} offers none, and none could"
                    f" be made: {error}.\nOffer an rlplug.Critic, or use vpg."
                ) from None

    def state(self) -> rlplug.State:
        return super().state() | ({"critic": self.coarse.found} if self.coarse else {})

    def restore(self, state: rlplug.State) -> None:
        super().restore(state)
        if "critic" in state and (solver := self.task.get(rlplug.Solver)):
            both = self.task.observation_space, self.task.action_space
            self.coarse = solver.restore(state["critic"], *both)

    def _coarse_values(self, observations: Any) -> rlplug.Floats:
        assert self.coarse is not None
        return np.nan_to_num(self.coarse.values(observations, 0))

    def potential(self) -> Potential:
        critic = self.task.get(rlplug.Critic)
        space = self.task.action_space
        baseline = self.config.baseline
        if baseline is not None and (critic is None or critic.baseline is None):
            raise rlplug.InputError(
                f"the critic of {self.task.name} has no baseline action. Leave baseline out."
            )
        if critic is None:
            return self._coarse_values
        values: Any = critic.values
        if baseline is not None:
            fits = space.shape is not None and np.size(baseline) in (1, np.prod(space.shape))
            baseline = np.resize(baseline, space.shape) if fits else None
            if baseline is None or baseline.astype(space.dtype) not in space:
                raise rlplug.InputError(
                    f"baseline={self.config.baseline} is not an action of {space}."
                )
        further = () if critic.baseline is None else (baseline,)
        return lambda observations: values(observations, self.task.gamma, *further)

    def arguments(self) -> dict[str, Any]:
        if self.config.critic == "residual":
            return super().arguments()
        # With γ = 0, SB3 adds no value of its own to the reward of a truncated step.
        return super().arguments() | {"value_steps": 0, "gamma": 0.0}
