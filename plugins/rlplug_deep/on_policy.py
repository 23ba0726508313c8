"""On-policy algorithms of SB3 and sb3-contrib."""

import math
from typing import Annotated, Any, ClassVar

import rlplug_deep.needs_sb3  # noqa: F401

# isort: split
import numpy as np
import sb3_contrib
import stable_baselines3
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.distributions import StateDependentNoiseDistribution

import rlplug
from rlplug_deep import bounds, derived
from rlplug_deep.adapter import SB3Agent
from rlplug_deep.lattice_policy import LatticePolicy, lattice_arguments
from rlplug_deep.masking import masked_rollouts
from rlplug_deep.options import DeepOptions, LearningRate, OnPolicyOptions, Width
from rlplug_deep.tempering import TemperedBuffer


class OnPolicy(SB3Agent):
    """The base of actor-critics that learn from each rollout and then drop it."""

    Config = OnPolicyOptions

    usual_steps = (300_000, 300_000)
    additions = (
        *SB3Agent.additions,
        "The spread of continuous actions follows a schedule, and is not learned (spread).",
        "With sparse rewards and discrete actions, rare observations earn a bonus (curiosity).",
    )
    rollout_share: ClassVar[float | None] = None
    """The size of its rollouts, as a share of PPO's. With None it does not follow the budget."""

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        if cls.sees_lattice(task, given):
            return derived.lattice(task)
        settings = super().derive(task, steps, given) | derived.exploration(task, steps, given)
        if cls.rollout_share:
            settings |= derived.rollouts(task, steps, given, cls.rollout_share)
        return settings | ({"activation": "relu"} if given.get("network") == "lattice" else {})

    @classmethod
    def sees_lattice(cls, task: rlplug.Task, given: Any) -> bool:
        plain = not (cls.algorithm_masks() or cls.remembers)
        plain &= not (given.get("squares") or given.get("temper"))
        return plain and given.get("network") != "dense" and derived.is_lattice(task)

    def default_steps(self) -> int:
        return 200_000 if self.config.network == "lattice" else super().default_steps()

    def setup(self) -> None:
        super().setup()
        if self.config.curiosity.largest:
            if self.inputs.images:
                raise rlplug.InputError("curiosity counts no images: curiosity=0.")
            width = self.inputs.space.shape[0]
            self.normaliser.novelty = rlplug.Novelty(width, self.inputs.categorical)
        if self.sets_spread:
            self.model.policy.log_std.requires_grad_(False)
            self._set_spread()

    @property
    def sets_spread(self) -> bool:
        return bool(self.config.spread) and isinstance(self.outputs.space, spaces.Box)

    def idle_options(self) -> dict[str, str]:
        idle = super().idle_options()
        if not isinstance(self.outputs.space, spaces.Box):
            names = ("log_std_init", "spread", "bound_penalty")
            idle |= dict.fromkeys(names, "the actions are discrete")
        elif self.sets_spread:
            idle |= dict.fromkeys(("log_std_init", "ent_coef"), "spread is not none")
        return idle

    def stored_steps(self) -> int:
        return int(2 * self.config.n_envs * self.config.n_steps)

    def arguments(self) -> dict[str, Any]:
        arguments = super().arguments() | self.tempering("rollout_buffer", TemperedBuffer)
        if "ent_coef" in arguments:
            arguments["ent_coef"] = self.now("ent_coef")
        return arguments

    def follow_schedules(self, budget: rlplug.Budget) -> None:
        super().follow_schedules(budget)
        # Until some reward has told anything, there is nothing else to learn from.
        waits = self.config.normalize_reward and not self.normaliser.scales.units.factor
        self.normaliser.curiosity = self.config.curiosity.start if waits else self.now("curiosity")
        self.model.ent_coef = self.now("ent_coef")
        if self.sets_spread:
            self._set_spread()

    def _set_spread(self) -> None:
        log_std = self.model.policy.log_std.fill_(math.log(self.now("spread")))
        if self.spread_shares is not None:
            log_std += torch.tensor(np.log(self.spread_shares)).to(log_std)

    def policy_arguments(self) -> dict[str, Any]:
        arguments = super().policy_arguments()
        arguments["optimizer_kwargs"] = {"eps": 1e-5}
        if isinstance(self.outputs.space, spaces.Box):
            arguments["log_std_init"] = self.config.log_std_init
        if self.config.network == "lattice":
            if (
                self.algorithm_masks()
                or self.remembers
                or self.config.squares
                or self.inputs.images
            ):
                raise rlplug.InputError(
                    "network=lattice goes with no masks, memory, squares or images."
                )
            arguments |= lattice_arguments(
                self.task, self.config.net_arch, arguments["activation_fn"]
            )
        return arguments

    def policy_class(self) -> Any:
        return LatticePolicy if self.config.network == "lattice" else super().policy_class()

    @property
    def deterministic(self) -> bool:
        chosen: bool | None = self.config.deterministic
        return isinstance(self.outputs.space, spaces.Box) if chosen is None else chosen

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        logits = self._logits(observations).astype(np.float64)
        if masks is not None:
            logits[~masks] = -np.inf
        if self.deterministic:
            return np.asarray(
                logits.argmax(axis=1, keepdims=True) == np.arange(logits.shape[1]), np.float64
            )
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _logits(self, observations: Any) -> rlplug.Array:
        if engine := self.compiled:
            return np.asarray(engine.actor.outputs(engine.features(observations)).T)
        network = self.model.policy
        with self.evaluating():
            # Building a torch distribution would take longer than the network does.
            features = network.extract_features(self.tensor(observations))
            latent = network.mlp_extractor.forward_actor(
                features[0] if isinstance(features, tuple) else features
            )
            return np.asarray(network.action_net(latent).cpu().numpy())

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        def act(observations: Any, masks: rlplug.Bools | None = None) -> Any:
            if isinstance(self.outputs.space, spaces.Discrete):
                return self.outputs(
                    rlplug.draw_actions(self.probabilities(observations, masks), rng)
                )
            if (engine := self.compiled) and self.deterministic:
                return self.outputs(self.best_actions(observations))
            if engine:
                return self.outputs(engine.drawn_actions(engine.features(observations), rng))
            with self.evaluating():
                return self.outputs(
                    self.draw(self.model.policy.get_distribution(self.tensor(observations)), rng)
                )

        return act

    def draw(self, distribution: Any, rng: np.random.Generator) -> rlplug.Array:
        if self.deterministic:
            return np.asarray(distribution.mode().cpu().numpy())
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**62)))
            if isinstance(distribution, StateDependentNoiseDistribution):
                # Its own draws reuse the last rollout's matrices, which a loaded run lacks.
                drawn, squash = distribution.distribution.sample(), distribution.bijector
                return np.asarray((squash.forward(drawn) if squash else drawn).cpu().numpy())
            return np.asarray(distribution.sample().cpu().numpy())


class PPO(OnPolicy):
    """Several epochs on each rollout, with the change of the policy clipped.

    Schulman et al., 2017.
    """

    algorithm: ClassVar[Any] = bounds.PPO
    compiled_as = "rlplug_deep.compiled.on_policy:PPO"
    masking = masked_rollouts
    usual_steps = (1_500_000, 6_000_000)
    additions = (*OnPolicy.additions, bounds.ADDITION)
    rollout_share = 1.0

    class Config(OnPolicyOptions):
        learning_rate: LearningRate = rlplug.Schedule("linear:0.003:0")
        """A number, linear:START:END[:FRACTION] or geometric:START:END[:FRACTION]."""
        batch_size: int = Field(1024, ge=2)
        """Steps in a minibatch. By default a quarter of a rollout."""
        n_epochs: int = Field(4, ge=1)
        """Passes over each rollout. By default 8 where the budget is short."""
        clip_range: float = Field(0.2, gt=0)
        """How far the ratio of new to old probability may leave 1."""

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        settings = super().derive(task, steps, given)
        size = settings["n_envs"] * settings["n_steps"]
        return {"batch_size": max(size // 4, 64), "n_epochs": 8 if size < 1024 else 4} | settings


class A2C(OnPolicy):
    """One step for actor and critic together on each short rollout. Mnih et al., 2016."""

    algorithm = stable_baselines3.A2C

    class Config(OnPolicyOptions):
        n_steps: int = Field(8, ge=2, le=100_000)
        """Steps of each copy in a rollout."""

    def policy_arguments(self) -> dict[str, Any]:
        arguments, sb3 = super().policy_arguments(), self.config.sb3
        if sb3.get("use_rms_prop"):
            # SB3 reads these two only where no optimiser is named.
            arguments["optimizer_class"] = torch.optim.RMSprop
            arguments["optimizer_kwargs"] = {"eps": sb3.get("rms_prop_eps", 1e-5)}
        return arguments


class TRPO(OnPolicy):
    """A natural-gradient step within a bound on the KL divergence. Schulman et al., 2015."""

    algorithm = sb3_contrib.TRPO

    class Config(OnPolicyOptions):
        batch_size: int = Field(256, ge=2)
        """Steps in a minibatch of the critic."""
        target_kl: float = Field(0.01, gt=0)
        """The bound on the policy's change."""
        spread: ClassVar[None] = None  # type: ignore[misc]  # Its step is of all weights.


class MaskablePPO(PPO):
    """sb3-contrib's PPO that gives illegal actions no probability. Huang and Ontañón, 2020."""

    algorithm = sb3_contrib.MaskablePPO
    acts = "discrete"
    uses_masks = True
    usual_steps = (500_000, 500_000)
    additions = OnPolicy.additions


class RecurrentPPO(PPO):
    """PPO with an LSTM, for tasks whose observation hides part of the state."""

    algorithm = sb3_contrib.RecurrentPPO
    policy_suffix = "LstmPolicy"
    # A policy with a memory is no table of probabilities, so it is scored by sampling.
    probabilities = None  # type: ignore[assignment]
    remembers = True
    usual_steps = (100_000, 100_000)
    additions = OnPolicy.additions

    class Config(PPO.Config):
        lstm_size: int = Field(32, ge=1, le=2048)
        """The width of the LSTM."""
        n_steps: int = Field(32, ge=2, le=100_000)
        """Steps of each copy in a rollout."""

    def policy_arguments(self) -> dict[str, Any]:
        return super().policy_arguments() | {"lstm_hidden_size": self.config.lstm_size}

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        network, memory = self.model.policy, None

        def act(observations: Any) -> Any:
            nonlocal memory
            count = rlplug.batch_size(observations)
            layers, _, width = network.lstm_hidden_state_shape
            memory = memory or (torch.zeros(layers, count, width, device=self.model.device),) * 2
            with self.evaluating():
                starts = torch.zeros(count, device=self.model.device)
                distribution, memory = network.get_distribution(
                    self.tensor(observations), memory, starts
                )
                return self.outputs(self.draw(distribution, rng))

        return act


class UnitFreeARS(sb3_contrib.ARS):
    def evaluate_candidates(self, *arguments: Any, **options: Any) -> torch.Tensor:
        """SB3 divides by the returns' spread plus 1e-6, which stops learning in small units."""
        returns = super().evaluate_candidates(*arguments, **options).double()
        return ((returns - returns.mean()) / (returns.std() or 1)).float()


class ARS(SB3Agent):
    """Augmented random search: perturbs the weights, and compares whole episodes.

    Mania et al., 2018.

    It learns no values, so it maximises the discounted return within the time limit.
    """

    algorithm = UnitFreeARS
    exported_as = sb3_contrib.ARS
    usual_steps = (200_000, 200_000)
    additions = ("Observations are standardised, and so are the returns of each update.",)
    bootstraps = credits_steps = False
    takes_multi_discrete = False

    class Config(DeepOptions):
        net_arch: tuple[Width, ...] = Field((), max_length=12)
        """The width of each hidden layer. With none, the policy is linear."""
        learning_rate: Annotated[rlplug.Schedule, rlplug.Search(0.005, 0.3, log=True)] = (
            rlplug.Schedule("linear:0.1:0.01")
        )
        """A number, linear:START:END[:FRACTION] or geometric:START:END[:FRACTION]."""
        n_envs: int = Field(1, ge=1, le=1)
        """ARS plays one episode at a time."""
        normalize_reward: bool = False
        """ARS scales its steps by the spread of returns itself."""
        n_delta: int = Field(8, ge=1, le=1024)
        """Perturbations in an update. Each is tried with both signs."""
        delta_std: float = Field(0.2, gt=0)
        """The perturbations' spread."""
        temper: ClassVar[bool] = False  # type: ignore[misc]  # It learns from no single state.
        restarts: ClassVar[None] = None  # type: ignore[misc]  # It compares whole episodes.
        persistence: ClassVar[None] = None  # type: ignore[misc]
        keep_best: ClassVar[bool] = False  # type: ignore[misc]

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        return {}

    def policy_arguments(self) -> dict[str, Any]:
        arguments = super().policy_arguments()
        return {name: arguments[name] for name in ("net_arch", "activation_fn")}

    def arguments(self) -> dict[str, Any]:
        # With all weights zero, a hidden layer could never start to learn.
        arguments = super().arguments()
        return {"zero_policy": not arguments["policy_kwargs"]["net_arch"]} | arguments

    def run_model(self, budget: rlplug.Budget) -> None:
        # ARS draws perturbations before it tells its callback, so only whole calls can be saved.
        self.model.learn(1, log_interval=None, reset_num_timesteps=False)
