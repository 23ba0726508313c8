"""Plays a run's policy in one instance of its environment, step by step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.spaces import each, stack, take
from rlplug.mdp.arrays import Bools
from rlplug.runs.run import Run
from rlplug.simulation.envs.single_env import SingleEnv


class Step(NamedTuple):
    observation: Any
    action: Any
    next_observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Any
    mask: Bools | None


def steps_of(run: Run, env: SingleEnv, rng: np.random.Generator) -> Iterator[Step]:
    """Up to the end of the episode to which `env` was just reset."""
    act = run.policy(rng)
    while env.running:
        seen, mask = env.observation, env.action_masks()
        action = take(act(stack([seen]), None if mask is None else mask[None]), 0)
        # An environment may write into the action that it gets.
        sent = each(
            lambda part: part.item() if isinstance(part, np.integer) else part.copy(), action
        )
        yield Step(seen, action, *env.step(sent), mask)
