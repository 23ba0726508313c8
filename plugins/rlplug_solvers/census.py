"""Lists the states of a finite problem, and samples the outcomes of its actions."""

import numpy as np

import rlplug
from rlplug import Bools, Floats, Ints
from rlplug_solvers.noise import Scenarios
from rlplug_solvers.problem import Problem
from rlplug_solvers.signals import Unsuited
from rlplug_solvers.strata import PILOT, strata
from rlplug_solvers.table import Index

MAX_STATES, MAX_NUMBERS, CALLS_AT_ONCE = 200_000, 20_000_000, 50_000
OPEN_STATES = 5000
"""A list that is still growing at this size is cut where the discount leaves nothing."""
PARTS = 4
"""Noisy outcomes are sampled in that many independent parts."""


class Census:
    """The last column of a state is its step if the problem is timed, and otherwise 0."""

    def __init__(self, problem: Problem, most_pairs: int, rng: np.random.Generator) -> None:
        self._problem, self._sim, self._most_pairs = problem, problem.sim, most_pairs
        self.n_actions, self.parts = self._sim.actions.count, PARTS if problem.noisy else 1
        walked = np.column_stack(
            [problem.walks.states[:, problem.columns], problem.walks.times * problem.timed]
        )
        self._index = Index.like(walked)
        self._states: list[Floats] = []
        self._seen: list[Floats] = []
        self._legal: list[Bools] = []
        self._outcomes: list[Floats] = []
        """Rows of pair, part, next state or −1 for an end, weight, and weight times reward."""
        self._listed, self._depth, self.cut_off = 0, 0, False
        noise = self._sim.noise
        self._streams = [noise.blocks(rng) for _ in range(PARTS * problem.noisy)]
        self._blocks = [] if noise else [[noise.independent(1, rng)]]
        self._strata = strata(problem, PARTS, rng) if noise else None
        self._taken = np.zeros(0, int)
        """The number of blocks that each pair has had."""
        self._told: list[Ints] = [np.zeros(0, int)]
        """The pairs whose outcomes the strata tell."""
        starts = problem.starts
        self.starts = self.admit(
            problem.start_states, np.zeros(len(starts.seen), int), starts.seen, starts.legal
        )

    def __len__(self) -> int:
        return len(self._states)

    @property
    def states(self) -> Floats:
        return np.array(self._states)

    @property
    def seen(self) -> Floats:
        return np.column_stack([np.array(self._seen), self.states[:, -1]])

    @property
    def legal(self) -> Bools:
        return np.array(self._legal)

    def admit(self, states: Floats, times: Ints, seen: Floats, legal: Bools) -> Ints:
        rows, known = np.column_stack([states, times * self._problem.timed]), len(self)
        numbers, first = self._index.add(rows), []
        if len(self._index) > known:
            first = np.unique(numbers, return_index=True)[1][known - len(self._index) :].tolist()
        self._states += list(rows[first])
        self._seen += list(seen[first])
        self._legal += (
            list(legal[first]) if legal.size else [np.ones(self.n_actions, bool)] * len(first)
        )
        too_many = len(self) > MAX_STATES or len(self) * self.n_actions > self._most_pairs
        if too_many or len(self) * seen.shape[1] > MAX_NUMBERS:
            names = ", ".join(dict.fromkeys(x.partition("[")[0] for x in self._problem.labels))
            raise Unsuited(
                f"its attributes ({names}) take more than {len(self) - len(first):,} values, too"
                " many to list in time"
            )
        return numbers

    def close(self) -> None:
        """Try each action of each new state, breadth first, until no more turn up."""
        while self._listed < len(self):
            self._sim.work.doing = f"listing its states, of which it had found {len(self):,}"
            new, self._depth = np.arange(self._listed, len(self)), self._depth + 1
            if len(self) > OPEN_STATES and self._problem.gamma**self._depth < 1e-7:
                self._listed, self.cut_off = len(self), True
                return
            rows, actions = np.nonzero(np.array(self._legal[self._listed :]))
            self._listed = len(self)
            self._sample(new[rows] * self.n_actions + actions, self._strata or self._block(0))

    def deepen(self, calls: Floats) -> None:
        """Sample each pair, by state and action, until it has had about that many `calls`."""
        self._sim.work.doing = f"sampling the outcomes in its {len(self):,} states"
        calls, told = calls.ravel().copy(), np.concatenate(self._told)
        calls[told] *= calls[told] > self.parts * PILOT
        self._taken = np.append(
            self._taken, np.full(len(calls) - len(self._taken), not self._strata)
        )
        block, size = 0, 0
        while (pairs := np.flatnonzero(calls > 1.4 * size)).size:
            self._sample(pairs[self._taken[pairs] == block], self._block(block))
            self._taken[pairs] = np.maximum(self._taken[pairs], block + 1)
            block, size = block + 1, size + self.parts * len(self._block(block)[0])
        self.close()

    def _block(self, number: int) -> list[Scenarios]:
        while len(self._blocks) <= number:
            self._blocks.append([next(stream) for stream in self._streams])
        return self._blocks[number]

    def _sample(self, pairs: Ints, block: list[Scenarios]) -> None:
        """All pairs meet the same scenarios, so that luck favours no action."""
        joined = Scenarios.joined(*block)
        for some in np.array_split(pairs, len(pairs) * len(joined) // CALLS_AT_ONCE + 1):
            if not len(some):
                continue
            states = np.array([self._states[n] for n in some // self.n_actions]).repeat(
                len(joined), axis=0
            )
            tried, chance = some.repeat(len(joined)), joined.for_each(len(some))
            targets, rewards = self._follow(states, tried % self.n_actions, chance)
            parts = np.tile(np.arange(len(joined)) * self.parts // len(joined), len(some))
            keys = (tried * PARTS + parts) * (MAX_STATES + 2) + targets + 1
            _, first, group = np.unique(keys, return_index=True, return_inverse=True)
            weights = chance.weights
            if block is self._strata:
                # The kinds are right where all parts' scenarios of a kind have one outcome.
                by_part = np.stack([targets, rewards]).reshape(2, len(some), self.parts, -1)
                told = ~np.ptp(by_part, axis=2).any(axis=(0, 2))
                self._told.append(some[told])
                weights = weights * np.where(told, 1.0, 0.1 / PILOT).repeat(len(joined))
            sums = [np.bincount(group, column) for column in (weights, weights * rewards)]
            self._outcomes.append(
                np.column_stack([tried[first], parts[first], targets[first], *sums])
            )

    def _follow(self, states: Floats, actions: Ints, chance: Scenarios) -> tuple[Ints, Floats]:
        problem, times = self._problem, states[:, -1].astype(int)
        given = actions[:, None].astype(float)
        steps = problem.step(states[:, :-1], times, given, chance, look=not problem.noisy)
        if steps.failed.any():
            raise Unsuited(f"a legal action fails with {self._sim.last_error}")
        on = np.flatnonzero(~steps.ended & ~((times + 1 == problem.steps) & problem.timed))
        targets = np.full(len(times), -1)
        rows = np.column_stack([steps.states, (times + 1) * problem.timed])
        targets[on] = self._index.find(rows[on])
        if (new := on[targets[on] < 0]).size:
            # Looking is slow, so only the steps that lead to a new state are taken again for it.
            first = new[np.unique(rows[new], axis=0, return_index=True)[1]]
            shown = (
                problem.step(states[first, :-1], times[first], given[first], chance[first], True)
                if problem.noisy
                else steps[first]
            )
            self.admit(steps.states[first], times[first] + 1, shown.seen, shown.legal)
            targets[new] = self._index.find(rows[new])
        return targets, steps.rewards

    def model(self, part: int | None = None) -> rlplug.FiniteModel:
        """From all samples, or one part of them. A state that was cut off counts as an end."""
        self._outcomes = [rows := np.concatenate(self._outcomes)]
        rows = rows if part is None else rows[rows[:, 1] == part]
        keys = rows[:, 0].astype(np.int64) * (MAX_STATES + 2) + rows[:, 2].astype(np.int64) + 1
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        pairs, targets = rows[first, 0].astype(np.intp), rows[first, 2].astype(np.intp)
        weight, earned = np.bincount(group, rows[:, 3]), np.bincount(group, rows[:, 4])
        states = pairs // self.n_actions
        return rlplug.FiniteModel.from_outcomes(
            states,
            pairs % self.n_actions,
            weight / np.bincount(pairs, weight)[pairs],
            np.where(targets < 0, states, targets),
            earned / weight,
            targets < 0,
            shape=(len(self), self.n_actions),
            start=np.bincount(self.starts, minlength=len(self)) / len(self.starts),
        )
