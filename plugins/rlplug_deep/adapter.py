"""The one adapter between a task and an SB3 algorithm."""

import copy
import logging
import math
import pkgutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import rlplug_deep.needs_sb3  # noqa: F401

# isort: split
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from torch import nn

import rlplug
from rlplug_deep import derived, sb3_arguments
from rlplug_deep.keeping import Keeper
from rlplug_deep.model_state import learned_parameters, model_state, restore_model, take_over
from rlplug_deep.normaliser import Normaliser
from rlplug_deep.optimizer import Adam, Moments
from rlplug_deep.options import DeepOptions
from rlplug_deep.rebounding import keep_action_units
from rlplug_deep.rescaling import Rescaler
from rlplug_deep.threads import device_fault, torch_settings
from rlplug_deep.vec_env import PracticeVecEnv

Potential = Callable[[Any], rlplug.Floats]

MAX_BUFFER_BYTES = 16 * 2**30
SHAPING = (
    *("net_arch", "activation", "network", "squares", "lstm_size", "n_quantiles", "sb3"),
    *("normalize", "normalize_reward", "scaling"),
)
"""The options that give the weights their meaning."""
MAX_WEIGHTS = 200_000_000
MAX_COMPILED_WIDTH, MAX_COMPILED_INPUTS = 512, 4096
"""Beyond them the products take all the time, and torch's are faster."""


class SB3Agent(rlplug.Agent):
    """Set `algorithm` to an SB3 class. The adapter holds a model of it, as `model`."""

    algorithm: ClassVar[Any]
    policy_suffix: ClassVar[str] = "Policy"
    takes_multi_discrete: ClassVar[bool] = True
    compiled_as: ClassVar[str]
    """`module:Class` of its compiled engine. A subclass does not inherit that."""
    compiled: Any = None
    spread_shares: Any = None
    """After a warm start with wider bounds, the share of each range that the earlier one had."""
    masking: ClassVar[Any] = None
    """The context from `rlplug_deep.masking` in which `algorithm` keeps to masks.

    A subclass with an algorithm or a policy of its own does not inherit that.
    """
    usual_steps: ClassVar[tuple[int, int]] = (100_000, 100_000)
    """By default, for a plain class and for a light batched one."""
    additions: ClassVar[tuple[str, ...]] = (
        "Observations and rewards are centred and scaled by their recent moments. The first layers"
        " take up each change (scaling).",
        "Values start at 0, and the first layers with larger weights (scaling).",
        "Episodes are cut at random, and often at first (restarts).",
        "Where rewards are sparse, actions are at first often repeated (persistence).",
        "If learning collapses, an earlier policy is returned (keep_best).",
    )
    engine = "torch"
    export_suffix = ".zip"
    Config: ClassVar[type[rlplug.Config]] = DeepOptions

    def __init_subclass__(cls) -> None:
        """An agent has no option that its algorithm would not take."""
        own = vars(cls)
        if "masking" in own:
            cls.uses_masks = bool(cls.masking)
        elif cls.masking and own.keys() & {"algorithm", "policy", "probabilities"}:
            cls.masking, cls.uses_masks = None, own.get("uses_masks", False)
        if hasattr(cls, "algorithm") and issubclass(cls.Config, DeepOptions):
            idle = sb3_arguments.not_taken(cls.algorithm, cls.Config)
            if not cls.masking and "masks" in cls.Config.model_fields:
                idle.append("masks")
            if idle:
                cls.Config = cls.Config.without(*idle)

    @classmethod
    def algorithm_masks(cls) -> bool:
        """Whether `algorithm` asks for masks itself, and so has its own buffer and policy."""
        return cls.uses_masks and not cls.masking

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        settings = cls.derive(task, given.get("steps") or cls.steps_for(task), given)
        theirs = sb3_arguments.redeclared(cls.Config)
        if theirs & {"log_std_init", "ent_coef"}:
            settings["spread"] = None
        return {n: v for n, v in settings.items() if n in cls.Config.model_fields.keys() - theirs}

    @classmethod
    def derive(cls, task: rlplug.Task, steps: int, given: Any) -> dict[str, Any]:
        """`defaults` for a budget. It may name options that a subclass lacks."""
        wanted = cls.Config.model_fields["n_envs"].default
        return derived.episodes(task, steps) | {"n_envs": derived.copies(task, wanted)}

    @classmethod
    def inherited(cls, earlier: rlplug.Agent) -> dict[str, Any]:
        settings = dict(earlier.config) if isinstance(earlier, SB3Agent) else {}
        return {n: settings[n] for n in SHAPING if n in settings and n in cls.Config.model_fields}

    @classmethod
    def warm_defaults(cls, task: rlplug.Task, steps: int | None, usual: Any) -> dict[str, Any]:
        settings: dict[str, Any] = {n: 0 for n in ("persistence", "curiosity") if n in dict(usual)}
        if isinstance(rate := usual.learning_rate, rlplug.Schedule) and rate.kind == "linear":
            settings["learning_rate"] = f"linear:{rate.start / 3:.2g}:{rate.end / 3:.2g}"
        return settings

    @classmethod
    def steps_for(cls, task: rlplug.Task) -> int:
        return derived.usual_steps(task, *cls.usual_steps)

    def default_steps(self) -> int:
        return self.steps_for(self.task)

    def setup(self) -> None:
        config, task = self.config, self.task
        # SB3's LSTM fails on categories.
        self.inputs = rlplug.Inputs(
            task.observation_space, config.squares, self.remembers, precise=config.normalize
        )
        obeys = self.algorithm_masks() or bool(self.masking and getattr(config, "masks", False))
        self.masked = obeys and task.masked
        self.outputs = rlplug.Outputs(
            task, self.acts == "continuous", self.takes_multi_discrete, self.masked, config.reach
        )
        self.uses_masks = obeys and isinstance(self.outputs.space, spaces.Discrete)  # type: ignore[misc]
        self._check_size()
        self.device_fault = device_fault(config.device)
        gamma = derived.usual_gamma(task) if config.train_gamma is None else config.train_gamma
        self.gamma = gamma**config.hold
        if config.hold > 1 and (self.algorithm_masks() or self.remembers):
            raise rlplug.InputError(
                "a policy with masks or a memory must act at every step: hold=1."
            )
        terms = self.inputs, self.outputs
        self.practice = rlplug.Practice(
            task, config.n_envs, *terms, gamma, config.hold, self.potential(), self.masked
        )
        self.practice.rng = self.rng
        self.practice.discounts_rewards = not self.bootstraps
        envs = PracticeVecEnv(self.practice)
        normalize = config.normalize and self.inputs.has_numbers
        space = self.inputs.space
        numbers: Any = space.get("vector", space) if isinstance(space, spaces.Dict) else space
        width, as_sb3 = numbers.shape[0] if normalize else 0, config.scaling == "sb3"
        scales = rlplug.Scales(width, config.n_envs, self.gamma, as_sb3)
        self.normaliser = Normaliser(envs, scales, normalize, config.normalize_reward)
        self.progress = 0.0
        self.engine = "compiled" if self._suits_compiling() else "torch"
        env = self.normaliser if normalize or config.normalize_reward else envs
        with torch_settings(self.config.threads):
            self.model = self.build(self.algorithm, env, self.arguments())
        # SB3's own logger leaves a temporary folder behind.
        self.model.set_logger(Logger(None, []))
        if hasattr(self.model, "replay_buffer"):
            self.normaliser.serve(self.model.replay_buffer, self.practice)
        self.rescaler: Rescaler | None = None
        if env is self.normaliser and not as_sb3:
            self.rescaler = Rescaler(self.model, scales, normalize)
            self.rescaler.set_first_weights()
        self.keeper = Keeper(self, self.model.seed + 1) if config.keep_best else None
        self._attach_engine()
        if not isinstance(self.outputs.space, spaces.Discrete):
            self.probabilities = None  # type: ignore[assignment,method-assign]

    def _suits_compiling(self) -> bool:
        config, sizes = self.config, (spaces.flatdim(x.space) for x in (self.inputs, self.outputs))
        return (
            "compiled_as" in vars(type(self))
            and (config.engine, config.device, config.threads) == ("auto", "cpu", 1)
            and not (config.sb3 or self.inputs.images)
            and getattr(config, "network", "dense") == "dense"
            and max(config.net_arch, default=0) <= MAX_COMPILED_WIDTH
            and max(sizes) <= MAX_COMPILED_INPUTS
        )

    def _attach_engine(self) -> None:
        if self.engine == "compiled":
            self.compiled = pkgutil.resolve_name(self.compiled_as)(self)

    def begin(self) -> None:
        if self.device_fault:
            raise rlplug.InputError(f"{self.device_fault}. Set device=cpu.")
        sb3_arguments.check_effective(self.config, bool(self.inputs.images))

    def idle_options(self) -> dict[str, str]:
        idle = {} if self.inputs.has_numbers else {"squares": "only numbers have squares"}
        if not self.normaliser.norm_obs and not self.normaliser.norm_reward:
            idle["scaling"] = "nothing is normalised"
        if self.outputs.original is self.task.action_space:
            idle["reach"] = "the actions have bounds of their own"
        if self.masking and not self.task.masked:
            idle["masks"] = "the environment has no masks"
        network = self.config.sb3.get("policy_kwargs", {})
        if "net_arch" in network:
            idle["net_arch"] = "sb3 sets it too"
        if not network.get("net_arch", self.config.net_arch):
            idle["activation"] = "net_arch has no hidden layer"
        return idle

    def potential(self) -> Potential | None:
        if not self.config.shaping:
            return None
        if (critic := self.task.get(rlplug.Critic)) is None:
            raise rlplug.InputError(f"shaping needs a critic, and {self.task.name} offers none.")
        return lambda observations: critic.values(observations, self.task.gamma)

    def arguments(self) -> dict[str, Any]:
        """The arguments of `algorithm`: each option of the same name, then those in `sb3`."""
        config, known = self.config, sb3_arguments.parameters_of(self.algorithm)
        sb3_arguments.check_known(self.algorithm, config)
        further = copy.deepcopy(config.sb3)  # SB3 writes into the dicts that it gets.
        ours, theirs = self.policy_arguments(), further.get("policy_kwargs", {})
        if adam := ours.get("optimizer_kwargs"):
            theirs["optimizer_kwargs"] = adam | (theirs.get("optimizer_kwargs") or {})
        arguments = dict(config) | further
        arguments |= {
            "gamma": self.gamma,
            "seed": int(self.rng.integers(2**31)),
            # SB3's own progress overshoots 1, and starts a step late.
            "learning_rate": lambda _: config.learning_rate.at(self.progress),
            "policy_kwargs": ours | theirs,
            "device": "cpu" if self.device_fault else config.device,
        }
        if not isinstance(self.outputs.space, spaces.Box):
            arguments["bound_penalty"] = 0.0
        return {name: value for name, value in arguments.items() if name in known}

    def tempering(self, buffer: str, kind: type) -> dict[str, Any]:
        """The arguments that make the SB3 buffer of that name a tempered one."""
        if not self.config.temper:
            return {}
        plain = not (self.algorithm_masks() or self.remembers or self.inputs.images)
        if not (plain and self.inputs.has_numbers and self.config.normalize):
            raise rlplug.InputError(
                "temper needs normalised numeric observations, and a policy without masks or"
                " memory."
            )
        numbers = self.inputs.space.shape[0] // (1 + self.config.squares)
        further = self.config.sb3.get(f"{buffer}_kwargs") or {}
        return {f"{buffer}_class": kind, f"{buffer}_kwargs": further | {"numbers": numbers}}

    def policy_arguments(self) -> dict[str, Any]:
        activation = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}[self.config.activation]
        return {
            "net_arch": list(self.config.net_arch),
            "activation_fn": activation,
            "optimizer_class": Moments if self.engine == "compiled" else Adam,
        }

    def policy_class(self) -> Any:
        several = isinstance(self.inputs.space, spaces.Dict)
        name = (
            "MultiInput" if several else "Cnn" if self.inputs.images else "Mlp"
        ) + self.policy_suffix
        if name not in self.algorithm.policy_aliases:
            raise rlplug.InputError(f"{self.algorithm.__name__} has no network for images.")
        return name

    def build(self, algorithm: Any, env: Any, arguments: dict[str, Any]) -> Any:
        with warnings.catch_warnings():
            # A shorter last minibatch does no harm.
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            return algorithm(self.policy_class(), env, **arguments)

    def stored_steps(self) -> int:
        """How many observations the algorithm keeps at once."""
        return int(self.config.n_envs)

    def learn(self, budget: rlplug.Budget) -> None:
        model = self.model
        if self.device_fault:
            logging.getLogger("rlplug").warning("%s. Going on with the CPU.", self.device_fault)
        self.practice.rounds, self.practice.steps = (
            model.num_timesteps // model.n_envs,
            budget.spent,
        )
        if self.keeper:
            self.keeper.go_on()
        with budget.paused():  # Workers start here, and import the environment.
            if not self.practice.batch.exact:
                model._last_obs = None
        advance = self.compiled.round if self.compiled else self.run_model
        with torch_settings(self.config.threads):
            try:
                self.report(budget)
                while budget.remaining:
                    advance(budget)
                    self.report(budget)
            except (FloatingPointError, ValueError, RuntimeError) as error:
                sound = all(param.isfinite().all() for param in model.policy.parameters())
                if sound and not isinstance(error, FloatingPointError):
                    raise
                raise rlplug.RunError(
                    f"the network diverged: by step {self.practice.steps:,}, its numbers hold nan"
                    " or inf. Try a smaller learning_rate."
                ) from None

    def run_model(self, budget: rlplug.Budget) -> None:
        model, collect = self.model, type(self.model).collect_rollouts

        def report_and_collect(*arguments: Any, **options: Any) -> Any:
            # Here no data is half used, so the host may save. SB3's callback comes too late: by
            # then the rollout's exploration matrices are drawn.
            self.report(budget)
            return collect(model, *arguments, **options)

        def note_progress(*_: int) -> None:
            # SB3 would count held steps, against a total that differs after a resume.
            model._current_progress_remaining = 1.0 - self.practice.steps / budget.total

        model.collect_rollouts = report_and_collect
        model._update_current_progress_remaining = note_progress
        steps = -(-budget.remaining // self.config.hold)
        masking = type(self).masking if self.masked else None
        with masking(model, self.practice) if masking else nullcontext():
            model.learn(steps, log_interval=None, reset_num_timesteps=False)

    def report(self, budget: rlplug.Budget) -> None:
        # First, so that a run that is stopped at its last step has made its choice.
        if self.keeper:
            self.keeper.watch(budget.spent, self.practice.steps, budget.total)
        budget.spend(self.practice.steps - budget.spent)
        self.progress = budget.progress
        if budget.remaining:
            self.follow_schedules(budget)

    def follow_schedules(self, budget: rlplug.Budget) -> None:
        """Called before each round."""
        self.practice.restart_chance = self.now("restarts")
        self.practice.repeat_chance = self.now("persistence")
        changed = self.rescaler and self.rescaler.follow(budget.total / self.config.hold)
        if changed and not self.compiled:  # SB3 keeps the latest observations scaled.
            self.model._last_obs = self.network_input(self.practice.batch.observations)

    def now(self, option: str) -> float:
        """An option's value at this point. A subclass may declare it as a number, or lack it."""
        value = getattr(self.config, option, None) or 0.0
        return value.at(self.progress) if isinstance(value, rlplug.Schedule) else float(value)

    def network_input(self, observations: Any) -> Any:
        return self.normaliser.normalize_obs(self.inputs(observations))

    def tensor(self, observations: Any) -> Any:
        adapted, device = self.network_input(observations), self.model.device
        if isinstance(adapted, dict):
            return {key: torch.as_tensor(part, device=device) for key, part in adapted.items()}
        return torch.as_tensor(adapted, device=device)

    def best_actions(self, observations: Any) -> rlplug.Array:
        if self.compiled:
            return np.asarray(self.compiled.best_actions(self.compiled.features(observations)))
        with self.evaluating():
            return np.asarray(
                self.model.policy._predict(self.tensor(observations), deterministic=True)
                .cpu()
                .numpy()
            )

    def best_legal_actions(self, observations: Any, masks: rlplug.Bools) -> rlplug.Array:
        raise NotImplementedError

    def _greedy(self, observations: Any, masks: rlplug.Bools | None) -> rlplug.Array:
        if masks is None:
            return self.best_actions(observations)
        return self.best_legal_actions(observations, masks)

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        best = self._greedy(observations, masks).reshape(-1, 1)
        return np.asarray(best == np.arange(self.outputs.space.n), np.float64)

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return lambda observations, masks=None: self.outputs(self._greedy(observations, masks))

    def state(self) -> rlplug.State:
        parts = {name: rlplug.capture(part) for name, part in self._additions().items()}
        return (
            model_state(self.model)
            | parts
            | ({} if self.spread_shares is None else {"spread_shares": self.spread_shares})
            | {"before_rollout": True, "played": self.practice.played}
        )

    def _additions(self) -> dict[str, Any]:
        parts = {"rescaler": self.rescaler, "keeper": self.keeper}
        return {n: x for n, x in (parts | {"novelty": self.normaliser.novelty}).items() if x}

    def earlier_policy_step(self) -> int | None:
        return self.keeper.returned_step if self.keeper else None

    def restore(self, state: rlplug.State) -> None:
        restore_model(self.model, state)
        self.practice.played, self.spread_shares = state.get("played"), state.get("spread_shares")
        for name, part in self._additions().items():
            rlplug.revive(state[name], part)
        self._attach_engine()
        # A GPU's generator is not saved, and format 1 saved after drawing a rollout's noise.
        noise_lost = self.config.sb3.get("use_sde") and "before_rollout" not in state
        self.resumes_exactly = self.config.device == "cpu" and not noise_lost

    def start_from(self, earlier: rlplug.Agent, changed: bool) -> None:
        """It takes the networks and their scales. Optimisers and replay begin empty."""
        if not isinstance(earlier, SB3Agent):
            raise rlplug.InputError("that has no network")
        ours, theirs = self.inherited(self), self.inherited(earlier)
        if others := [name for name in theirs if name != "sb3" and ours[name] != theirs[name]]:
            raise rlplug.InputError(f"its weights are for {others[0]}={theirs[others[0]]}")
        take_over(self.model, earlier.model)
        self.normaliser.scales.load_state_dict(
            copy.deepcopy(earlier.normaliser.scales.state_dict())
        )
        self.spread_shares = earlier.spread_shares
        with torch_settings(self.config.threads):
            keep_action_units(self, earlier)
        if self.rescaler:
            self.rescaler.start_warm()
        if self.keeper:
            self.keeper.begins_warm = True
        self._attach_engine()

    def parameters(self) -> rlplug.State:
        return learned_parameters(self.model)

    @property
    def exports_mask(self) -> bool:
        return self.masked or self.algorithm_masks()

    def export(self, path: Path) -> str:
        from rlplug_deep.export import export_zip

        return export_zip(self, path)

    def export_onnx(self, path: Path) -> None:
        from rlplug_deep.export_onnx import export_onnx

        export_onnx(self, path)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        if self.model.policy.training:
            self.model.policy.set_training_mode(False)
        with torch_settings(self.config.threads), torch.no_grad():
            yield

    def _check_size(self) -> None:
        space = self.inputs.space
        parts: Any = space.values() if isinstance(space, spaces.Dict) else [space]
        step_bytes = sum(math.prod(part.shape) * part.dtype.itemsize for part in parts) + 32
        step_bytes += self.task.n_actions * self.masked
        if (needed := self.stored_steps() * step_bytes) > MAX_BUFFER_BYTES:
            raise rlplug.InputError(
                f"the stored observations would take {needed / 2**30:,.0f} GB, and the limit is "
                f"{MAX_BUFFER_BYTES // 2**30}. Lower buffer_size, n_steps or n_envs."
            )
        widths = [spaces.flatdim(space), *self.config.net_arch, spaces.flatdim(self.outputs.space)]
        if (weights := sum(a * b for a, b in pairwise(widths))) > MAX_WEIGHTS:
            raise rlplug.InputError(
                f"the network would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}."
                " Lower net_arch."
            )
