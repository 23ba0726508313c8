"""A task as a learner meets it: copies that restart by themselves, in a network's terms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.state import Fixture
from rlplug.errors import InputError
from rlplug.learning.inputs import Inputs
from rlplug.learning.outputs import Outputs
from rlplug.mdp.arrays import Array, Bools, Floats
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.task import Task

Potential = Callable[[Any], Floats]


class Round(NamedTuple):
    """One step of all copies."""

    observations: Any
    """Those to act on next: where an episode is over, the first of the next."""
    rewards: Floats
    terminated: Bools
    truncated: Bools
    reached: Any
    """The observations that the step led to, from which a truncated episode bootstraps."""


class Practice(Fixture):
    """One step for the learner is `hold` steps of the task, with the same action.

    With a `potential` Φ, each reward gains γΦ(s') − Φ(s). At the task's γ, no policy's rank
    changes. `gamma` is the discount that the learner gives to one step of the task.

    A learner that is `masked` chooses among `masks`, and nothing else is played for it.
    """

    def __init__(
        self,
        task: Task,
        size: int,
        inputs: Inputs,
        outputs: Outputs,
        gamma: float,
        hold: int = 1,
        potential: Potential | None = None,
        masked: bool = False,
    ) -> None:
        if masked and hold > 1:
            raise InputError("an action that is held may become illegal. With masks, set hold=1.")
        self.masked = masked
        self._masks: Bools | None = None
        self.notes_reached_masks = False
        self.reached_masks: Any = None
        """If noted, those that go with the last round's `reached`, unless it was terminal."""
        self.size, self.inputs, self.outputs = size, inputs, outputs
        self._task, self._gamma, self._hold, self._potential = task, gamma, hold, potential
        self._potentials: Any = None
        self.discounts_rewards, self._weights = False, np.ones(size)
        """For an algorithm that only sums an episode's rewards, and knows no discount."""
        self.rounds = self.steps = 0
        """The learner's steps of all copies at once, and the task's steps. Set them to resume."""
        self.restart_chance = 0.0
        """The chance that a step of the task cuts its episode."""
        self.repeat_chance = 0.0
        """The chance that a copy repeats its last action, whatever was chosen. It goes further."""
        self.played: Any = None
        """The last actions, as they were played."""
        self.rng = np.random.default_rng(0)
        """For both chances. Set it to a generator that is saved."""
        # Copies that ran in step would fill each rollout with one phase of the episode only.
        self._first_cut = (
            np.arange(size) // task.group * task.group * (task.horizon // hold) // size
        )

    @cached_property
    def batch(self) -> Batch:
        """Made on first use: a run that is only loaded needs none."""
        return self._task.make_batch(self.size)

    @property
    def masks(self) -> Bools:
        """The legal actions of each copy now. One that is told of none may take all."""
        if self._masks is None:
            if (stated := self.batch.masks) is None:
                stated = np.ones((self.size, self._task.n_actions), bool)
            self._masks = np.logical_or(stated, ~stated.any(axis=1, keepdims=True))
        return self._masks

    def reset(self) -> Any:
        self.batch.restart(np.arange(self.size))
        self._masks = None
        self._potentials, self._weights[:] = None, 1.0
        return self.inputs(self.batch.observations)

    def step(self, chosen: Array) -> Round:
        batch, potential = self.batch, self._potential
        if potential and self._potentials is None:
            self._potentials = potential(batch.observations)
        if self.repeat_chance and self.played is not None:
            repeats = self.rng.random(self.size) < self.repeat_chance
            if self.masked:
                repeats &= self.masks[np.arange(self.size), self.played.ravel()]
            chosen = np.where(repeats, self.played.T, chosen.T).T
        rewards, terminated, truncated = self._play(chosen)
        self.played, self._masks = chosen, None
        self.rounds += 1
        if self.rounds <= self._first_cut[-1]:
            truncated = truncated | (self._first_cut == self.rounds) & ~terminated
        if self.restart_chance:
            group = self._task.group
            cut = self.rng.random(-(-self.size // group)) < self.restart_chance * self._hold
            truncated = truncated | cut.repeat(group)[: self.size] & ~terminated
        seen = batch.observations
        if potential:
            before, self._potentials = self._potentials, potential(seen)
            ahead = self._task.gamma**self._hold * np.where(terminated, 0.0, self._potentials)
            rewards = rewards + ahead - before
        observations = reached = self.inputs(seen)
        done = terminated | truncated
        if self.discounts_rewards:
            rewards = rewards * self._weights
            self._weights = np.where(done, 1.0, self._weights * self._gamma**self._hold)
        if self.notes_reached_masks:
            self._restart(terminated)  # First, since a terminal state need not have a mask.
            self.reached_masks = self.masks
            self._restart(done & ~terminated)
        else:
            self._restart(done)
        if np.count_nonzero(done):
            observations, self._potentials = self.inputs(batch.observations), None
        return Round(observations, rewards, terminated, truncated, reached)

    def _restart(self, over: Bools) -> None:
        if np.count_nonzero(over):  # Quicker than any().
            self.batch.restart(np.flatnonzero(over))
            self._masks = None

    def _play(self, chosen: Array) -> tuple[Floats, Bools, Bools]:
        rewards, terminated, truncated = self.batch.step(self.outputs(chosen))
        rewards, terminated = np.array(rewards, float), np.array(terminated)
        self.steps += self.size
        for held in range(1, self._hold):
            if len(rows := np.flatnonzero(~(terminated | truncated))):
                gained, terminated[rows], truncated[rows] = self.batch.step(
                    self.outputs(chosen[rows]), rows
                )
                rewards[rows] += self._gamma**held * gained
                self.steps += len(rows)
        return rewards, terminated, truncated
