"""A finite Markov decision process, stored as one flat list of outcomes."""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rlplug.archive import load_tree, replacing, write_tree
from rlplug.errors import InputError
from rlplug.mdp import forms, validation
from rlplug.mdp.arrays import Bools, Floats, Ints, Sparse
from rlplug.mdp.pairs import MAX_OUTCOMES, Pairs, check_size, complete_listing

MAX_HORIZON = 10_000_000

Outcome = tuple[float, int, float, bool]
"""(probability, next state, reward, terminated), as in Gymnasium's `P`."""

_COLUMNS = ("offsets", "probability", "next_state", "reward", "terminated")
_DETAILS = ("n_actions", "start", "observations", "state_labels", "action_labels")
_SMALL_MASK = 1_000_000
"""Up to this many pairs, rows are read from the whole mask, which is quicker."""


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

    Only the `pairs` that were listed are stored, and arrays with an entry for every pair are made
    when first read. With a `listing`, as `from_outcomes` gives, `offsets` and `mask` are by listed
    pair.
    """

    MAX_OUTCOMES = MAX_OUTCOMES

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
        listing: Sequence[Any] | None = None,
    ) -> None:
        self.check_size(np.size(probability))
        self.n_actions = int(n_actions)
        offsets = np.ascontiguousarray(offsets, dtype=np.int32)
        if listing is None:
            listing = complete_listing((len(offsets) - 1) // self.n_actions, self.n_actions)
            by_pair: tuple[int, ...] = (len(listing[2]), self.n_actions)
        else:
            by_pair = (len(offsets) - 1,)
        if mask is not None and np.shape(mask) != by_pair:
            raise InputError(f"mask must have the shape {by_pair}, not {np.shape(mask)}.")
        self.pairs = Pairs(
            self.n_actions,
            first=np.asarray(listing[0], np.int32),
            action=np.asarray(listing[1], np.int32),
            legal=(np.ones(by_pair, bool) if mask is None else np.array(mask, bool)).ravel(),
            unrestricted=np.asarray(listing[2], bool),
            offsets=offsets,
            probability=np.ascontiguousarray(probability, dtype=np.float64),
            next_state=np.ascontiguousarray(next_state, dtype=np.int32),
            reward=np.ascontiguousarray(reward, dtype=np.float64),
            terminated=np.ascontiguousarray(terminated, dtype=np.bool_),
        )
        self.n_states = self.pairs.n_states
        self.shape = (self.n_states, self.n_actions)
        self.observations = observations
        self.state_labels = validation.labels(state_labels, self.n_states)
        self.action_labels = validation.labels(action_labels, self.n_actions)
        validation.check_layout(self.pairs, self.state_label)
        self.start = validation.start_distribution(np.asarray(start), self.n_states)
        probability = validation.probabilities(self.pairs, self.state_label, self.action_label)
        self.pairs = replace(self.pairs, probability=probability)

    @classmethod
    def check_size(cls, outcomes: int) -> None:
        """Refuse a model that is too large; call it before allocating one."""
        check_size(outcomes)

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
        rows, mask = [np.asarray(column) for column in columns], details.pop("mask", None)
        arranged, listing, legal = forms.arrange(rows, (shape[0], shape[1]), mask)
        return cls(*arranged, n_actions=shape[1], mask=legal, listing=listing, **details)

    @classmethod
    def from_table(cls, table: Any, **details: Any) -> Self:
        """From `table[s][a] = [(probability, next state, reward, terminated), ...]`."""
        columns, shape = forms.rows_of_table(table, details.get("state_labels"))
        return cls.from_outcomes(*columns, shape=shape, **details)

    @classmethod
    def from_arrays(
        cls, transitions: Any, rewards: Any, *, terminal: ArrayLike = (), **details: Any
    ) -> Self:
        """From dense or sparse arrays.

        `transitions` is P[s, a, s'], or a sparse matrix with the row s · n_actions + a, or a list
        of dense or sparse matrices P[s, s'], one for each action. `rewards` is R[s], R[s, a], or
        has one of those forms. Entering a `terminal` state ends the episode. An action is masked
        where its probabilities are all 0, or it may pay −∞. Only a terminal state may have none.
        """
        labels = details.get("state_labels")
        columns, shape = forms.rows_of_arrays(transitions, rewards, terminal, labels)
        return cls.from_outcomes(*columns, shape=shape, **details)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        stored = load_tree(Path(path))
        if not isinstance(stored, dict) or stored.keys() - {"listing"} != {
            *_COLUMNS,
            *_DETAILS,
            "mask",
        }:
            raise InputError(f"{path} is not a model that FiniteModel.save wrote.")
        return cls(**stored)

    def save(self, path: str | Path) -> None:
        """Write an npz file that the commands take as an environment."""
        with replacing(Path(path)) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        pairs = self.pairs
        stored = {name: getattr(pairs, name) for name in _COLUMNS}
        stored |= {name: getattr(self, name) for name in _DETAILS[:2]}
        stored["mask"] = self.mask if pairs.complete else pairs.legal
        stored |= {name: getattr(self, name) for name in _DETAILS[2:]}
        if not pairs.complete:
            stored["listing"] = [pairs.first, pairs.action, pairs.unrestricted]
        for name in ("state_labels", "action_labels"):
            stored[name] = stored[name] and [str(label) for label in stored[name]]
        write_tree(buffer := io.BytesIO(), stored)
        return buffer.getvalue()

    def outcomes(self, state: int, action: int) -> list[Outcome]:
        pair = self.pairs.find(state, action)
        rows = slice(self.pairs.offsets[pair], self.pairs.offsets[pair + 1])
        return list(zip(*(column[rows].tolist() for column in self.pairs.columns), strict=True))

    def masks(self, states: Any) -> Bools:
        """`mask[states]`, at a cost that follows the states asked for."""
        if self.pairs.complete or self.n_states * self.n_actions <= _SMALL_MASK:
            return np.asarray(self.mask.take(states, axis=0))
        return self.pairs.masks(np.ravel(states)).reshape(*np.shape(states), self.n_actions)

    def state_label(self, state: int) -> str:
        return str(state if self.state_labels is None else self.state_labels[state])

    def action_label(self, action: int) -> str:
        return str(action if self.action_labels is None else self.action_labels[action])

    def action_values(self, values: Floats, gamma: float) -> Floats:
        """r + γ P v for each state and action, legal or not."""
        return self._table(self.pairs.expected_reward + gamma * (self.pairs.continuation @ values))

    @cached_property
    def offsets(self) -> Ints:
        return self._completed.offsets

    @cached_property
    def probability(self) -> Floats:
        return self._completed.probability

    @cached_property
    def next_state(self) -> Ints:
        return self._completed.next_state

    @cached_property
    def reward(self) -> Floats:
        return self._completed.reward

    @cached_property
    def terminated(self) -> Bools:
        return self._completed.terminated

    @cached_property
    def mask(self) -> Bools:
        if self.pairs.complete:
            return self.pairs.legal.reshape(self.shape)
        return self.pairs.masks(np.arange(self.n_states))

    @cached_property
    def legal_counts(self) -> Ints:
        """How many actions are legal in each state."""
        counts = np.add.reduceat(self.pairs.legal, self.pairs.first[:-1], dtype=np.int32)
        return np.where(self.pairs.unrestricted, self.n_actions, counts)

    @cached_property
    def masked(self) -> bool:
        """Whether some action is illegal somewhere."""
        return bool(self.legal_counts.min() < self.n_actions)

    @cached_property
    def expected_reward(self) -> Floats:
        return self._table(self.pairs.expected_reward)

    @cached_property
    def ending(self) -> Floats:
        """The chance that each pair ends the episode."""
        return self._table(self.pairs.ending)

    @cached_property
    def terminal(self) -> Bools:
        """The states in which the episode is over: whatever is done, it ends there, for nothing."""
        pairs, states = self.pairs, np.arange(self.n_states, dtype=np.int32)
        firsts = pairs.offsets[pairs.first]
        own = pairs.next_state == np.repeat(states, np.diff(firsts))
        over = np.logical_and.reduceat(own & pairs.terminated & (pairs.reward == 0), firsts[:-1])
        return np.asarray(over & (self.start == 0))

    @cached_property
    def continuation(self) -> Sparse:
        """The chance of going on in each state (column), after each pair (row)."""
        return self._completed.continuation

    @cached_property
    def cumulative(self) -> Floats:
        """Running sums of probability within each pair: outcome i is drawn if u < cumulative[i]."""
        return self._completed.cumulative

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

        pairs = self.pairs
        return steps_from(mix(pairs.continuation, pairs.first, pairs.legal), self.start > 0)

    @property
    def depth(self) -> int:
        steps = self.steps_from_start
        return int(steps[np.isfinite(steps)].max())

    @cached_property
    def _completed(self) -> Pairs:
        return self.pairs.completed()

    def _table(self, by_pair: Floats) -> Floats:
        every = by_pair if self.pairs.complete else by_pair[self.pairs.every_pair()]
        return every.reshape(self.shape)
