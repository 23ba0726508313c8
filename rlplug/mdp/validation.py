"""Refuses a model that makes no sense, by the name of the state at fault."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Floats
from rlplug.mdp.pairs import Pairs, is_listing

Label = Callable[[int], str]


def labels(given: Any, count: int) -> Sequence[str] | None:
    """A sequence that is no list, tuple or array is kept, so that it may compute them on demand."""
    if given is not None and len(given) != count:
        raise InputError(f"there are {len(given)} labels where {count} are needed.")
    if isinstance(given, list | tuple | np.ndarray):
        given = [str(label) for label in given]
        if len(set(given)) < count:
            twice = Counter(given).most_common(1)[0][0]
            raise InputError(f"the label {twice!r} is used twice. Labels must differ.")
    checked: Sequence[str] | None = given
    return checked


def start_distribution(start: Array, n_states: int) -> Floats:
    if start.ndim == 0 and start.dtype.kind in "iu" and 0 <= start < n_states:
        return np.asarray((np.arange(n_states) == start).astype(np.float64))
    if start.shape == (n_states,) and start.min() >= 0 and abs(start.sum() - 1) < 1e-6:
        return np.asarray(start / start.sum(dtype=np.float64), np.float64)
    raise InputError(
        f"start must be a state from 0 to {n_states - 1}, "
        f"or {n_states} probabilities that sum to 1."
    )


def check_layout(pairs: Pairs, state_label: Label) -> None:
    if (
        not is_listing(pairs.first, pairs.action, pairs.unrestricted, pairs.n_actions)
        or len(pairs.offsets) != len(pairs.action) + 1
        or pairs.offsets[0] != 0
        or np.any(np.diff(pairs.offsets) < 1)
        or any(column.shape != (pairs.offsets[-1],) for column in pairs.columns)
    ):
        raise InputError("offsets must give every state and action at least one outcome.")
    if len(stuck := np.flatnonzero(~np.logical_or.reduceat(pairs.legal, pairs.first[:-1]))):
        raise InputError(f"the mask leaves state {state_label(stuck[0])} no legal action.")


def probabilities(pairs: Pairs, state_label: Label, action_label: Label) -> Floats:
    """Checks the outcomes, and gives their probabilities with each pair's sum made 1."""

    def name(pair: Any) -> str:
        state = int(pairs.first.searchsorted(pair, side="right")) - 1
        return f"state {state_label(state)}, action {action_label(pairs.action[pair])}"

    faults = {
        "a probability that is negative or not a number": ~(pairs.probability >= 0),
        "a reward that is not finite": ~np.isfinite(pairs.reward),
        f"a next state outside 0 to {pairs.n_states - 1}": (pairs.next_state < 0)
        | (pairs.next_state >= pairs.n_states),
    }
    for fault, rows in faults.items():
        if rows.any():
            pair = pairs.offsets.searchsorted(rows.argmax(), side="right") - 1
            raise InputError(f"{name(pair)} has {fault}.")
    totals = pairs.sum_by_pair(pairs.probability)
    error = np.abs(totals - 1)
    if len(wrong := np.flatnonzero(error > 1e-6)):
        # A masked action may be a copy of the legal one that is at fault.
        pair = wrong[pairs.legal[wrong].argmax()]
        raise InputError(f"the probabilities of {name(pair)} sum to {totals[pair]:.7g}, not 1.")
    if error.max() <= 1e-14:
        return pairs.probability
    return pairs.probability / np.repeat(totals, np.diff(pairs.offsets))
