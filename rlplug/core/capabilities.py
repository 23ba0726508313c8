"""What an environment can offer beyond `reset` and `step`. `FiniteModel` is one more.

Arguments and results are batches, in the environment's own spaces.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit

from rlplug.core.old_gym import OldGym
from rlplug.mdp.arrays import Array, Bools, Floats, Ints

Env = gymnasium.Env[Any, Any]
_IDLE_WRAPPERS = (OldGym, OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit)
OptimumKind = Literal["exact", "estimated", "attained"]
"""An estimate is right within its error. What is attained, a policy earns: a better may exist."""


class Optimum(ABC):
    """The right answer of a problem that fits no table."""

    kind: OptimumKind = "exact"
    error = 0.0
    """How far from the truth `value` may be."""

    @abstractmethod
    def value(self, gamma: float) -> float:
        """The best expected discounted return from the start."""

    def regret(self, observations: Any, actions: Any, gamma: float) -> Floats:
        """V*(s) − Q*(s, a). Its discounted sum over an episode estimates the policy's loss.

        Without this method, the loss is measured from returns, which vary far more.
        """
        raise NotImplementedError

    @property
    def has_regrets(self) -> bool:
        return type(self).regret is not Optimum.regret


class Critic(ABC):
    """A value function from theory: any approximate one, or that of a baseline action."""

    exact = True
    """False if `values` only approximates the baseline's value."""

    @property
    def baseline(self) -> Any:
        """If there is one, the action whose value it gives. `values` then takes others too."""
        return None

    @abstractmethod
    def values(self, observations: Any, gamma: float) -> Floats: ...


class Dynamics(ABC):
    """An environment's rule, for many copies at once. States are one array, a row per copy."""

    group = 1
    """If more, that many successive copies are parts of one system, and should restart together."""

    @abstractmethod
    def initial(self, count: int, rng: np.random.Generator) -> Array: ...

    @abstractmethod
    def step(
        self, states: Array, actions: Any, rng: np.random.Generator
    ) -> tuple[Array, Floats, Bools]:
        """Next states, rewards and terminations. `states` is left as it is."""

    @abstractmethod
    def observe(self, states: Array) -> Any: ...

    def masks(self, states: Array) -> Bools | None:
        """The legal actions, if some may not be."""
        return None


class Measures(ABC):
    """A problem's own measures of a policy, and those of classical methods to set beside them."""

    @abstractmethod
    def of_policy(self, act: Callable[[Any], Any], seed: int, quick: bool) -> Mapping[str, float]:
        """`quick` is for a point of the learning curve, which may be rougher."""

    def baselines(self, seed: int) -> Mapping[str, Mapping[str, float]]:
        return {}


@dataclass(frozen=True)
class Features:
    """For linear value functions: `of(observations)` gives a row of numbers for each."""

    of: Callable[[Any], Array]
    initial_weights: Floats | None = None


@dataclass(frozen=True)
class Learned:
    """What a `PolicyPicture` shows.

    The arrays have a row per state of the model, if there is one.
    """

    gamma: float
    act: Callable[[Any], Any]
    """From a batch of observations to the policy's actions."""
    probabilities: Floats | None = None
    values: Floats | None = None
    """The exact values of the policy; NaN where it may never end."""
    estimates: Floats | None = None
    """What a predictor makes of those values."""
    action_values: Floats | None = None
    """The agent's own estimates if it has any, else the exact ones of the policy."""
    remembers: bool = False
    maker: Callable[[], Callable[[Any, Any], Any]] | None = None
    own_action_values: bool = False
    """Whether `action_values` are the agent's own."""
    start: Floats | None = None
    """The chance of starting in each state."""
    reachable: Bools | None = None
    """The states in which some policy may have to act. Nothing is learned of the others."""
    best_values: Floats | None = None
    average: bool = False
    """Whether the objective is the reward per step, so that all values are relative ones."""
    label: str = "learned"
    """What a legend should call the policy. A controller has learned nothing."""

    def anew(self) -> Callable[[Any, Any], Any]:
        """The policy with an empty memory. It takes observations, and their masks or None."""
        return self.maker() if self.maker else lambda observations, _: self.act(observations)


class PolicyPicture(ABC):
    """Shows a policy in the problem's own terms."""

    height = 4.0
    """In inches, at a width of about 10."""

    @abstractmethod
    def draw(self, figure: Any, learned: Learned) -> None:
        """Fill a Matplotlib figure or subfigure."""

    def text(self, values: Floats, policy: Ints) -> str | None:
        """A value and an action for each state of the model, laid out for a terminal."""
        return None


@dataclass(frozen=True)
class SavedAttributes:
    """The attributes of the unwrapped environment that, with `np_random`, are its whole state."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class DrawnOptions:
    """Options that fix what the constructor draws at random, so that all copies are one problem."""

    options: Mapping[str, Any]


def plain(env: Env) -> Env | None:
    """The unwrapped environment, or None if a wrapper may change what it does."""
    while isinstance(env, gymnasium.Wrapper):
        if type(env) not in _IDLE_WRAPPERS:
            return None
        env = env.env
    return env


def is_gymnasiums(env: Env) -> bool:
    """One of its own tasks, as it is. These keep its conventions, and never truncate."""
    return type(plain(env)).__module__.startswith("gymnasium.envs.")


def offered_by(env: Env, kind: type) -> Any:
    """What the environment offers of itself, through `rlplug_capability(kind)` or `saved`.

    A subclass with its own `step` or `reset` is another problem than the one its parent describes.
    """
    inner = plain(env)
    name = "saved" if kind is SavedAttributes else "rlplug_capability"
    for owner in type(inner).__mro__:
        if name in vars(owner):
            offer = getattr(inner, name)
            if kind is SavedAttributes:
                return SavedAttributes(offer) if isinstance(offer, tuple) else None
            return offer(kind)
        if "step" in vars(owner) or "reset" in vars(owner):
            break
    return None
