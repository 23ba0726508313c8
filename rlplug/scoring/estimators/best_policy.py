"""The best policy of an environment that offers an `Optimum`: the action of least regret."""

from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Optimum
from rlplug.core.codec import Codec
from rlplug.core.spaces import batch_size, is_bounded, take
from rlplug.mdp.arrays import Bools, Floats
from rlplug.simulation.episodes import Act
from rlplug.simulation.task import Task

MAX_ACTIONS = 4096
POINTS, ROUNDS = 9, 14
"""Each round tries that many points along each axis, and shrinks the search to a half."""


def least_regret(task: Task, optimum: Optimum) -> Act | None:
    """None where the actions are too many to search."""
    space, codec = task.action_space, Codec.of(task.action_space)

    def regrets(observations: Any, actions: Any, each_has: int) -> Floats:
        rows = np.repeat(np.arange(batch_size(observations)), each_has)
        found = optimum.regret(take(observations, rows), actions, task.gamma)
        return np.asarray(found, float).reshape(-1, each_has)

    def among_all(observations: Any, masks: Bools | None) -> Any:
        assert codec is not None
        every = codec.decode_batch(np.tile(np.arange(codec.size), batch_size(observations)))
        found = regrets(observations, every, codec.size)
        return codec.decode_batch(
            np.where(True if masks is None else masks, found, np.inf).argmin(axis=1)
        )

    def by_search(observations: Any, _: Bools | None) -> Any:
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        best = np.tile(low / 2 + high / 2, (batch_size(observations), 1))
        for turn, axis in product(range(ROUNDS), range(len(low))):
            tried = np.repeat(best[:, None], POINTS, axis=1)
            tried[..., axis] += np.linspace(-1, 1, POINTS) * (high - low)[axis] / 2 ** (turn + 1)
            tried = tried.clip(low, high)
            actions = tried.reshape(-1, *space.shape).astype(space.dtype)
            best = tried[
                np.arange(len(best)), regrets(observations, actions, POINTS).argmin(axis=1)
            ]
        return best.reshape(-1, *space.shape).astype(space.dtype)

    if codec:
        return among_all if codec.size <= MAX_ACTIONS else None
    return by_search if isinstance(space, spaces.Box) and is_bounded(space) else None
