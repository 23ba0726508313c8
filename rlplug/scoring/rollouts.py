"""Plays the episodes of one score, and keeps a few numbers of each."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from rlplug.core.codec import Codec
from rlplug.core.spaces import AS_GOOD_AS_INFINITE, each
from rlplug.core.state import child_seed
from rlplug.core.statistics import diverges, growth_rate
from rlplug.errors import RunError
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.scoring.pace import Pace
from rlplug.scoring.prediction_error import PredictionError
from rlplug.scoring.score import Heading
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.episodes import Act, Turn, play
from rlplug.simulation.objective import NEGLIGIBLE
from rlplug.simulation.processes.workers import WorkerLost
from rlplug.simulation.task import Task

WATCHED, WATCHED_STEPS = 64, 20_000
"""The rewards of that many episodes of a group, and steps of each, are kept to see them explode."""

LONGER = 4
"""Episodes whose value has not settled get that many times the steps, at most twice."""
Regret = Callable[[Batch, Turn], Floats]
"""V*(s) − Q*(s, a) of the step that the batch has just taken."""


class _FailedBeyond(Exception):
    """A step failed while some episodes were past their truncation, and others were not."""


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
    own_limit: Floats
    """1 if the environment did that itself."""
    unplayed: Floats
    """The discount weight at which the episode had to be left; 0 if it ended."""
    closed: Floats
    """1 if the objective counts nothing of its rest."""
    failed: Floats
    """1 if it was left early: for want of steps, or after an error past the time limit."""
    played: Floats
    """Its steps, with those past the time limit."""
    ended: Floats
    late_sum: Floats
    """The rewards of the last half of the steps that an episode may get."""
    late_size: Floats
    """The sum of their absolute values."""
    rest: Floats
    """A bound on what its unplayed steps would add, if they go on as the last did."""
    illegal: Floats
    """1 if it broke a mask."""
    exploded: Floats
    """1 if its costs grew exponentially, or for long outgrew the discount."""
    diverged: Floats
    """The sign of its value, if that has no limit."""
    group: Floats

    @property
    def open(self) -> Bools:
        """Which episodes were left while their rest still had weight."""
        return self.unplayed > 10 * NEGLIGIBLE

    @property
    def whole(self) -> bool:
        return not self.open.any()

    @property
    def ran_away(self) -> bool:
        return bool(self.exploded.any() or self.diverged.any())

    @property
    def sizes(self) -> list[int]:
        """Of the groups. With the same, another policy meets the same luck."""
        return [int(size) for size in np.bincount(self.group.astype(int))]

    def up_to_limit(self) -> "Episodes":
        return replace(self, values=self.values_at_horizon, regrets=self.regrets_at_horizon)

    def unfinished(self, gamma: float) -> Heading | None:
        """Where episodes that could not be played to their end were heading.

        One that has come to rest, and earns nothing, counts as over.
        """
        going = self.open & (self.closed == 0) & ((self.late_size > 0) | (self.failed > 0))
        if not going.any():
            return None
        late = self.late_sum[going]
        if gamma < 1 or self.failed[going].any() or not ((late < 0).all() or (late > 0).all()):
            return "unknown"
        return "losing" if late[0] < 0 else "gaining"


@dataclass(frozen=True)
class Rollouts:
    task: Task
    policy: Callable[[np.random.Generator], Act]
    pace: Pace
    seed: int
    beyond: bool = True
    """Whether episodes go on past the time limit."""
    regret: Regret | None = None
    make_batch: Callable[[int, int], Batch] | None = None
    """From a size and a seed, if not the task's own."""

    def play(
        self,
        sizes: Sequence[int] | None = None,
        turn: int | None = None,
        steps: int | None = None,
        prediction: PredictionError | None = None,
    ) -> Episodes:
        """Groups of those `sizes`, or what the pace allows. Each `turn` has other episodes."""
        try:
            return self._play(sizes, turn, steps, prediction)
        except _FailedBeyond:
            within = replace(self, beyond=False)._play(sizes, turn, steps, prediction)
            return replace(within, failed=within.cut, closed=0 * within.cut)

    def _play(
        self,
        sizes: Sequence[int] | None,
        turn: int | None,
        steps: int | None,
        prediction: PredictionError | None,
    ) -> Episodes:
        seed = self.seed if turn is None else child_seed(self.seed, "doubt", turn)
        rng, groups = np.random.default_rng(child_seed(seed, "policy")), list[Floats]()
        steps = steps or (
            self.pace.steps if self.beyond else min(self.pace.steps, self.task.horizon)
        )
        make, waiting = self.make_batch or self.task.scoring_batch, list(sizes or ())
        count = taken = 0
        while size := waiting.pop(0) if waiting else 0 if sizes else self._next(count, taken):
            with closing(make(size, child_seed(seed, "envs", len(groups)))) as batch:
                group = _Group(self, batch, steps, prediction)
                with np.errstate(over="ignore", invalid="ignore"):
                    group.play(self.policy(rng))
            group.episodes.group[:] = len(groups)
            groups.append(group.columns)
            count, taken = count + size, taken + int(group.episodes.played.sum())
        return Episodes(*np.concatenate(groups, axis=1))

    def more(self, turn: int, count: int) -> Episodes | None:
        """Further episodes, unless the simulator is too slow for them."""
        return None if self.pace.tight else self.play(self.split(count), turn)

    def split(self, count: int) -> list[int]:
        copies = self.pace.copies
        return [min(copies, count - first) for first in range(0, count, copies)]

    def _next(self, count: int, taken: int) -> int:
        pace = self.pace
        fitting = int(pace.budget * count / taken) if count >= pace.least else pace.least
        return max(min(min(fitting, pace.most) - count, pace.copies), 0)


class _Group:
    def __init__(
        self, rollouts: Rollouts, batch: Batch, steps: int, prediction: PredictionError | None
    ) -> None:
        self._rollouts, self._batch, self._steps = rollouts, batch, steps
        self._objective, self._prediction = rollouts.task.objective, prediction
        self.columns = np.zeros((len(fields(Episodes)), batch.size))
        self.episodes = Episodes(*self.columns)
        self._codec, self._weight = Codec.of(rollouts.task.action_space), 1.0
        self._quarters, self._tolerance = np.zeros((4, batch.size)), 0.0
        self._rewards = np.zeros((min(steps, WATCHED_STEPS), min(batch.size, WATCHED)))

    def play(self, act: Act) -> None:
        played, batch, objective = self.episodes, self._batch, self._objective
        going: Ints = np.arange(batch.size)
        last = None
        if self._prediction:
            self._prediction.begin(batch.size)
        most = self._steps if self._rollouts.pace.tight else LONGER**2 * self._steps
        try:
            for last in play(batch, act, most, objective if self._rollouts.beyond else None):
                self._note(last)
                going = last.rows[~last.over]
                if last.number + 1 == self._steps and not self._goes_on(going, most):
                    break
        except RunError as error:
            overflowed = last is not None and self._overflowed(last)
            # An environment need not work past its time limit. Its value is then unknown.
            if isinstance(error, WorkerLost) or not (overflowed or played.cut[going].any()):
                raise
            if not (overflowed or played.cut[going].all()):
                raise _FailedBeyond from error
            played.failed[going], played.exploded[going] = 1, overflowed
            if last and overflowed:
                played.diverged[last.rows] = -1.0 * (last.rewards < -AS_GOOD_AS_INFINITE)
                for row in going[going < WATCHED].tolist():
                    played.diverged[row] = played.diverged[row] or -self._explodes(row)
        else:
            self._leave(going)
        played.cut[going] = 1
        for row in np.flatnonzero(played.ended[:WATCHED] == 0).tolist():
            played.exploded[row] = played.exploded[row] or self._explodes(row)
        if self._prediction:
            with suppress(RunError):  # As above.
                self._prediction.complete(np.flatnonzero(played.unplayed), batch.observations)

    def _note(self, turn: Turn) -> None:
        played, rows, rewards, number = self.episodes, turn.rows, turn.rewards, turn.number
        weight, counted = self._weight, played.cut[rows] == 0
        if regret := self._rollouts.regret:
            played.regrets[rows] += weight * regret(self._batch, turn)
        if turn.masks is not None and self._codec:
            played.illegal[rows[~turn.masks[rows, self._codec.encode_batch(turn.actions)]]] = 1
        played.values[rows] += weight * rewards
        if len(early := rows[counted]):
            if self._prediction:
                self._prediction.visit(early, turn.observations, first=not number)
            played.returns[early] += rewards[counted]
            played.values_at_horizon[early] = played.values[early]
            played.regrets_at_horizon[early] = played.regrets[early]
            played.lengths[early], played.cut[early] = number + 1, turn.truncated[counted]
            played.own_limit[early] = self._batch.gave_up[early] & turn.truncated[counted]
        if self._prediction:
            self._prediction.pay(rows, rewards)
        if 2 * number + 1 >= self._steps:
            played.late_sum[rows] += rewards
            played.late_size[rows] += np.abs(rewards)
        if number < len(self._rewards):
            watched = rows[: np.searchsorted(rows, WATCHED)]
            self._rewards[number, watched] = rewards[: len(watched)]
        self._quarters[4 * number // self._steps, rows] += weight * np.abs(rewards)
        self._weight = weight * self._objective.gamma
        played.played[rows], played.unplayed[rows] = number + 1, self._weight
        if np.count_nonzero(turn.over):
            played.ended[rows], played.closed[rows] = turn.terminated, turn.over & ~turn.terminated
            played.unplayed[rows[turn.terminated]] = 0

    def _leave(self, going: Ints) -> None:
        played = self.episodes
        if self._steps == self._objective.horizon:
            played.closed[going] = 1
        elif self._weight > 10 * NEGLIGIBLE:
            played.failed[going] = self._steps < self._objective.steps
        else:
            played.rest[going] = self._quarters[3, going]
            played.diverged[going] = (diverges(self._quarters) * np.sign(played.late_sum))[going]
            if self._unsettled(going) and not played.diverged.any():
                played.failed[going] = played.unplayed[going] = 1

    def _goes_on(self, going: Ints, most: int) -> bool:
        """Growing rewards outlast the discount's usual reach, though their sum may have a limit."""
        if self._steps == self._objective.horizon or self._weight > 10 * NEGLIGIBLE:
            return False
        played, growing = self.episodes, diverges(self._quarters)[going]
        played.exploded[going] += growing & (played.late_sum[going] < 0)
        again, self._tolerance = bool(self._tolerance), self._tolerance or 20 * self._weight
        if self._steps == most or (again and growing.any()):
            return False
        if goes_on := bool(growing.any()) or self._unsettled(going):
            self._steps, self._quarters[0] = LONGER * self._steps, self._quarters.sum(axis=0)
            self._quarters[1:] = 0
        return goes_on

    def _unsettled(self, going: Ints) -> bool:
        """Whether the last quarter still counts, and so does the rest if it falls alike."""
        *_, third, last = self._quarters[:, going].sum(axis=1)
        slight = self._tolerance * self._quarters.sum()
        return bool(0 < slight < last and last * last > slight * (third - last))

    def _explodes(self, row: int) -> bool:
        rewards = self._rewards[: int(self.episodes.played[row]), row]
        return bool(len(rewards) and rewards[-1] < rewards[0] and growth_rate(rewards))

    def _overflowed(self, last: Turn) -> bool:
        """Whether the step after this one failed because numbers had grown beyond all bounds."""
        parts: list[Any] = []
        each(parts.append, last.observations)
        huge = any(p.dtype.kind == "f" and np.abs(p).max() > AS_GOOD_AS_INFINITE**2 for p in parts)
        return huge or any(map(self._explodes, last.rows[last.rows < WATCHED]))
