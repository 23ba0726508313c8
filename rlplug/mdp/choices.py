"""What can be done in each state, as the solvers see it. With one choice each, a Markov chain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from rlplug.mdp.arrays import Array, Bools, Floats, Ints, Sparse, offsets_of
from rlplug.mdp.graph import mix
from rlplug.mdp.pairs import Pairs

REST = -1
"""The action that ends the episode for nothing."""


@dataclass(frozen=True, eq=False)
class Choices:
    """State s has the rows `first[s]:first[s + 1]`. `size` is a row's mean of |reward|."""

    first: Ints
    action: Ints
    going_on: Sparse
    ending: Floats
    reward: Floats
    size: Floats

    @classmethod
    def of(cls, pairs: Pairs) -> "Choices":
        """All the listed pairs, legal or not."""
        by_pair = (pairs.continuation, pairs.ending, pairs.expected_reward, pairs.reward_size)
        return cls(pairs.first, pairs.action, *by_pair)

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @cached_property
    def state(self) -> Ints:
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first))

    def take(self, rows: Ints) -> "Choices":
        """Only `rows`, which rise. A policy is a row for each state, and this gives its chain."""
        if len(rows) == len(self.action):
            return self
        by_row = (self.going_on[rows], self.ending[rows], self.reward[rows], self.size[rows])
        return Choices(rows.searchsorted(self.first).astype(np.int32), self.action[rows], *by_row)

    def among(self, states: Bools) -> "Choices":
        """A chain on `states` alone, in which leaving them ends the episode."""
        if states.all():
            return self
        kept = self.take(rows := np.flatnonzero(states))
        ending = kept.ending + kept.going_on @ (~states).astype(np.float64)
        first = np.arange(len(rows) + 1)
        return replace(kept, first=first, going_on=kept.going_on[:, rows], ending=ending)

    def with_rest(self, states: Bools) -> "Choices":
        """`states` get one more choice, their last."""
        places, matrix = self.first[1:][states], self.going_on
        offsets = np.insert(matrix.indptr, places, matrix.indptr[places])
        return Choices(
            self.first + offsets_of(states),
            np.insert(self.action, places, REST),
            csr_array((matrix.data, matrix.indices, offsets), (len(offsets) - 1, self.n_states)),
            np.insert(self.ending, places, 1.0),
            np.insert(self.reward, places, 0.0),
            np.insert(self.size, places, 0.0),
        )

    def rescaled(self) -> tuple["Choices", float]:
        """The same in a unit of reward in which no value overflows, and that unit.

        It is a power of 2, so that nothing is rounded.
        """
        exponent = int(np.frexp(self.size.max())[1])
        if (unit := 2.0 ** (exponent - min(max(exponent, -500), 600))) == 1:
            return self, unit
        return replace(self, reward=self.reward / unit, size=self.size / unit), unit

    def best(self, scores: Array) -> Array:
        """The largest score in each state."""
        if width := self._width:
            best = scores[::width].copy()
            for column in range(1, width):
                np.maximum(best, scores[column::width], out=best)
            return best
        return np.maximum.reduceat(scores, self.first[:-1])

    def argbest(self, scores: Array) -> Ints:
        """The first row of each state with the largest score."""
        rows = np.flatnonzero(~(scores < self.best(scores)[self.state]))
        return rows[rows.searchsorted(self.first[:-1])]

    def graph(self, used: Bools | None = None) -> Sparse:
        every = np.ones(len(self.action), bool)
        return mix(self.going_on, self.first, every if used is None else used)

    def may_enter(self, states: Bools) -> Bools:
        """For each row, whether the episode may go on in one of `states`."""
        return np.asarray(self.going_on @ states.astype(np.float64) > 0)

    def chance_of_nearing(self, steps: Floats) -> Floats:
        """For each row, the chance of going on in a state with fewer `steps`."""
        return self._mean(steps[self.going_on.indices] < self._at_origins(steps))

    def chance_of_moving(self) -> Floats:
        """For each row, the chance of going on in another state."""
        return self._mean(self.going_on.indices != self._at_origins(np.arange(self.n_states)))

    def action_values(self, values: Floats, gamma: float) -> Floats:
        action_values = np.asarray(self.going_on @ (gamma * values))
        action_values += self.reward
        return action_values

    def advantages(self, values: Floats, fine: Floats, gamma: float) -> tuple[Floats, Floats]:
        """r + γ P v − v for each row, where v = `values` + `fine`, and the size of its terms.

        It is summed from the differences between states. They keep their digits where the values
        are large and alike, as they are when γ is near 1 or an end is rare.
        """
        rises = values[self.going_on.indices]
        rises -= self._at_origins(values)
        finer = fine[self.going_on.indices]
        finer -= self._at_origins(fine)
        rises += finer
        del finer
        lost = (1 - gamma + gamma * self.ending) * values[self.state]
        advantages = self.reward - lost + gamma * self._mean(rises)
        return advantages, np.abs(self.reward) + np.abs(lost) + gamma * self._mean(np.abs(rises))

    def _at_origins(self, by_state: Array) -> Array:
        return np.repeat(by_state, np.diff(self.going_on.indptr[self.first]))

    def _mean(self, by_entry: Array) -> Floats:
        matrix = self.going_on
        terms: Any = csr_array(
            (matrix.data * by_entry, matrix.indices, matrix.indptr), matrix.shape
        )
        return np.asarray(terms @ np.ones(self.n_states))

    @cached_property
    def _width(self) -> int:
        """How many choices each state has, if all have the same few; else 0."""
        counts = np.diff(self.first)
        return int(counts[0]) if counts.min() == counts.max() <= 16 else 0
