"""The options of deep agents. One that has the name of an SB3 argument is passed on as that."""

from typing import Annotated, Any, ClassVar, Literal, Self, cast

from pydantic import AfterValidator, Field, field_validator

import rlplug

MAX_LAYERS, MAX_WIDTH = 12, 4096
USUAL_NOISE = rlplug.Schedule("geometric:0.3:0.07")

Width = Annotated[int, Field(ge=1, le=MAX_WIDTH)]
LearningRate = Annotated[rlplug.Schedule, rlplug.Search(1e-4, 2e-2, log=True, form="linear:{}:0")]
Lambda = Annotated[float, rlplug.Search(0.5, 1.0)]


def _follows_the_budget(schedule: rlplug.Schedule) -> rlplug.Schedule:
    if schedule.kind == "visits":
        raise ValueError("it must be a number, or a linear or geometric schedule")
    return schedule


def _is_a_chance(schedule: rlplug.Schedule) -> rlplug.Schedule:
    if schedule.largest > 1:
        raise ValueError("it must be at most 1")
    return schedule


def _is_above_zero(schedule: rlplug.Schedule) -> rlplug.Schedule:
    if not min(schedule.start, schedule.end):
        raise ValueError("it must stay above 0")
    return schedule


Fading = Annotated[rlplug.Schedule, AfterValidator(_follows_the_budget)]
Chance = Annotated[Fading, AfterValidator(_is_a_chance)]
Spread = Annotated[Fading, AfterValidator(_is_above_zero)]


class DeepOptions(rlplug.Config):
    tied_to_gamma = ("train_gamma",)
    before_they_existed: ClassVar[dict[str, Any]] = {
        "engine": "torch",
        "scaling": "sb3",
        "keep_best": False,
        "masks": False,
        "spread": None,
        **dict.fromkeys(("restarts", "persistence", "curiosity", "bound_penalty"), 0),
    }
    """What a stored run that lacks one of these options was trained with."""

    net_arch: tuple[Width, ...] = Field((64, 64), max_length=MAX_LAYERS)
    """The width of each hidden layer."""
    activation: Literal["tanh", "relu", "elu"] = "tanh"
    """The hidden layers' nonlinearity."""
    learning_rate: LearningRate = rlplug.Schedule("linear:0.002:0")
    """A number, linear:START:END[:FRACTION] or geometric:START:END[:FRACTION]."""
    n_envs: int = Field(16, ge=1, le=16_384)
    """Copies of the environment that step together. Derived from the budget."""
    train_gamma: float | None = Field(None, ge=0, le=1)
    """The discount to learn with. Scores use the task's.

    By default that too, but 0.995 for 1 unless all episodes have one length.
    """
    normalize: bool = True
    """Standardise numeric observations."""
    normalize_reward: bool = True
    """Centre the rewards, and divide them by the spread of returns."""
    scaling: Literal["recent", "sb3"] = "recent"
    """`recent` has no floor, so that units do not matter. `sb3` is SB3's VecNormalize."""
    restarts: Chance = rlplug.Schedule("geometric:0.1:0.005:0.3")
    """The chance that a step of training cuts its episode. Derived from the discount."""
    persistence: Chance = rlplug.Schedule(0)
    """The chance that training repeats an action. By default 0, unless rewards are sparse."""
    keep_best: bool = True
    """Return an earlier policy if trial episodes show that it was better than the last."""
    masks: bool = True
    """Keep to the legal actions. With false, it learns what the illegal ones do."""
    reach: float = Field(10.0, gt=0, lt=1e18)
    """How far an action that lacks a bound may go from 0, or from its other bound."""
    squares: bool = False
    """Give the network the square of each number too, which suits quadratic costs."""
    temper: bool = False
    """Weigh down states far from the usual ones. It helps where rewards have fat tails."""
    hold: int = Field(1, ge=1, le=1000)
    """In training, keep each action for this many steps. It helps where one step changes little."""
    shaping: bool = False
    """Learn from rewards shaped by the environment's critic. Scores use the real ones."""
    device: str = "cpu"
    """The torch device, such as cuda. Small networks are faster on the CPU."""
    threads: int = Field(1, ge=1, le=256)
    """CPU threads for torch. More pay only with large networks or images."""
    engine: Literal["auto", "torch"] = "auto"
    """`auto` is the compiled engine, if it suits the other settings; `torch` is SB3's own."""
    sb3: dict[str, Any] = Field(default_factory=dict)
    """Further arguments of the SB3 class, such as {'max_grad_norm': 1}."""

    @classmethod
    def without(cls, *names: str) -> type[Self]:
        """These options, less those named. pydantic takes a class variable for no field."""
        hidden = {"__annotations__": dict.fromkeys(names, ClassVar[None]), **dict.fromkeys(names)}
        return cast(type[Self], type(cls.__name__, (cls,), hidden | {"__module__": cls.__module__}))

    @classmethod
    def upgraded(cls, stored: dict[str, Any], run_format: int) -> dict[str, Any]:
        """Drops what had no effect in format 1, and states what was then used in its place."""
        before = {
            name: v for name, v in cls.before_they_existed.items() if name in cls.model_fields
        }
        stored = before | {name: v for name, v in stored.items() if name not in cls.__class_vars__}
        if run_format > 1:
            return stored
        sb3 = {k: v for k, v in stored.get("sb3", {}).items() if "rms_prop" not in k}
        network = sb3.get("policy_kwargs", {})
        if "optimizer_kwargs" in network:
            adam = {"eps": 1e-8} | (network["optimizer_kwargs"] or {})
            sb3["policy_kwargs"] = network | {"optimizer_kwargs": adam}
        lattice = {"activation": "relu"} if stored.get("network") == "lattice" else {}
        return stored | {"sb3": sb3} | lattice

    @field_validator("sb3")
    @classmethod
    def _keeps_networks_small(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        """Sizes that come this way pass none of the other limits."""

        def too_large(value: Any) -> bool:
            if isinstance(value, dict | list | tuple):
                return len(value) > MAX_LAYERS or any(
                    map(too_large, value.values() if isinstance(value, dict) else value)
                )
            return isinstance(value, int) and value > MAX_WIDTH

        if not isinstance(arguments.get("policy_kwargs", {}), dict):
            raise ValueError("policy_kwargs must be a dict, such as {'ortho_init': False}")
        if too_large(arguments.get("policy_kwargs")):
            raise ValueError(
                f"in policy_kwargs, a list has at most {MAX_LAYERS} entries, and a size is at most"
                f" {MAX_WIDTH}"
            )
        return arguments

    @field_validator("learning_rate")
    @classmethod
    def _learns(cls, schedule: rlplug.Schedule) -> rlplug.Schedule:
        if schedule.kind == "visits" or not schedule.largest:
            raise ValueError("it must be a number above 0, or a linear or geometric schedule")
        return schedule


class OnPolicyOptions(DeepOptions):
    n_steps: int = Field(64, ge=2, le=100_000)
    """Steps of each copy in a rollout. Derived from the budget."""
    gae_lambda: Lambda = Field(0.9, ge=0, le=1)
    """Trades the advantage's bias (0) against its variance (1)."""
    curiosity: Fading = rlplug.Schedule(0)
    """The weight of a bonus for rare observations. By default only where rewards are sparse."""
    spread: Spread | None = rlplug.Schedule("geometric:0.35:0.12")
    """That of continuous actions, where their range is −1 to 1.

    With none it is learned, as it is by default if you set log_std_init or ent_coef.
    """
    bound_penalty: float = Field(0.03, ge=0)
    """The weight of the squared excess of the mean action over its bounds."""
    ent_coef: Annotated[Fading, rlplug.Search(1e-4, 0.05, log=True)] = rlplug.Schedule(0)
    """The weight of the entropy bonus. By default one that fades, for discrete actions."""
    log_std_init: float = Field(-0.7, ge=-10, le=3)
    """The log of the first spread, where that is learned."""
    network: Literal["dense", "lattice"] = "dense"
    """`lattice` convolves a periodic lattice, with net_arch channels and a logit per block.

    It is the default for a square of bits with an action for each block.
    """
    deterministic: bool | None = None
    """Whether the final policy takes the likeliest action.

    By default, only with continuous ones.
    """


class OffPolicyOptions(DeepOptions):
    activation: Literal["tanh", "relu", "elu"] = "elu"
    """The hidden layers' nonlinearity."""
    n_envs: int = Field(8, ge=1, le=16_384)
    """Copies of the environment that step together. Derived from the budget."""
    buffer_size: int = Field(40_000, ge=1)
    """Transitions kept for replay. Derived: a tenth of the budget, unless rewards are sparse."""
    learning_starts: int = Field(2000, ge=0)
    """Steps of random actions before the first update, up to a quarter of the budget."""
    batch_size: int = Field(256, ge=1, le=65_536)
    """Transitions in an update."""
    tau: Annotated[float, rlplug.Search(0.003, 0.1, log=True)] = Field(0.02, gt=0, le=1)
    """How far the target network moves toward the learned one."""
    train_freq: int = Field(1, ge=1)
    """Steps of each copy between rounds of updates."""
    gradient_steps: int = Field(2, ge=1)
    """Updates in a round. Derived from the budget."""
    n_steps: int = Field(2, ge=1, le=100)
    """Rewards that a target sums before it bootstraps."""


class NoiseOptions(OffPolicyOptions):
    noise: Literal["gaussian", "ornstein-uhlenbeck"] = "gaussian"
    """What is added to actions to explore."""
    noise_std: Annotated[Fading, rlplug.Search(0.05, 0.6)] = USUAL_NOISE
    """The noise's spread, where the actions' range is −1 to 1."""
    bound_penalty: float = Field(0.01, ge=0)
    """The weight of the squared excess of the actor's outputs over ±2.5, before their tanh."""
