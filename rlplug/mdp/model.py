"""A finite Markov decision process, stored as one flat list of outcomes."""

import io
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from rlplug.archive import load_tree, replacing, write_tree
from rlplug.errors import InputError
from rlplug.mdp import forms
from rlplug.mdp.arrays import Array, Bools, Floats, Ints, Sparse

MAX_HORIZON = 10_000_000

Outcome = tuple[float, int, float, bool]
"""(probability, next state, reward, terminated), as in Gymnasium's `P`."""

_STORED = (
    *("offsets", "probability", "next_state", "reward", "terminated", "n_actions", "start", "mask"),
    *("observations", "state_labels", "action_labels"),
)


def check_discount(gamma: float) -> float:
    if isinstance(gamma, bool | str) or not 0 <= gamma <= 1:
        raise InputError(f"the discount gamma must be between 0 and 1, not {gamma!r}.")
    return float(gamma)


class FiniteModel:
    """For each state and action, the outcomes (probability, next state, reward, terminated).

    The outcomes of the pair (s, a) lie at `offsets[i]:offsets[i + 1]`, where i = s · n_actions + a.
    Termination belongs to the outcome: nothing is earned after it, whatever the next state pays.

    `start` is a state or a distribution. `mask[s, a]` tells whether an action is legal; an illegal
    one has outcomes too, for agents that ignore masks. `observations` is a batch with what each
    state looks like; without it, state i is the i-th element of the observation space.
    """

    MAX_OUTCOMES = forms.MAX_OUTCOMES

    def __init__(
        self,
        offsets: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        *,
        n_actions: int,
        start: ArrayLike = 0,
        mask: ArrayLike | None = None,
        observations: Any = None,
        state_labels: Sequence[str] | None = None,
        action_labels: Sequence[str] | None = None,
    ) -> None:
        self.check_size(np.size(probability))
        self.offsets = np.ascontiguousarray(offsets, dtype=np.int32)
        self.probability = np.ascontiguousarray(probability, dtype=np.float64)
        self.next_state = np.ascontiguousarray(next_state, dtype=np.int32)
        self.reward = np.ascontiguousarray(reward, dtype=np.float64)
        self.terminated = np.ascontiguousarray(terminated, dtype=np.bool_)
        self.n_actions = int(n_actions)
        self.n_states = (len(self.offsets) - 1) // self.n_actions
        self.shape = (self.n_states, self.n_actions)
        self.mask = np.ones(self.shape, bool) if mask is None else np.array(mask, bool, order="C")
        self.observations = observations
        self.state_labels = _labels(state_labels)
        self.action_labels = _labels(action_labels)
        self.start = self._start_distribution(np.asarray(start))
        self._check_shapes()
        self._check_outcomes()

    @classmethod
    def check_size(cls, outcomes: int) -> None:
        """Refuse a model that is too large; call it before allocating one."""
        forms.check_size(outcomes)

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        *,
        shape: tuple[int, int],
        **details: Any,
    ) -> Self:
        """From columns with a row per outcome, in any order. `shape` is (states, actions).

        An action with no rows in a state is masked there, and acts like the state's first legal
        action, so it is never better than the best one. A state with no rows is terminal.
        """
        columns = (state, action, probability, next_state, reward, terminated)
        arranged, listed = forms.arrange([np.asarray(column) for column in columns], shape)
        if (mask := details.pop("mask", None)) is not None:
            if np.shape(mask) != shape:
                raise InputError(f"mask must have the shape {shape}, not {np.shape(mask)}.")
            listed &= np.asarray(mask, bool)
        return cls(*arranged, n_actions=shape[1], mask=listed, **details)

    @classmethod
    def from_table(cls, table: Any, **details: Any) -> Self:
        """From `table[s][a] = [(probability, next state, reward, terminated), ...]`."""
        columns, shape = forms.rows_of_table(table)
        return cls.from_outcomes(*columns, shape=shape, **details)

    @classmethod
    def from_arrays(
        cls, transitions: Any, rewards: Any, *, terminal: ArrayLike = (), **details: Any
    ) -> Self:
        """From dense or sparse arrays.

        `transitions` is P[s, a, s'], or a sparse matrix with the row s · n_actions + a, or a list
        of sparse matrices P[s, s'], one for each action. `rewards` is R[s], R[s, a], or laid out
        as `transitions`. Entering a `terminal` state ends the episode. An action is masked where
        its probabilities are all 0, or its reward is −∞.
        """
        columns, shape = forms.rows_of_arrays(transitions, rewards, terminal)
        return cls.from_outcomes(*columns, shape=shape, **details)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        stored = load_tree(Path(path))
        if not isinstance(stored, dict) or stored.keys() != set(_STORED):
            raise InputError(f"{path} is not a model that FiniteModel.save wrote.")
        return cls(**stored)

    def save(self, path: str | Path) -> None:
        """Write an npz file that the commands take as an environment."""
        with replacing(Path(path)) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        stored = {name: getattr(self, name) for name in _STORED}
        for name in ("state_labels", "action_labels"):
            stored[name] = stored[name] and [str(label) for label in stored[name]]
        write_tree(buffer := io.BytesIO(), stored)
        return buffer.getvalue()

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        pair = state * self.n_actions + action
        rows = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = (self.probability, self.next_state, self.reward, self.terminated)
        return list(zip(*(column[rows].tolist() for column in columns), strict=True))

    def state_label(self, state: int) -> str:
        return str(state if self.state_labels is None else self.state_labels[state])

    def action_label(self, action: int) -> str:
        return str(action if self.action_labels is None else self.action_labels[action])

    def action_values(self, values: Floats, gamma: float) -> Floats:
        """r + γ P v for each state and action, legal or not."""
        return np.asarray(
            self.expected_reward + gamma * (self.continuation @ values).reshape(self.shape)
        )

    @cached_property
    def expected_reward(self) -> Floats:
        return self._sum_by_pair(self.probability * self.reward)

    @cached_property
    def ending(self) -> Floats:
        """The chance that each pair ends the episode."""
        return self._sum_by_pair(self.probability * self.terminated)

    @cached_property
    def terminal(self) -> Bools:
        """The states in which the episode is over: whatever is done, it ends there, for nothing."""
        firsts = self.offsets[:: self.n_actions]
        own = self.next_state == np.repeat(
            np.arange(self.n_states, dtype=np.int32), np.diff(firsts)
        )
        over = np.logical_and.reduceat(own & self.terminated & (self.reward == 0), firsts[:-1])
        return np.asarray(over & (self.start == 0))

    @cached_property
    def continuation(self) -> Sparse:
        """The chance of going on in each state (column), after each pair (row)."""
        from scipy.sparse import csr_array

        weights = np.where(self.terminated, 0.0, self.probability)
        shape = (self.n_states * self.n_actions, self.n_states)
        # Copies, since SciPy reorders its index arrays in place.
        matrix: Any = csr_array((weights, self.next_state.copy(), self.offsets.copy()), shape=shape)
        matrix.eliminate_zeros()
        return cast(Sparse, matrix)

    @cached_property
    def cumulative(self) -> Floats:
        """Running sums of probability within each pair: outcome i is drawn if u < cumulative[i]."""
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

    @cached_property
    def starts(self) -> tuple[Ints, Floats]:
        """The possible start states, and the running sum of their probabilities."""
        states = np.flatnonzero(self.start).astype(np.int32)
        sums = np.cumsum(self.start[states])
        return states, sums / sums[-1]

    @cached_property
    def steps_from_start(self) -> Floats:
        """The fewest steps to each state; infinite if no episode goes on from there."""
        from rlplug.mdp.graph import mix, steps_from

        return steps_from(mix(self.continuation, self.mask), self.start > 0)

    @property
    def depth(self) -> int:
        steps = self.steps_from_start
        return int(steps[np.isfinite(steps)].max())

    def _sum_by_pair(self, values: Array) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.float64).reshape(self.shape)

    def _start_distribution(self, start: Array) -> Floats:
        if start.ndim == 0 and start.dtype.kind in "iu" and 0 <= start < self.n_states:
            return np.asarray((np.arange(self.n_states) == start).astype(np.float64))
        if start.shape == (self.n_states,) and start.min() >= 0 and abs(start.sum() - 1) < 1e-6:
            return np.asarray(start / start.sum(dtype=np.float64), np.float64)
        raise InputError(
            f"start must be a state from 0 to {self.n_states - 1}, "
            f"or {self.n_states} probabilities that sum to 1."
        )

    def _check_shapes(self) -> None:
        columns = (self.probability, self.next_state, self.reward, self.terminated)
        if (
            len(self.offsets) != self.n_states * self.n_actions + 1
            or self.offsets[0] != 0
            or np.any(np.diff(self.offsets) < 1)
            or any(column.shape != (self.offsets[-1],) for column in columns)
        ):
            raise InputError("offsets must give every state and action at least one outcome.")
        if self.mask.shape != self.shape:
            raise InputError(f"mask must have the shape {self.shape}, not {self.mask.shape}.")
        if len(stuck := np.flatnonzero(~self.mask.any(axis=1))):
            raise InputError(f"the mask leaves state {self.state_label(stuck[0])} no legal action.")
        for labels, count in zip((self.state_labels, self.action_labels), self.shape, strict=True):
            if labels is not None and len(labels) != count:
                raise InputError(f"there are {len(labels)} labels where {count} are needed.")
            if isinstance(labels, list) and len(set(labels)) < count:
                twice = Counter(labels).most_common(1)[0][0]
                raise InputError(f"the label {twice!r} is used twice. Labels must differ.")

    def _check_outcomes(self) -> None:
        faults = {
            "a probability that is negative or not a number": ~(self.probability >= 0),
            "a reward that is not finite": ~np.isfinite(self.reward),
            f"a next state outside 0 to {self.n_states - 1}": (self.next_state < 0)
            | (self.next_state >= self.n_states),
        }
        for fault, rows in faults.items():
            if rows.any():
                pair = np.searchsorted(self.offsets, rows.argmax(), side="right") - 1
                raise InputError(f"{self._name(np.array([pair]))} has {fault}.")
        totals = self._sum_by_pair(self.probability).ravel()
        error = np.abs(totals - 1)
        if len(wrong := np.flatnonzero(error > 1e-6)):
            # A masked action may be a copy of the legal one that is at fault.
            wrong = wrong[np.argsort(~self.mask.ravel()[wrong], kind="stable")]
            raise InputError(
                f"the probabilities of {self._name(wrong)} sum to {totals[wrong[0]]:.7g}, not 1."
            )
        if error.max() > 1e-14:
            self.probability = self.probability / np.repeat(totals, np.diff(self.offsets))

    def _name(self, pairs: Ints) -> str:
        state, action = divmod(int(pairs[0]), self.n_actions)
        return f"state {self.state_label(state)}, action {self.action_label(action)}"


def _labels(labels: Any) -> Sequence[str] | None:
    """Any other sequence is kept as it is, so that it may compute its labels on demand."""
    return (
        [str(label) for label in labels]
        if isinstance(labels, list | tuple | np.ndarray)
        else labels
    )
