"""The one loop that plays a policy's episodes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.spaces import each, take
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.objective import Objective

Act = Callable[[Any, Bools | None], Any]
"""From observations and masks to actions, all batches."""


class Turn(NamedTuple):
    """One step of the episodes that are still going."""

    number: int
    rows: Ints
    observations: Any
    masks: Bools | None
    """These two are of all copies, and the rest of `rows` alone."""
    actions: Any
    rewards: Floats
    terminated: Bools
    truncated: Bools
    over: Bools
    """Whether the episode is left after this step."""


def play(
    batch: Batch, act: Act, steps: int, whole: Objective | None = None, count: int | None = None
) -> Iterator[Turn]:
    """An episode of at most `steps` in each copy, or in the first `count`.

    A truncation ends it, unless it is played for the `whole` value of an objective.
    """
    rows = np.arange(count or batch.size)
    for number in range(steps):
        observations, masks = batch.observations, batch.masks
        actions = take(act(observations, masks), rows)
        # An environment may write into the action that it gets.
        rewards, terminated, truncated = batch.step(each(np.array, actions), rows)
        cut = truncated if whole is None else batch.gave_up[rows] & (not whole.runs_on)
        over = terminated | cut
        yield Turn(number, rows, observations, masks, actions, rewards, terminated, truncated, over)
        if not len(rows := rows[~over]):
            return
