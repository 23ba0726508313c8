"""Plays evaluation episodes."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlplug.core.batch import Batch
from rlplug.core.spaces import take
from rlplug.core.task import Task
from rlplug.errors import RunError
from rlplug.mdp.arrays import Floats, Ints
from rlplug.runs.prediction_error import PredictionError
from rlplug.runs.run import Act

NEGLIGIBLE = 1e-4
"""A discount weight below which the rest of an episode is left out of its value."""

Regret = Callable[[Batch, Ints, Any, Any], Floats]
"""From the batch, its live rows, their observations and their actions to V*(s) − Q*(s, a)."""


@dataclass
class Episodes:
    """A number for each episode. Values and regrets go on past the time limit."""

    returns: Floats
    values_at_horizon: Floats
    values: Floats
    regrets: Floats
    lengths: Floats
    cut: Floats
    """1 if the episode was truncated."""
    unplayed: Floats
    """The discount weight at which the episode had to be left; 0 if it ended."""

    @property
    def whole(self) -> bool:
        return bool(self.unplayed.max() <= 10 * NEGLIGIBLE)


def sample(
    task: Task,
    make_batch: Callable[[int], Batch],
    make_policy: Callable[[], Act],
    count: int,
    *,
    beyond: bool,
    regret: Regret | None = None,
    prediction: PredictionError | None = None,
) -> Episodes:
    """Play `count` episodes, in groups from `make_batch(group number)`.

    With `beyond`, an episode that the time limit cuts is played on until the rest is negligible,
    because values are those of an infinite horizon.
    """
    steps = _steps_that_matter(task) if beyond else task.horizon
    groups: list[Floats] = []
    played = 0
    while played < count:
        batch = make_batch(len(groups))
        try:
            live = np.arange(min(batch.size, count - played))
            groups.append(_play(task, batch, make_policy(), live, steps, regret, prediction))
        finally:
            batch.close()
        played += len(live)
    return Episodes(*np.concatenate(groups, axis=1))


def _steps_that_matter(task: Task) -> int:
    if task.gamma == 1:
        return 10 * task.horizon
    needed = math.ceil(math.log(NEGLIGIBLE) / math.log(task.gamma)) if task.gamma else 1
    return max(task.horizon, min(needed, 10 * max(task.horizon, 1000)))


def _play(
    task: Task,
    batch: Batch,
    act: Act,
    live: Ints,
    steps: int,
    regret: Regret | None,
    prediction: PredictionError | None,
) -> Floats:
    columns = np.zeros((7, len(live)))
    returns, values_at_horizon, values, regrets, lengths, cut, unplayed = columns
    weight = 1.0
    if prediction:
        prediction.begin(len(live))
    for step in range(steps):
        try:
            observations = batch.observations
            actions = take(act(observations, batch.masks), live)
            if regret:
                regrets[live] += weight * regret(batch, live, take(observations, live), actions)
            rewards, terminated, truncated = batch.step(actions, live)
        except RunError:
            # An environment need not work past its time limit. Its value is then unknown.
            if step < task.horizon:
                raise
            break
        if prediction:
            if step < task.horizon:
                prediction.visit(live, observations, first=not step)
            prediction.pay(live, rewards)
        values[live] += weight * rewards
        if step < task.horizon:
            returns[live] += rewards
            values_at_horizon[live] += weight * rewards
            lengths[live], cut[live] = step + 1, truncated
        weight *= task.gamma
        unplayed[live] = weight * ~terminated
        if not len(live := live[~(terminated | batch.gave_up[live])]):
            break
    if prediction:
        with suppress(RunError):  # As above.
            prediction.complete(np.flatnonzero(unplayed), batch.observations)
    return columns


def mean_and_error(samples: Floats) -> tuple[float, float | None]:
    error = float(samples.std(ddof=1) / math.sqrt(len(samples))) if len(samples) > 1 else None
    return float(samples.mean()), error
