"""A tabular agent as CSV: a row for each state."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import rlplug

CHUNK = 65_536


def export_table(agent: Any, path: Path, values: rlplug.Floats, seen: rlplug.Bools) -> str:
    """`values` has a column for each action, or one.

    Without a model, the rows `seen` are written.
    """
    task, model = agent.task, agent.task.get(rlplug.FiniteModel)
    names = model and model.action_labels
    actions = list(
        names or (_plain(task.action_codec.decode(a)) for a in range(task.action_space.n))
    )
    by_action = hasattr(agent, "action_values") and values.shape[1] == len(actions)
    codes = task.state_observations() if model else np.flatnonzero(seen)

    def rows() -> Iterator[list[Any]]:
        yield ["state", "action", "value", *(f"q({action})" for action in actions if by_action)]
        for first in range(0, len(codes), CHUNK):
            part = codes[first : first + CHUNK]
            masks = model.mask[first : first + CHUNK] if model else agent.known_masks(part)
            chosen = agent.probabilities(*((part, masks) if agent.uses_masks else (part,))).argmax(
                axis=1
            )
            for state, code, action, mask in zip(
                range(first, len(codes)), part.tolist(), chosen, masks, strict=False
            ):
                labelled = model and model.state_labels
                label = (
                    model.state_label(state)
                    if labelled
                    else _plain(task.observation_codec.decode(code))
                )
                row = values[code].tolist()
                q = (
                    [value if legal else None for value, legal in zip(row, mask, strict=True)]
                    if by_action
                    else []
                )
                yield [label, actions[action], row[action if by_action else 0], *q]

    rlplug.write_csv(path, rows())
    return (
        "A row for each state: the policy's likeliest action and the learned values. Masked actions"
        " are blank."
    )


def _plain(element: Any) -> Any:
    if isinstance(element, dict):
        return {key: _plain(part) for key, part in element.items()}
    return (
        tuple(map(_plain, element)) if isinstance(element, tuple) else np.asarray(element).tolist()
    )
