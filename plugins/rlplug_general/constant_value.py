"""Estimates the task's value of playing one action for ever."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import rlplug

NEGLIGIBLE = 1e-4
"""A discount weight below which the rest of an episode is left out."""


class Estimate(NamedTuple):
    value: float
    """Infinite where, at γ = 1, episodes go on gaining or losing without end."""
    at_horizon: float
    """The discounted return within the time limit. It tells equal infinities apart."""
    steps: int


def episode_steps(task: rlplug.Task) -> int:
    """How long an episode is played. The time limit is no part of the value."""
    if task.gamma == 1:
        return 10 * task.horizon
    needed = math.ceil(math.log(NEGLIGIBLE) / math.log(task.gamma)) if task.gamma else 1
    return max(task.horizon, min(needed, 10 * max(task.horizon, 1000)))


def estimate_value(
    task: rlplug.Task, actions: Callable[[int], Any], steps: int, seed: int
) -> Estimate:
    """From whole episodes of about `steps` steps in all. `actions(n)` is a batch of n actions."""
    length = episode_steps(task)
    size = int(np.clip(steps // length, 1, 4096 if task.get(rlplug.Dynamics) else 8))
    # By the step of the episode, summed over the episodes.
    rewards, ends = np.zeros(length), np.zeros(length, np.int64)
    episodes = taken = reached = 0
    batch = task.make_batch(size, seed)
    try:
        while taken < steps * 0.9:
            live = np.arange(size)
            for step in range(length):
                try:
                    paid, terminated, _ = batch.step(actions(len(live)), live)
                except rlplug.RunError:
                    if step < task.horizon:
                        raise
                    break  # An environment need not work past its time limit.
                over = terminated | batch.gave_up[live]
                rewards[step] += paid.sum()
                ends[step] += over.sum()
                taken, reached = taken + len(live), max(reached, step + 1)
                if not len(live := live[~over]):
                    break
            episodes += size
            batch.restart(np.arange(size))
    finally:
        batch.close()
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
