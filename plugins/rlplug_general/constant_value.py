"""Estimates the task's value of playing one action for ever."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

import rlplug


class Estimate(NamedTuple):
    value: float
    """Infinite where, at γ = 1, episodes go on gaining or losing without end."""
    at_horizon: float
    """The discounted return within the time limit. It tells equal infinities apart."""
    steps: int


def estimate_value(
    task: rlplug.Task, actions: Callable[[int], Any], steps: int, seed: int
) -> Estimate:
    """From whole episodes of about `steps` steps in all. `actions(n)` is a batch of n actions."""
    length = task.objective.steps
    size = int(np.clip(steps // length, 1, 4096 if task.get(rlplug.Dynamics) else 8))
    # By the step of the episode, summed over the episodes.
    rewards, ends = np.zeros(length), np.zeros(length, np.int64)
    episodes = taken = reached = 0
    chosen = actions(size)
    with closing(task.make_batch(size, seed)) as batch:
        while taken < steps * 0.9:
            played = 0
            try:
                for turn in rlplug.play(batch, lambda *_: chosen, length, task.objective):
                    rewards[turn.number] += turn.rewards.sum()
                    ends[turn.number] += turn.over.sum()
                    taken, played = taken + len(turn.rows), played + 1
            except rlplug.RunError:
                if played < task.horizon:  # An environment need not work past its time limit.
                    raise
            episodes, reached = episodes + size, max(reached, played)
            batch.restart(np.arange(size))
    discounted = rewards * task.gamma ** np.arange(length)
    late = slice(reached // 2, reached)
    rest = _rest(rewards[late], ends[late], episodes - int(ends.sum()), task.gamma, reached)
    return Estimate(
        float(discounted.sum() + rest) / episodes,
        float(discounted[: task.horizon].sum()) / episodes,
        taken,
    )


def _rest(
    rewards: rlplug.Floats, ends: rlplug.Ints, unfinished: int, gamma: float, reached: int
) -> float:
    """What unfinished episodes still collect, if they pay and end as in their later steps."""
    if not (unfinished and (paid := float(rewards.sum()))):
        return 0.0
    steps = float((unfinished + np.cumsum(ends[::-1])).sum())
    fading = 1 - gamma * (1 - float(ends.sum()) / steps)
    return unfinished * gamma**reached * paid / steps / fading if fading else paid * math.inf
