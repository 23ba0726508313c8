"""A simulator reduced to its state: what the methods work on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlplug import Bools, Floats, Ints
from rlplug_solvers.noise import Scenarios
from rlplug_solvers.simulator import Simulator, Steps
from rlplug_solvers.work import ROUND

REPLICAS = 8
"""Estimates are made that many times from independent samples, whose spread gives the error."""
MAX_STEPS = 10_000
BATCH_GAIN = 40
"""How many rows of `Dynamics` count for one step of the class."""


def steps_until(weight: float, gamma: float, limit: int) -> int:
    """When the discount has fallen to `weight`. At γ = 1, a few times the time limit."""
    if gamma == 1:
        return min(3 * limit, max(limit, MAX_STEPS))
    return min(math.ceil(math.log(weight) / math.log(gamma)), MAX_STEPS) if gamma else 1


@dataclass(frozen=True)
class Visits:
    """States in which an action was taken, with their steps' numbers and observations."""

    states: Floats
    times: Ints
    seen: Floats
    actions: Floats
    rewards: Floats
    ended: Bools

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Any) -> "Visits":
        return Visits(*(column[rows] for column in vars(self).values()))

    @staticmethod
    def joined(parts: list["Visits"]) -> "Visits":
        return Visits(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))


@dataclass(frozen=True)
class Clock:
    """The columns that only count steps, and their values at each step."""

    columns: Ints
    table: Floats
    ends_at: int | None = None
    truncates_at: int | None = None


@dataclass(frozen=True)
class Problem:
    sim: Simulator
    gamma: float
    base: Floats
    """A whole row at the start of an episode. It supplies all columns that are not state."""
    columns: Ints
    """Those that rewards and endings depend on, now or later, apart from the clock."""
    shown: Ints
    """Further ones, which reach only the observation."""
    clock: Clock
    timed: bool
    """Whether a step depends on the clock."""
    clock_is_shown: bool
    steps: int | None
    """If the best policy depends on the step, the number of steps."""
    horizon: int | None
    """If those are only the steps that count, and the problem itself goes on, that number again."""
    walks: Visits
    """Of random policies. Their states are whole rows, as are those of the `starts`."""
    starts: Steps
    """REPLICAS even samples, one after the other."""
    batched: bool = False
    """Whether the environment's `Dynamics` was seen to step these columns as the class does."""

    @property
    def noisy(self) -> bool:
        return bool(self.sim.noise)

    @cached_property
    def start_states(self) -> Floats:
        return self.starts.states[:, self.columns]

    @cached_property
    def one_start(self) -> bool:
        return not np.ptp(self.start_states, axis=0).any()

    @property
    def kept(self) -> Ints:
        """The columns that a step does not take from `base`."""
        return np.union1d(self.columns, self.clock.columns) if self.timed else self.columns

    @property
    def labels(self) -> list[str]:
        return [self.sim.layout.label(column) for column in self.columns]

    def depth(self, weight: float) -> int:
        steps = steps_until(weight, self.gamma, self.sim.inquiry.time_limit)
        return (
            steps if not self.steps else self.steps if self.gamma == 1 else min(steps, self.steps)
        )

    def counting(self, horizon: int) -> "Problem":
        return replace(self, steps=horizon, horizon=horizon)

    def whole_rows(self, states: Floats, times: Ints | int) -> Floats:
        rows = np.tile(self.base, (len(states), 1))
        rows[:, self.columns] = states
        if self.timed:
            table = self.clock.table
            rows[:, self.clock.columns] = table[np.minimum(times, len(table) - 1)]
        return rows

    def step(
        self,
        states: Floats,
        times: Ints | int,
        actions: Floats,
        chance: Scenarios,
        look: bool = False,
    ) -> Steps:
        if self.batched and not look:
            return self._step_together(self.whole_rows(states, times), actions)
        return self.sim.step(self.whole_rows(states, times), actions, chance, self.columns, look)

    def _step_together(self, rows: Floats, actions: Floats) -> Steps:
        sim, dynamics = self.sim, self.sim.inquiry.dynamics
        assert dynamics is not None
        sim.work.spend(ROUND + len(rows) * sim.step_seconds / BATCH_GAIN)
        span = sim.layout.spans[sim.layout.paths.index((0, "state"))]
        given = np.ascontiguousarray(rows[:, span])
        after, rewards, ended = dynamics.step(
            given, sim.actions.batch(actions), np.random.default_rng(0)
        )
        rows[:, span], nothing = after, np.zeros((len(rows), 0))
        failed = ~(np.isfinite(rewards) & np.isfinite(after).all(axis=1))
        return Steps(
            rows[:, self.columns], rewards, ended, ended & False, failed, nothing, nothing > 0
        )
