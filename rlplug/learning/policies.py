"""Small parts of policies that several agents need."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

from rlplug.core.codec import UNCOUNTABLE, Codec
from rlplug.core.spaces import batch_size
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.task import Task


def draw_actions(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """An action for each row of probabilities."""
    cumulative = probabilities.cumsum(axis=1)
    return np.asarray(
        (cumulative <= rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)
    )


def uniform_probabilities(task: Task, observations: Any, masks: Bools | None = None) -> Floats:
    """For each observation, an equal chance of each legal action."""
    legal = np.ones((batch_size(observations), task.n_actions)) if masks is None else masks
    return np.asarray(legal / legal.sum(axis=1, keepdims=True))


def uniform_policy(task: Task, rng: np.random.Generator) -> Callable[..., Any]:
    """Uniform over the legal actions of any space."""
    codec, by_count = Codec.of(task.action_space), {}

    def act(observations: Any, masks: Bools | None = None) -> Any:
        count = batch_size(observations)
        if codec and codec.size < UNCOUNTABLE:
            return codec.decode_batch(
                rng.integers(codec.size, size=count)
                if masks is None
                else draw_actions(masks.astype(float), rng)
            )
        if count not in by_count:
            by_count[count] = batch_space(copy.deepcopy(task.action_space), count)
            by_count[count].seed(int(rng.integers(2**31)))
        return by_count[count].sample()

    return act
