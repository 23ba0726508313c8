"""A transition table, or a saved model, as an environment."""

import re
import unicodedata
from array import array
from pathlib import Path
from typing import Any

import numpy as np

import rlplug
from rlplug_classic.graph_picture import GraphPicture
from rlplug_classic.table_text import COLUMNS, decimal_mark, parse_number, read_rows

_TRUTH = dict.fromkeys(
    ["1", "1.0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero"], True
)
_TRUTH |= dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n", "", "-", "falsch", "faux", "falso"], False
)


class Table(rlplug.ModelEnv):
    """A row per outcome: state, action, next_state, probability, reward and, optionally,
    terminated.

    An action with no rows in a state is masked there. A state with no rows is terminal.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4, "files": ["path"]}  # noqa: RUF012

    class Config(rlplug.Config):
        path: str
        """A table, or an npz file from `FiniteModel.save`."""
        start: str | None = None
        """The label of the start state, if not the first row's."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        config = self.Config.checked(options, "a transition table")
        if Path(config.path).suffix.lower() == ".npz":
            model = rlplug.FiniteModel.load(config.path)
        else:
            model = read_table(rlplug.read_text(config.path), config.path)
        if config.start is not None:
            labels = [model.state_label(state) for state in range(model.n_states)]
            if (start := _normal(config.start)) not in labels:
                hint = rlplug.near_miss(start, labels[:10_000])
                raise rlplug.InputError(f"{config.path} has no state {start!r} to start in.{hint}")
            model.start = (np.arange(model.n_states) == labels.index(start)) * 1.0
        super().__init__(model, render_mode=render_mode)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.PolicyPicture:
            return GraphPicture.if_legible(self.model)
        return super().rlplug_capability(kind)


class _Rows:
    """Each cell as the number of its text, so that a text is parsed once and memory stays small."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.texts: list[dict[str, int]] = [{} for _ in COLUMNS]
        flat = array("i")
        for number, cells in read_rows(text, name):
            flat.append(number)
            flat.extend(
                [
                    seen.setdefault(cell, len(seen))
                    for seen, cell in zip(self.texts, cells, strict=True)
                ]
            )
        if not flat:
            raise rlplug.InputError(f"{name} has a header but no rows.")
        self.lines, *self.codes = np.frombuffer(flat, np.int32).reshape(-1, len(COLUMNS) + 1).T

    def column(self, index: int, values: list[Any]) -> rlplug.Array:
        return np.asarray(np.array(values)[self.codes[index]])

    def fault(self, rows: rlplug.Bools, message: str) -> rlplug.InputError:
        return rlplug.InputError(f"{self.name}, line {self.lines[rows.argmax()]}: {message}")

    def numbers(self, index: int, mark: str | None, needed: rlplug.Bools) -> rlplug.Floats:
        title, values = list(COLUMNS)[index], []
        for code, text in enumerate(self.texts[index]):
            try:
                values.append(parse_number(text, mark, small=title == "probability"))
            except ValueError as error:
                if (rows := (self.codes[index] == code) & needed).any():
                    fault = f"{text!r} {error}" if text else "is missing"
                    raise self.fault(rows, f"the {title} {fault}.") from None
                values.append(0.0)
        return self.column(index, values)

    def labels(self, index: int, known: dict[str, int]) -> rlplug.Ints:
        if (blank := self.texts[index].get("")) is not None:
            raise self.fault(self.codes[index] == blank, f"the {list(COLUMNS)[index]} is missing.")
        return self.column(
            index, [known.setdefault(_normal(text), len(known)) for text in self.texts[index]]
        )

    def endings(self) -> rlplug.Bools:
        for code, text in enumerate(self.texts[5]):
            if text.lower() not in _TRUTH:
                raise self.fault(
                    self.codes[5] == code, f"terminated must be true or false, not {text!r}."
                )
        return self.column(5, [_TRUTH[text.lower()] for text in self.texts[5]])


def read_table(text: str, name: str) -> rlplug.FiniteModel:
    rlplug.FiniteModel.check_size(text.count("\n") - 100)
    rows = _Rows(text, name)
    states: dict[str, int] = {}
    actions: dict[str, int] = {}
    state = rows.labels(0, states)
    action = rows.labels(1, actions)
    following = rows.labels(2, states)
    mark = decimal_mark([*rows.texts[3], *rows.texts[4]], text.count(";") > 4 * len(state))
    probability = rows.numbers(3, mark, np.ones(len(state), bool))
    if (wrong := (probability < 0) | (probability > 1 + 1e-9)).any():
        hint = " For a percentage, write %." if probability[wrong][0] > 1 else ""
        raise rows.fault(
            wrong, f"the probability {probability[wrong][0]:g} is not between 0 and 1.{hint}"
        )
    reward = rows.numbers(4, mark, probability > 0)
    rlplug.FiniteModel.check_size(len(states) * len(actions))
    _check_twins(rows, list(states), state, action, following)
    pair = state * len(actions) + action
    totals = np.bincount(pair, probability)[pair]
    if (wrong := np.abs(totals - 1) > 1e-6).any():
        row = wrong.argmax()
        hint = " Write thirds as 1/3." if abs(totals[row] - 1) < 0.011 else ""
        hint += _other_spelling(list(states), state[row])
        hint += _other_spelling(list(actions), action[row])
        raise rows.fault(
            wrong,
            f"the probabilities of state {list(states)[state[row]]}, action"
            f" {list(actions)[action[row]]} sum to {totals[row]:.7g}, not 1.{hint}",
        )
    columns = (state, action, probability, following, reward, rows.endings())
    return rlplug.FiniteModel.from_outcomes(
        *(column[probability > 0] for column in columns),
        shape=(len(states), len(actions)),
        state_labels=list(states),
        action_labels=list(actions),
    )


def _check_twins(
    rows: _Rows, labels: list[str], state: rlplug.Ints, action: rlplug.Ints, following: rlplug.Ints
) -> None:
    """A slip of the shift key would otherwise make a new state, which silently ends the episode."""
    first: dict[str, int] = {}
    twins = [(first.setdefault(_folded(label), n), n) for n, label in enumerate(labels)]
    twins = [(one, other) for one, other in twins if one != other]
    offered = np.zeros((len(labels), action.max() + 1), bool)
    offered[state, action] = True
    for one, other in twins:
        if offered[one].any() and not (offered[one] & offered[other]).any():
            raise rows.fault(
                (state == other) | (following == other),
                f"the states {labels[other]!r} and {labels[one]!r} differ only in letter case or a"
                " decimal zero. Spell them alike, or rename one.",
            )


def _other_spelling(labels: list[str], index: int) -> str:
    label = labels[index]
    for other in labels:
        if other != label and _folded(other) == _folded(label):
            return f" If {other!r} is {label!r}, spell them alike."
    return ""


def _folded(label: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", label.casefold())


def _normal(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(label.split()))
