"""An agent as it is scored: in the environment's own spaces, with its faults explained."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlplug.archive import to_json
from rlplug.core.agent import Agent
from rlplug.core.codec import Codec
from rlplug.core.spaces import batch_size, checker, each, show, stack, take
from rlplug.core.state import capture, global_generators
from rlplug.errors import InputError, RunError, describe
from rlplug.mdp.arrays import Array, Bools, Floats, Ints
from rlplug.simulation.episodes import Act
from rlplug.simulation.task import Task

CHUNK = 65_536


@dataclass
class Player:
    name: str
    task: Task
    agent: Agent
    contradicted: bool = field(default=False, kw_only=True)
    """Whether episodes have shown the environment's model or `Optimum` to be false."""

    def policy(self, rng: np.random.Generator) -> Act:
        """A fresh policy of the agent, whose faults are explained."""
        agent, view = self.agent, self.agent.task
        choose = self.guarded("policy", agent.policy, rng)
        # Under other physics, an actuator may saturate sooner than it did in training.
        other_bounds = (space := self.task.action_space) != view.raw.action_space

        def act(observations: Any, masks: Bools | None = None) -> Any:
            seen = view.encode(observations)
            chosen = self.guarded(
                "policy", choose, *((seen, masks) if agent.uses_masks else (seen,))
            )
            try:
                actions = view.decode(_checked_actions(chosen, view.action_space, observations))
                return actions.clip(space.low, space.high) if other_bounds else actions
            except (KeyError, TypeError, ValueError) as error:
                raise RunError(
                    f"the policy of {self.name} gave {show(chosen)}: {error}.\n"
                    "It takes a batch of observations, and gives an action from "
                    f"{show(view.action_space)} for each."
                ) from None

        return act

    def probabilities(self, observations: Any, masks: Bools | None = None) -> Floats:
        """The chance of each discrete action, for a policy that has no memory."""
        agent = self.agent
        if stated := getattr(agent, "probabilities", None):
            seen = agent.task.encode(observations)
            return np.asarray(
                self.guarded(
                    "probabilities", stated, *((seen, masks) if agent.uses_masks else (seen,))
                )
            )
        if (actions := self.fixed_actions(observations, masks)) is None:
            raise InputError(
                f"the policy of {self.name} is random or has a memory, and states no probabilities."
            )
        return np.asarray(actions[:, None] == np.arange(self.task.n_actions), float)

    def fixed_actions(
        self,
        observations: Any,
        masks: Bools | None,
        visits: Callable[[Ints], Iterable[Ints]] | None = None,
    ) -> Ints | None:
        """The number of the action for each observation, if the policy is a mere table of them.

        It must draw no random number, and answer alike when the rows are shuffled, and along the
        batches of rows that `visits(actions)` gives: a memory may show only late in an episode.
        """
        codec, size = Codec.of(self.task.action_space), batch_size(observations)
        rng, shuffling = np.random.default_rng(0), np.random.default_rng(1)

        def generators() -> Any:
            return to_json(capture([rng, self.agent.rng, global_generators()]))

        def ask(act: Act, rows: Ints) -> Ints:
            assert codec is not None
            try:
                return codec.encode_batch(
                    act(take(observations, rows), None if masks is None else masks[rows])
                )
            except ValueError:
                raise RunError(
                    f"the policy of {self.name} gave an action outside"
                    f" {show(self.task.action_space)}."
                ) from None

        before = generators()
        actions = in_chunks(lambda rows: ask(self.policy(rng), rows), size)
        shuffled = (shuffling.permutation(size)[:CHUNK] for _ in range(3))
        for batches in (shuffled, visits(actions) if visits else ()):
            act = self.policy(rng)
            if not all(np.array_equal(ask(act, rows), actions[rows]) for rows in batches):
                return None
        return actions if generators() == before else None

    def values(self, observations: Any) -> Floats:
        """A predictor's estimates for a batch or a list of the environment's observations."""
        if (estimate := getattr(self.agent, "values", None)) is None:
            raise InputError(f"{self.name} is no predictor: it estimates no values of states.")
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
            raise RunError(f"{self.name} raised {describe(error)} in {method}.") from error


def in_chunks(function: Callable[[Ints], Any], size: int) -> Array:
    starts = range(0, size, CHUNK)
    return np.concatenate(
        [function(np.arange(start, min(start + CHUNK, size))) for start in starts]
    )


def _checked_actions(actions: Any, space: Any, observations: Any) -> Any:
    if space.shape is None:
        return each(np.asarray, actions)
    actions, shape = np.asarray(actions), (batch_size(observations), *space.shape)
    if actions.shape != shape:
        raise ValueError(f"the shape is {actions.shape}, not {shape}")
    if not np.isfinite(actions).all():
        raise ValueError("it is not finite")
    return actions.astype(space.dtype) if space.dtype.kind == "f" else actions
