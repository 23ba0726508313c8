"""How a model is stored: the pairs of state and action that were listed, and their outcomes."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Bools, Floats, Ints, Sparse, cancelled, members, offsets_of

MAX_OUTCOMES = 100_000_000


def check_size(outcomes: int) -> None:
    if outcomes > MAX_OUTCOMES:
        raise InputError(
            f"this model has {outcomes:,} outcomes, and the limit is {MAX_OUTCOMES:,}. "
            "Use fewer states, or a Gymnasium environment that is only sampled."
        )


@dataclass(frozen=True, eq=False)
class Pairs:
    """State s has the pairs `first[s]:first[s + 1]`, in the order of their actions.

    Pair i has the outcomes `offsets[i]:offsets[i + 1]`. An action that is not listed acts like the
    state's first legal one, and is illegal unless the state is `unrestricted`.
    """

    n_actions: int
    first: Ints
    action: Ints
    legal: Bools
    unrestricted: Bools
    offsets: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    terminated: Bools

    @property
    def n_states(self) -> int:
        return len(self.first) - 1

    @property
    def complete(self) -> bool:
        """Whether every pair is listed, so that (s, a) is pair s · n_actions + a."""
        return len(self.action) == self.n_states * self.n_actions

    @property
    def columns(self) -> tuple[Floats, Ints, Floats, Bools]:
        return self.probability, self.next_state, self.reward, self.terminated

    def find(self, states: Any, actions: Any) -> Any:
        """The pair whose outcomes follow each action in its state."""
        if self.complete:
            return states * self.n_actions + actions
        keys = np.int64(self.n_actions) * states + actions
        places = self._keys.searchsorted(keys)
        return np.where(self._keys[places] == keys, places, self.first_legal[states])

    def masks(self, states: Ints) -> Bools:
        """For each of `states`, which actions are legal."""
        rows, offsets = members(self.first, states)
        masks = np.zeros((len(states), self.n_actions), bool)
        masks[self.unrestricted[states]] = True
        owners = np.repeat(np.arange(len(states)), np.diff(offsets))
        masks[owners, self.action[rows]] = self.legal[rows]
        return masks

    def every_pair(self) -> Ints:
        """`find` for each state and action."""
        if (count := self.n_states * self.n_actions) > MAX_OUTCOMES:
            raise InputError(
                f"this needs a table of all {count:,} pairs of state and action, and the limit is "
                f"{MAX_OUTCOMES:,}. Let the states share the names of their actions."
            )
        pairs = np.repeat(self.first_legal, self.n_actions)
        pairs[self._keys[:-1]] = np.arange(len(self.action))
        return pairs

    def completed(self) -> "Pairs":
        """The same model with every pair listed."""
        if self.complete:
            return self
        pairs = self.every_pair()
        check_size(int(np.diff(self.offsets)[pairs].sum(dtype=np.int64)))
        rows, offsets = members(self.offsets, pairs)
        legal = self.masks(np.arange(self.n_states)).ravel()
        first, action, unrestricted = complete_listing(self.n_states, self.n_actions)
        columns: list[Any] = [column[rows] for column in self.columns]
        return Pairs(self.n_actions, first, action, legal, unrestricted, offsets, *columns)

    def sum_by_pair(self, values: Array) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64)

    @cached_property
    def first_legal(self) -> Ints:
        legal = np.flatnonzero(self.legal).astype(np.int32)
        return legal[legal.searchsorted(self.first[:-1])]

    @cached_property
    def expected_reward(self) -> Floats:
        return cancelled(self.sum_by_pair(self.probability * self.reward), self.reward_size)

    @cached_property
    def reward_size(self) -> Floats:
        """The mean of |reward|."""
        return self.sum_by_pair(self.probability * np.abs(self.reward))

    @cached_property
    def ending(self) -> Floats:
        return self.sum_by_pair(self.probability * self.terminated)

    @cached_property
    def continuation(self) -> Sparse:
        from scipy.sparse import csr_array

        weights = np.where(self.terminated, 0.0, self.probability)
        shape = (len(self.action), self.n_states)
        # Copies, since SciPy reorders its index arrays in place.
        matrix: Any = csr_array((weights, self.next_state.copy(), self.offsets.copy()), shape=shape)
        matrix.eliminate_zeros()
        return cast(Sparse, matrix)

    @cached_property
    def cumulative(self) -> Floats:
        sums = self.probability.copy()
        first, last = self.offsets[:-1], self.offsets[1:] - 1
        rows, ends = first, last
        while len(rows):
            going_on = rows < ends
            rows, ends = rows[going_on] + 1, ends[going_on]
            sums[rows] += sums[rows - 1]
        # Dividing makes each pair's last sum exactly 1, so that every draw finds an outcome.
        sums /= np.repeat(sums[last], np.diff(self.offsets))
        return sums

    def drawn(self, pairs: Any, draws: Any) -> Any:
        """The outcome that a uniform draw picks, for one pair or for an array of them."""
        low, high = self.offsets[pairs], self.offsets[pairs + 1] - 1
        if isinstance(pairs, int):
            return bisect_right(self.cumulative, draws, low, high)
        while (low < high).any():
            middle = (low + high) // 2
            below = draws < self.cumulative[middle]
            low, high = np.where(below, low, middle + 1), np.where(below, middle, high)
        return low

    @cached_property
    def _keys(self) -> Ints:
        """s · n_actions + a for each pair, and then a number past them all."""
        rows = np.arange(self.n_states, dtype=np.int64) * self.n_actions
        keys = np.repeat(rows, np.diff(self.first)) + self.action
        return np.append(keys, self.n_states * self.n_actions)


def complete_listing(n_states: int, n_actions: int) -> tuple[Ints, Ints, Bools]:
    """`first`, `action` and `unrestricted` where every pair is listed."""
    first = offsets_of(np.full(n_states, n_actions))
    return first, np.tile(np.arange(n_actions, dtype=np.int32), n_states), np.zeros(n_states, bool)


def is_listing(first: Array, action: Array, unrestricted: Array, n_actions: int) -> bool:
    """Whether the arrays, perhaps from a file, give each state some actions in rising order."""
    if first.ndim != 1 or len(first) < 2 or unrestricted.shape != (len(first) - 1,):
        return False
    if first[0] != 0 or np.diff(first).min() < 1 or action.shape != (first[-1],):
        return False
    rising = np.diff(action) > 0
    rising[first[1:-1] - 1] = True
    return bool(rising.all() and 0 <= action.min() <= action.max() < n_actions <= MAX_OUTCOMES)
