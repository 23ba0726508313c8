"""Plays evaluation episodes."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from time import perf_counter
from typing import Any

import numpy as np

from rlplug.core.spaces import take
from rlplug.errors import RunError
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.scoring.player import Act
from rlplug.scoring.prediction_error import PredictionError
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.processes.workers import WorkerLost
from rlplug.simulation.task import Task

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
    regrets_at_horizon: Floats
    lengths: Floats
    cut: Floats
    """1 if the episode was truncated."""
    unplayed: Floats
    """The discount weight at which the episode had to be left; 0 if it ended."""
    gave_up: Floats
    """1 if it was left because the environment itself truncated it."""
    own_limit: Floats
    """1 if the environment truncated it, whether or not it was played on."""
    failed: Floats
    """1 if it was left early: for want of time, or after an error past the time limit."""
    played: Floats
    """Its steps, with those past the time limit."""
    ended: Floats
    late_sum: Floats
    """The rewards of the last half of the steps that an episode may get."""
    late_size: Floats
    """The sum of their absolute values."""

    @property
    def open(self) -> Bools:
        """Which episodes were left while their rest still had weight."""
        return self.unplayed > 10 * NEGLIGIBLE

    @property
    def whole(self) -> bool:
        return not self.open.any()

    def with_more(self, more: "Episodes") -> "Episodes":
        return Episodes(*map(np.append, vars(self).values(), vars(more).values()))

    def up_to_limit(self) -> "Episodes":
        return replace(self, values=self.values_at_horizon, regrets=self.regrets_at_horizon)

    def unfinished(self, gamma: float) -> str | None:
        """Where episodes that could not be played to their end were heading.

        One that has come to rest, and earns nothing, counts as over.
        """
        going = self.open & (self.gave_up == 0) & ((self.late_size > 0) | (self.failed > 0))
        if not going.any():
            return None
        late = self.late_sum[going]
        if gamma < 1 or self.failed[going].any() or not ((late < 0).all() or (late > 0).all()):
            return "unknown"
        return "losing" if late[0] < 0 else "gaining"


def sample(
    task: Task,
    make_batch: Callable[[int], Batch],
    make_policy: Callable[[], Act],
    count: int,
    *,
    steps: int,
    deadline: float = math.inf,
    regret: Regret | None = None,
    prediction: PredictionError | None = None,
    outlast: float = math.inf,
) -> Episodes:
    """Play `count` episodes of at most `steps`, in groups from `make_batch(group number)`.

    After the first, a group begins only if it is likely to end before the `deadline`. From step
    `outlast` on, the environment's own truncation is a time limit like the task's.
    """
    groups: list[Floats] = []
    played, longest = 0, 0.0
    while played < count and not (groups and perf_counter() + longest > deadline):
        batch = make_batch(len(groups))
        try:
            live, started = np.arange(min(batch.size, count - played)), perf_counter()
            groups.append(
                _play(task, batch, make_policy(), live, steps, regret, prediction, outlast)
            )
        finally:
            batch.close()
        played, longest = played + len(live), max(longest, perf_counter() - started)
    return Episodes(*np.concatenate(groups, axis=1))


def steps_that_matter(task: Task, rough: bool = False) -> int:
    """Values have an infinite horizon, so episodes go on past the time limit."""
    if task.gamma == 1:
        return 10 * task.horizon
    weight = 9.9 * NEGLIGIBLE if rough else NEGLIGIBLE
    needed = math.ceil(math.log(weight) / math.log(task.gamma)) if task.gamma else 1
    return max(task.horizon, min(needed, 10 * max(task.horizon, 1000)))


def _play(
    task: Task,
    batch: Batch,
    act: Act,
    live: Ints,
    steps: int,
    regret: Regret | None,
    prediction: PredictionError | None,
    outlast: float,
) -> Floats:
    columns = np.zeros((len(fields(Episodes)), len(live)))
    played, weight = Episodes(*columns), 1.0
    limit = min(task.horizon, outlast)
    if prediction:
        prediction.begin(len(live))
    for step in range(steps):
        try:
            observations = batch.observations
            actions = take(act(observations, batch.masks), live)
            if regret:
                played.regrets[live] += weight * regret(
                    batch, live, take(observations, live), actions
                )
            rewards, terminated, truncated = batch.step(actions, live)
        except RunError as error:
            # An environment need not work past its time limit. Its value is then unknown.
            if step < limit or isinstance(error, WorkerLost):
                raise
            played.failed[live] = 1
            break
        if prediction:
            if step < limit:
                prediction.visit(live, observations, first=not step)
            prediction.pay(live, rewards)
        played.values[live] += weight * rewards
        if step < limit:
            played.own_limit[live] = batch.gave_up[live]
            played.returns[live] += rewards
            played.values_at_horizon[live] += weight * rewards
            played.regrets_at_horizon[live] = played.regrets[live]
            played.lengths[live], played.cut[live] = step + 1, truncated
        if 2 * step + 1 >= steps:
            played.late_sum[live] += rewards
            played.late_size[live] += np.abs(rewards)
        weight *= task.gamma
        played.played[live], played.ended[live] = step + 1, terminated
        gave_up = batch.gave_up[live] & (step + 1 < outlast)
        played.unplayed[live], played.gave_up[live] = weight * ~terminated, gave_up
        if not len(live := live[~(terminated | gave_up)]):
            break
    else:
        played.failed[live] = steps < steps_that_matter(task)
        played.cut[live] = 1
    if prediction:
        with suppress(RunError):  # As above.
            prediction.complete(np.flatnonzero(played.unplayed), batch.observations)
    return columns
