"""The base class of agents."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import gymnasium
import numpy as np

from rlplug.core import config as options
from rlplug.core.budget import Budget
from rlplug.core.capabilities import Critic, Dynamics, Optimum
from rlplug.core.codec import Codec
from rlplug.core.state import Fixture, State, capture, capture_attributes, revive_attributes
from rlplug.core.summaries import summaries
from rlplug.errors import InputError
from rlplug.mdp.model import FiniteModel
from rlplug.secrecy import scrubbed

if TYPE_CHECKING:
    from rlplug.simulation.task import Task

Kind = Literal["discrete", "continuous", "any"]
Aim = Literal["discounted", "average"]
Policy = Callable[..., Any]
"""From a batch of observations, and their masks if the agent `uses_masks`, to actions."""


class Agent:
    """Write `setup`, `learn` and `policy`. The rest is optional.

    More methods are looked for. `probabilities(observations)` gives a row of action probabilities
    for each observation, so that a stochastic policy is scored exactly. `values(observations)`
    makes the agent a predictor of its own policy's values. `action_values(observations)` are drawn
    by `rlplug plot`. A planner's `planned_values(observations)` are drawn in a film of its
    iterations. `export(path)` and `export_onnx(path)` write what was learned for other tools.
    """

    Config: ClassVar[type[options.Config]] = options.Config

    observes: ClassVar[Kind] = "any"
    """With "discrete", the agent sees Discrete(n), numbered from 0, whatever the finite space."""

    acts: ClassVar[Kind] = "any"
    """With "discrete", the agent chooses from Discrete(n), numbered from 0, likewise."""

    needs: ClassVar[tuple[str, ...]] = ()
    """Any of "model", "optimum", "critic", "bounded-actions", "solution" and "recurrence".

    "solution" is what `task.solve()` gives. Beside "model" or "critic", either will do. With
    "recurrence", observations that cannot be numbered are not refused, but come as they are.
    """

    uses_masks: ClassVar[bool] = False
    """If true, policies and `probabilities` get a second argument: masks, or None."""

    saved: ClassVar[tuple[str, ...] | None] = None
    """The attributes that hold what is learned. `setup` sets them. By default, all."""

    remembers: ClassVar[bool] = False
    """True if the policy has a memory. It is then sampled, and not probed for being a table."""

    bootstraps: ClassVar[bool] = True
    """False if it only compares whole episodes, so that a time limit must be an end to it."""

    credits_steps: ClassVar[bool] = True
    """False for a search over weights, which sees each episode's total and none of its steps."""

    objective: ClassVar[Aim] = "discounted"
    """With "average", `rlplug check` expects it to maximise the reward per step."""

    learns: ClassVar[bool] = True
    """A baseline says False, and `rlplug check` skips the learning problems."""

    additions: ClassVar[tuple[str, ...]] = ()
    """What it adds to the published algorithm, for `rlplug info`."""

    engine = "python"

    resumes_exactly = True
    """`restore` sets it to False if the state lacks something that learning goes on with."""

    def __init__(self, task: "Task", config: options.Config, seed: int) -> None:
        self.task = task
        self.config: Any = config
        self.rng = np.random.default_rng(seed)

    @classmethod
    def defaults(cls, task: "Task", given: Mapping[str, Any]) -> dict[str, Any]:
        """Settings that derive from the task.

        `given` holds those that overrule them, and `steps` if the budget is set.
        """
        return {}

    @classmethod
    def inherited(cls, earlier: "Agent") -> dict[str, Any]:
        """The settings that a warm start takes from `earlier`. The user's overrule them."""
        return dict(earlier.config) if cls.__name__ == type(earlier).__name__ else {}

    @classmethod
    def warm_defaults(cls, task: "Task", steps: int | None, usual: Any) -> dict[str, Any]:
        """What a warm start changes in the `usual` config, so that it unlearns less."""
        return {}

    def setup(self) -> None:
        """Allocate what the agent learns. Raise `InputError` to refuse the task."""

    def begin(self) -> None:
        """Read outside inputs. Called after `setup` for a new run, and not for a reopened one."""

    def idle_options(self) -> dict[str, str]:
        """The options that would have no effect here, each with the reason. Asked after `setup`.

        A preset may set them. A user who does is refused, and `tune` does not search them.
        """
        return {}

    def default_steps(self) -> int:
        return 100_000

    def learn(self, budget: Budget) -> None:
        """Train until the budget is spent. Called once, also for a resumed run."""

    def policy(self, rng: np.random.Generator) -> Policy:
        """A fresh policy. Row i of every batch that it gets belongs to the same episode."""
        raise NotImplementedError(f"{type(self).__name__} must define policy(self, rng)")

    def earlier_policy_step(self) -> int | None:
        """The step at which it had the policy that it gives, if that is not the last."""
        return None

    def metrics(self) -> Mapping[str, float]:
        """Numbers of the agent's own, to report with each evaluation."""
        return {}

    def state(self) -> State:
        """All that is needed to act and to go on learning."""
        if self.saved is not None:
            return capture_attributes(self, self.saved)
        own = sorted(vars(self).keys() - {"rng", "engine"})
        return capture_attributes(
            self, [name for name in own if not _is_fixture(getattr(self, name))]
        )

    def restore(self, state: State) -> None:
        revive_attributes(self, state)

    def start_from(self, earlier: "Agent", changed: bool) -> None:
        """For a warm start, after `begin`: take over what `earlier` has learned.

        `changed` tells whether the problem is another. By default this takes the whole state.
        """
        if type(earlier).__name__ != type(self).__name__:
            raise InputError("it is another agent")
        self.restore(copy.deepcopy(capture(earlier.state())))

    def parameters(self) -> State:
        """The part of the state that was learned. Its hash is the run's fingerprint."""
        return self.state()


def unsaved(agent: Agent) -> dict[str, float]:
    """Summaries of what the agent holds and `saved` leaves out."""
    if agent.saved is None or type(agent).state is not Agent.state:
        return {}
    left_out = vars(agent).keys() - {"rng", "engine", *agent.saved}
    return summaries(
        {name: value for name in left_out if not _is_fixture(value := getattr(agent, name))}, True
    )


def _is_fixture(value: Any) -> bool:
    """What an agent works with, rather than what it learns."""
    task = (Fixture, options.Config, gymnasium.Env, gymnasium.Space, Codec, Path)
    capabilities = (FiniteModel, Critic, Optimum, Dynamics)
    if isinstance(value, (*task, *capabilities, FunctionType, MethodType, type)):
        return True
    if isinstance(value, str):
        return scrubbed(value) != value
    return type(value).__name__ in ("device", "dtype", "Logger")
