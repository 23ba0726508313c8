"""A transition table, or a saved model, as an environment."""

from pathlib import Path
from typing import Any

import numpy as np

import rlplug
from rlplug_classic.graph_picture import GraphPicture
from rlplug_classic.table_labels import Outcomes, check_labels
from rlplug_classic.table_options import TableOptions
from rlplug_classic.table_rows import Rows, normal_label
from rlplug_classic.table_text import read_text_rows
from rlplug_classic.table_workbook import read_workbook_rows


class Table(rlplug.ModelEnv):
    """A row per outcome: state, action, next_state, probability, reward (or cost) and,
    optionally, terminated.

    An action with no rows in a state is masked there. A state with no rows is terminal.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4, "files": ["path"]}  # noqa: RUF012

    Config = TableOptions

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        config = self.Config.checked(options, "a transition table")
        model = _read_model(config)
        if config.start is not None:
            labels = [model.state_label(state) for state in range(model.n_states)]
            if (start := normal_label(config.start)) not in labels:
                hint = rlplug.near_miss(start, labels[:10_000])
                raise rlplug.InputError(f"{config.path} has no state {start!r} to start in.{hint}")
            model.start = (np.arange(model.n_states) == labels.index(start)) * 1.0
        super().__init__(model, render_mode=render_mode)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.PolicyPicture:
            return GraphPicture.if_legible(self.model)
        return super().rlplug_capability(kind)


def _read_model(options: TableOptions) -> rlplug.FiniteModel:
    path = options.path
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        return _model_of(read_workbook_rows(path, options))
    if options.sheet is not None:
        raise rlplug.InputError(f"{path} has no sheets. Leave out the option sheet.")
    if suffix != ".npz":
        return _model_of(read_text_rows(rlplug.read_text(path), path, options))
    if options.columns or options.decimal:
        raise rlplug.InputError(f"{path} is not a table. Leave out columns and decimal.")
    return rlplug.FiniteModel.load(path)


def _model_of(rows: Rows) -> rlplug.FiniteModel:
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    state = rows.labels("state", states)
    action = rows.labels("action", actions)
    following = rows.labels("next_state", states)
    probability = rows.probabilities()
    reward = rows.rewards(needed=probability > 0)
    pair = np.unique(state.astype(np.int64) * len(actions) + action, return_inverse=True)[1]
    totals = np.bincount(pair, probability).astype(np.float64)[pair]
    whole = np.abs(totals - 1) <= 1e-6
    table = Outcomes(list(states), list(actions), state, action, following, rows.endings(), whole)
    if "labels" not in rows.options.as_written:
        check_labels(rows, table)
    if not whole.all():
        raise _wrong_sum(rows, table, pair, totals)
    columns = (state, action, probability, following, reward, table.terminated)
    return rlplug.FiniteModel.from_outcomes(
        *(column[probability > 0] for column in columns),
        shape=(len(states), len(actions)),
        state_labels=table.states,
        action_labels=table.actions,
    )


def _wrong_sum(
    rows: Rows, table: Outcomes, pair: rlplug.Ints, totals: rlplug.Floats
) -> rlplug.InputError:
    row = table.whole.argmin()
    hint = " Write thirds as 1/3." if abs(totals[row] - 1) < 0.011 else ""
    seen: dict[tuple[int, ...], int] = {}
    for other in np.flatnonzero(pair == pair[row]) if totals[row] > 1.011 else ():
        line = rows.lines[other]
        if (first := seen.setdefault(tuple(c[other] for c in rows.codes.values()), line)) != line:
            hint = f" Line {line} repeats line {first}."
            break
    return rows.fault(
        ~table.whole,
        f"the probabilities of state {table.states[table.state[row]]}, action"
        f" {table.actions[table.action[row]]} sum to {totals[row]:.7g}, not 1.{hint}",
    )
