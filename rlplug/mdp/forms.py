"""The forms in which people hold a model, as columns with a row per outcome."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Ints, offsets_of
from rlplug.mdp.pairs import check_size

Columns = list[Array]
"""State, action, probability, next state, reward, terminated."""
Shape = tuple[int, int]
Labels = Sequence[str] | None


def arrange(rows: Columns, shape: Shape, mask: Any) -> tuple[Columns, Columns, Array]:
    """Offsets and outcomes in a model's order, the listing of their pairs, and which are legal."""
    n_states, n_actions = shape
    check_size(max(*shape, np.size(rows[0])))
    if any(column.ndim != 1 or column.shape != rows[0].shape for column in rows):
        raise InputError("the columns of outcomes must all have the same length.")
    if mask is not None and np.shape(mask) != shape:
        raise InputError(f"mask must have the shape {shape}, not {np.shape(mask)}.")
    for name, column, count in [("state", rows[0], n_states), ("action", rows[1], n_actions)]:
        if len(column) and not (_whole(column) and 0 <= column.min() <= column.max() < count):
            raise InputError(f"every {name} must be a whole number from 0 to {count - 1}.")
    if not _whole(rows[3]):
        raise InputError(f"every next state must be a whole number from 0 to {n_states - 1}.")
    # Any number out of range stays so, where narrowing it to 32 bits might bring it back.
    rows = [*rows[:3], rows[3].clip(-1, n_states) if rows[3].itemsize > 4 else rows[3], *rows[4:]]
    over = np.bincount(rows[0].astype(np.int32, copy=False), minlength=n_states) == 0
    if over.any():
        rows = _with_endings(rows, np.flatnonzero(over), mask)
    keys, outcomes = rows[0].astype(np.int64) * n_actions + rows[1].astype(np.int32), rows[2:]
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, outcomes = keys[order], [column[order] for column in outcomes]
    offsets = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    state, action = np.divmod(keys[offsets[:-1]], n_actions)
    legal = np.ones(len(state), bool) if mask is None else np.asarray(mask, bool)[state, action]
    listing = [offsets_of(np.bincount(state)), action, over & (mask is None)]
    return [offsets, *outcomes], listing, legal


def _whole(column: Array) -> bool:
    kind = column.dtype.kind
    return kind in "biu" or (kind == "f" and bool((column == np.floor(column)).all()))


def _with_endings(rows: Columns, terminal: Ints, mask: Any) -> Columns:
    """Entering a `terminal` state ends the episode, and so does acting in one."""
    rows = [*rows[:5], rows[5].astype(bool) | np.isin(rows[3], terminal)]
    offered = np.ones((len(terminal), 1), bool) if mask is None else np.asarray(mask)[terminal] != 0
    offered[:, 0] |= ~offered.any(axis=1)
    which, action = np.nonzero(offered)
    added: Any = (terminal[which], action, 1.0, terminal[which], 0.0, True)
    return [
        np.concatenate([given, np.broadcast_to(more, which.shape)])
        for given, more in zip(rows, added, strict=True)
    ]


def rows_of_table(table: Any, labels: Labels) -> tuple[Columns, Shape]:
    def numbered(items: Any) -> Iterable[tuple[int, Any]]:
        return items.items() if isinstance(items, Mapping) else enumerate(items)

    rows = [
        (state, action, *outcome)
        for state, actions in numbered(table)
        for action, outcomes in numbered(actions)
        for outcome in outcomes
    ]
    if not rows or any(len(row) != 6 for row in rows):
        raise InputError(
            "table[s][a] must list outcomes (probability, next state, reward, terminated)."
        )
    columns = [np.array(column) for column in zip(*rows, strict=True)]
    if not all(_whole(columns[place]) for place in (0, 1, 3)):
        raise InputError("the states and actions of a table must be whole numbers from 0.")
    acting = [state for state, actions in numbered(table) if len(actions)]
    if len(emptied := np.setdiff1d(acting, columns[0])):
        raise InputError(
            f"state {_label(labels, emptied[0])} has actions, but none has an outcome. "
            "If the episode ends there, give it no actions."
        )
    n_states = max(state for state, _ in numbered(table)) + 1
    return columns, (int(n_states), int(columns[1].max()) + 1)


def rows_of_arrays(
    transitions: Any, rewards: Any, terminal: Any, labels: Labels
) -> tuple[Columns, Shape]:
    matrix = _by_pair(transitions, "transitions")
    n_states = matrix.shape[1]
    shape = (n_states, matrix.shape[0] // n_states)
    matrix = matrix.tocoo()
    pair, following, probability = matrix.row, matrix.col, matrix.data
    state, action = np.divmod(pair, shape[1])
    if _is_sparse(rewards) or _is_by_action(rewards) or len(_shape_of(rewards, "rewards")) == 3:
        by_outcome = _by_pair(rewards, "rewards")
        if by_outcome.shape != matrix.shape:
            raise InputError("rewards by outcome must have the shape of the transitions.")
        reward = by_outcome[pair, following]
    elif _is_by_action(transitions) and _holds_arrays(rewards, 1):
        # Beside a matrix for each action, these could as well be a vector for each action.
        raise InputError(
            "rewards is a list of vectors. Give one array R[s, a]: np.column_stack(rewards) if "
            "there is a vector for each action, or np.array(rewards) if one for each state."
        )
    elif np.shape(rewards) in (shape, shape[:1]):
        reward = np.broadcast_to(np.reshape(rewards, (n_states, -1)), shape)[state, action]
    else:
        raise InputError(
            f"rewards must have the shape {shape} or {shape[:1]}, not {np.shape(rewards)}."
        )
    over = np.zeros(n_states, bool)
    try:
        over[np.asarray(terminal, None if np.size(terminal) else int)] = True
    except IndexError:
        raise InputError(f"terminal must list states from 0 to {n_states - 1}.") from None
    possible = ~over[state] & (probability != 0)
    kept = possible & ~np.isin(pair, pair[possible & (reward == -np.inf)])
    if len(stuck := np.flatnonzero(~over & (np.bincount(state[kept], minlength=n_states) == 0))):
        raise InputError(
            f"state {_label(labels, stuck[0])} has no legal action: each has the reward −inf, or "
            "probabilities that are all 0. If the episode ends there, list it in `terminal`. "
            "If it must be avoided, do so too, and give −inf to the actions that lead there."
        )
    columns = [state, action, probability, following, reward, over[following]]
    return columns if kept.all() else [column[kept] for column in columns], shape


def _label(labels: Labels, state: int) -> str:
    return str(state if labels is None or not 0 <= state < len(labels) else labels[state])


def _is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsr")


def _holds_arrays(array: Any, dimensions: int) -> bool:
    return isinstance(array, list | tuple) and any(
        getattr(part, "ndim", None) == dimensions for part in array
    )


def _is_by_action(array: Any) -> bool:
    """A list of matrices. Plain nested lists are not one: they spell out an array."""
    if isinstance(array, np.ndarray) and array.dtype == object and array.ndim == 1:
        array = list(array)
    return _holds_arrays(array, 2)


def _shape_of(array: Any, name: str) -> tuple[int, ...]:
    try:
        return tuple(np.shape(array))
    except ValueError:
        raise InputError(f"the rows of {name} must all have the same length.") from None


def _by_pair(array: Any, name: str) -> Any:
    """A sparse matrix with the row s · n_actions + a and the column s'."""
    from scipy import sparse

    if _is_by_action(array):
        shapes = [_shape_of(part, name) for part in array]
        if any(len(shape) != 2 or shape != (shapes[0][0],) * 2 or 0 in shape for shape in shapes):
            raise InputError(
                f"a list of matrices has one for each action, so each matrix of {name} must have "
                f"the shape (states, states), not {' or '.join(map(str, dict.fromkeys(shapes)))}. "
                f"If there is one for each state, give np.array({name})."
            )
        parts = [sparse.csr_array(part) for part in array]
        check_size(sum(part.nnz for part in parts))
        order = np.arange(len(parts) * shapes[0][0]).reshape(len(parts), -1).T.ravel()
        return sparse.csr_array(sparse.vstack(parts, format="csr"))[order]
    if _is_sparse(array):
        check_size(max(array.nnz, array.shape[0]))
        if array.ndim != 2 or 0 in array.shape or array.shape[0] % array.shape[1]:
            raise InputError(
                f"sparse {name} must have the shape (states · actions, states), not {array.shape}."
            )
        return sparse.csr_array(array)
    shape = _shape_of(array, name)
    if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
        by_action = len(shape) == 3 and shape[1] == shape[2]
        raise InputError(
            f"{name} must have the shape (states, actions, states), not {shape}."
            + f" For a matrix for each action, give list(np.array({name}))." * by_action
        )
    dense = np.asarray(array)
    check_size(int(np.count_nonzero(dense)))
    return sparse.csr_array(dense.reshape(-1, len(dense)))
