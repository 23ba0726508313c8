"""A run in memory: its spec, task and agent."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.agent import Agent
from rlplug.core.codec import Codec
from rlplug.core.spaces import batch_size, checker, each, show, stack, take
from rlplug.core.state import child_seed, seeded_globals
from rlplug.core.task import Task
from rlplug.errors import InputError, RunError, describe, log
from rlplug.mdp.arrays import Bools, Floats
from rlplug.registry.registry import Registry
from rlplug.runs.folder import RunFolder
from rlplug.runs.probe import agree, probe_of
from rlplug.runs.spec import Probe, Spec

Act = Callable[[Any, Bools | None], Any]
"""From observations and masks to actions, all batches in the environment's own spaces."""


@dataclass
class Run:
    """What `rlplug.load` returns, and what the record hook receives."""

    spec: Spec
    folder: RunFolder
    registry: Registry
    task: Task
    agent: Agent
    steps: int = 0
    planned_steps: int = 0
    seconds: float = 0.0
    overspent: bool = False
    """Whether the host had to stop an agent that went on past its budget."""
    resumed_exactly: bool | None = None
    differences: list[str] = field(default_factory=list)
    """The options and watched files that are not as they were in training."""
    contradicted: bool = False
    """Whether episodes have shown the environment's model or `Optimum` to be false."""
    _acting: Act | None = field(default=None, repr=False)
    _episodes: int = field(default=0, repr=False)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """The evaluations during training."""
        return self.folder.read_curve()

    @cached_property
    def probe(self) -> Probe:
        return probe_of(self.task)

    @property
    def env_changed(self) -> bool:
        """Whether the environment behaves otherwise than when the run was last trained."""
        return any(not agree(then, self.probe) for _, then in self.folder.read_probes()[-1:])

    def predict(self, observation: Any, mask: Any = None, *, episode_start: bool = False) -> Any:
        """The scored policy's action, in the environment's own spaces. A stochastic policy samples.

        Pass `episode_start` to clear a recurrent policy's memory. A model's masks apply by
        themselves; other masks are passed as `mask`.
        """
        batch = self._batch_of([observation])
        masks = None if mask is None else np.array([mask], bool)
        if masks is None and self.task.masked and self.task.mask_table:
            codec, table = self.task.mask_table
            masks = table[codec.encode_batch(batch)]
        if self._acting is None or episode_start:
            self._episodes += 1
            rng = np.random.default_rng(child_seed(self.spec.seed, "predict", self._episodes))
            self._acting = self.policy(rng)
        action = take(self._acting(batch, masks), 0)
        return each(lambda part: part.item() if isinstance(part, np.integer) else part, action)

    def policy(self, rng: np.random.Generator) -> Act:
        """A fresh policy of the agent, whose faults are explained."""
        agent, view = self.agent, self.agent.task
        choose = self.guarded("policy", agent.policy, rng)

        def act(observations: Any, masks: Bools | None = None) -> Any:
            seen = view.encode(observations)
            chosen = self.guarded(
                "policy", choose, *((seen, masks) if agent.uses_masks else (seen,))
            )
            try:
                return view.decode(_checked_actions(chosen, view.action_space, observations))
            except (KeyError, TypeError, ValueError) as error:
                raise RunError(
                    f"the policy of {self.spec.agent} gave {show(chosen)}: {error}.\n"
                    "It takes a batch of observations, and gives an action from "
                    f"{show(view.action_space)} for each."
                ) from None

        return act

    def probabilities(self, observations: Any, masks: Bools | None = None) -> Floats:
        """The chance of each discrete action, for a policy that has no memory."""
        agent, codec = self.agent, Codec.of(self.task.action_space)
        if stated := getattr(agent, "probabilities", None):
            seen = agent.task.encode(observations)
            return np.asarray(
                self.guarded(
                    "probabilities", stated, *((seen, masks) if agent.uses_masks else (seen,))
                )
            )
        order = np.random.default_rng(0).permutation(batch_size(observations))
        act, again = (self.policy(np.random.default_rng(seed)) for seed in (0, 1))
        again(observations, masks)
        assert codec is not None
        actions = codec.encode_batch(act(observations, masks))
        repeated = again(take(observations, order), None if masks is None else masks[order])
        if not np.array_equal(codec.encode_batch(repeated), actions[order]):
            raise InputError(
                f"the policy of {self.spec.agent} is random or has a memory, and states no"
                " probabilities."
            )
        return np.asarray(actions[:, None] == np.arange(codec.size), float)

    def values(self, observations: Any) -> Floats:
        """A predictor's estimates for a batch or a list of the environment's observations."""
        if (estimate := getattr(self.agent, "values", None)) is None:
            raise InputError(
                f"{self.spec.agent} is no predictor: it estimates no values of states."
            )
        if isinstance(observations, list):
            observations = self._batch_of(observations)
        return np.asarray(self.guarded("values", estimate, self.agent.task.encode(observations)))

    def _batch_of(self, observations: list[Any]) -> Any:
        space, checked = self.task.observation_space, []
        check = checker(space)
        for observation in observations:
            try:
                checked.append(check(observation))
            except (KeyError, IndexError, TypeError, ValueError) as error:
                raise InputError(f"{show(observation)} is not in {show(space)}: {error}.") from None
        return stack(checked)

    def guarded(self, method: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(f"{self.spec.agent} raised {describe(error)} in {method}.") from error


def start_agent(
    kind: type[Agent], name: str, task: Task, config: Any, seed: int, new: bool
) -> Agent:
    """Construct and set up an agent. Nothing has been written yet, so any failure is a refusal."""
    try:
        with seeded_globals(child_seed(seed, "setup")):
            agent = kind(task, config, child_seed(seed, "agent"))
            agent.setup()
            if new:
                if kind.learn is Agent.learn and kind.learns:
                    log.warning(
                        "%s defines no learn(self, budget), so its policy is scored untrained.",
                        name,
                    )
                agent.begin()
                agent.state()
    except (InputError, RunError):
        raise
    except MemoryError as error:
        raise InputError(f"{name} is too large for this machine: {error}.") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot set up {name}: {describe(error)}.") from error
    return agent


def _checked_actions(actions: Any, space: Any, observations: Any) -> Any:
    if space.shape is None:
        return each(np.asarray, actions)
    actions, shape = np.asarray(actions), (batch_size(observations), *space.shape)
    if actions.shape != shape:
        raise ValueError(f"the shape is {actions.shape}, not {shape}")
    if not np.isfinite(actions).all():
        raise ValueError("it is not finite")
    return actions.astype(space.dtype) if space.dtype.kind == "f" else actions
