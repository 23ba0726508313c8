"""The forms in which people hold a model, as columns with a row per outcome."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Bools

MAX_OUTCOMES = 100_000_000

Columns = list[Array]
"""State, action, probability, next state, reward, terminated."""
Shape = tuple[int, int]


def check_size(outcomes: int) -> None:
    if outcomes > MAX_OUTCOMES:
        raise InputError(
            f"this model has {outcomes:,} outcomes, and the limit is {MAX_OUTCOMES:,}. "
            "Use fewer states, or a Gymnasium environment that is only sampled."
        )


def arrange(rows: Columns, shape: Shape) -> tuple[Columns, Bools]:
    """Offsets and outcomes in a model's order, and which actions are legal."""
    n_states, n_actions = shape
    check_size(max(n_states * n_actions, len(rows[0])))
    for name, column, count in [("state", rows[0], n_states), ("action", rows[1], n_actions)]:
        if len(column) and not 0 <= column.min() <= column.max() < count:
            raise InputError(f"every {name} must be a number from 0 to {count - 1}.")
    pair = rows[0].astype(np.int32) * n_actions + rows[1].astype(np.int32)
    counts = np.bincount(pair, minlength=n_states * n_actions).reshape(shape)
    listed = counts > 0
    if listed.all() and (pair[1:] >= pair[:-1]).all():
        return [np.concatenate([[0], np.cumsum(counts)]), *rows[2:]], listed
    terminal = np.flatnonzero(~listed.any(axis=1))
    counts[terminal, 0], listed[terminal, 0] = 1, True
    stand_in = np.where(listed, np.arange(n_actions), listed.argmax(axis=1)[:, None])
    source = (np.arange(n_states)[:, None] * n_actions + stand_in).ravel()
    sizes, firsts = counts.ravel()[source], (np.cumsum(counts) - counts.ravel())[source]
    check_size(int(sizes.sum()))
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    order = np.argsort(np.concatenate([pair, terminal * n_actions]), kind="stable")
    order = order[np.repeat(firsts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    ended = rows[5].astype(bool) | np.isin(rows[3], terminal)
    outcomes = [
        np.concatenate([given, np.full(terminal.shape, at_terminal)])[order]
        for given, at_terminal in [
            (rows[2], 1.0),
            (rows[3], terminal),
            (rows[4], 0.0),
            (ended, True),
        ]
    ]
    listed[terminal] = True
    return [offsets, *outcomes], listed


def rows_of_table(table: Any) -> tuple[Columns, Shape]:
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
    return columns, (max(len(table), int(columns[0].max()) + 1), int(columns[1].max()) + 1)


def rows_of_arrays(transitions: Any, rewards: Any, terminal: Any) -> tuple[Columns, Shape]:
    matrix = _by_pair(transitions, "transitions")
    n_states = matrix.shape[1]
    shape = (n_states, matrix.shape[0] // n_states)
    matrix = matrix.tocoo()
    pair, following, probability = matrix.row, matrix.col, matrix.data
    if _is_sparse(rewards) or np.ndim(rewards) == 3:
        by_outcome = _by_pair(rewards, "rewards")
        if by_outcome.shape != matrix.shape:
            raise InputError("rewards by outcome must have the shape of the transitions.")
        reward = by_outcome[pair, following]
    elif np.shape(rewards) in (shape, shape[:1]):
        reward = np.broadcast_to(np.reshape(rewards, (n_states, -1)), shape).ravel()[pair]
    else:
        raise InputError(
            f"rewards must have the shape {shape} or {shape[:1]}, not {np.shape(rewards)}."
        )
    over = np.zeros(n_states, bool)
    try:
        over[np.asarray(terminal, None if np.size(terminal) else int)] = True
    except IndexError:
        raise InputError(f"terminal must list states from 0 to {n_states - 1}.") from None
    state, action = np.divmod(pair, shape[1])
    columns = [state, action, probability, following, reward, over[following]]
    kept = ~over[state] & (reward != -np.inf) & (probability != 0)
    return columns if kept.all() else [column[kept] for column in columns], shape


def _is_sparse(array: Any) -> bool:
    return hasattr(array[0] if isinstance(array, list | tuple) else array, "tocsr")


def _by_pair(array: Any, name: str) -> Any:
    """A sparse matrix with the row s · n_actions + a and the column s'."""
    from scipy import sparse

    if not _is_sparse(array):
        dense = np.asarray(array)
        if dense.ndim == 3 and dense.shape[0] != dense.shape[1] == dense.shape[2]:
            dense = dense.swapaxes(0, 1)  # Only P[a, s, s'] has such a shape.
        if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or not dense.size:
            raise InputError(
                f"{name} must have the shape (states, actions, states), not {dense.shape}."
            )
        check_size(int(np.count_nonzero(dense)))
        return sparse.csr_array(dense.reshape(-1, len(dense)))
    if isinstance(array, list | tuple):
        check_size(sum(part.nnz for part in array))
        n_states = array[0].shape[1]
        if any(part.shape != (n_states, n_states) for part in array):
            raise InputError(f"each matrix of {name} must have the shape (states, states).")
        order = np.arange(len(array) * n_states).reshape(len(array), -1).T.ravel()
        return sparse.csr_array(sparse.vstack(array, format="csr"))[order]
    check_size(max(array.nnz, array.shape[0]))
    if array.ndim != 2 or array.shape[0] % array.shape[1]:
        raise InputError(
            f"sparse {name} must have the shape (states · actions, states), not {array.shape}."
        )
    return sparse.csr_array(array)
