"""A table's rows as columns of labels, numbers and truth values, with the line of each."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

import rlplug
from rlplug_classic.table_header import Header
from rlplug_classic.table_numbers import currencies, decimal_marks, parse_number
from rlplug_classic.table_options import TableOptions

Row = tuple[int, list[str]]
"""A line's number, and its cells."""

_TRUE = ("1", "1.0", "true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero")
_FALSE = ("0", "0.0", "false", "f", "no", "n", "", "-", "falsch", "faux", "falso")


class StoredNumber(str):
    """A workbook's number: its point is a decimal point in any language."""


class Unreadable(str):
    """Why a workbook's cell has no value. That is a fault only in a column that is read."""


def normal_label(label: str) -> str:
    return unicodedata.normalize("NFC", " ".join(label.split()))


class Rows:
    """Each cell as the number of its text, so that a text is parsed once and memory stays small.

    `usual_mark` is the decimal mark where no number shows it.
    """

    def __init__(
        self,
        name: str,
        header: Header,
        above: Iterable[Row],
        below: Iterable[Row],
        options: TableOptions,
        usual_mark: str,
    ) -> None:
        self.name, self.header, self.options, self.usual_mark = name, header, options, usual_mark
        self.texts: dict[str, dict[str, int]] = {role: {} for role in header.places}
        self._width = max(place for place, title in enumerate(header.titles) if title.strip()) + 1
        if "titles" not in options.as_written:
            self._check_titles(above)
        flat = array("i")
        hashed: list[Row] = []
        for line, cells in below:
            cells += [""] * (self._width - len(cells))
            filled = "".join(cells).strip()
            if not self._is_outcome(filled, cells):
                continue
            if "".join(cells[self._width :]).strip() or self._spills(cells):
                raise self.fault_in(
                    line,
                    "this row has more cells than the header. Put quotes around a label or a"
                    " number that holds the separator, and give every column a header.",
                )
            if filled.startswith("#"):
                hashed.append((line, cells))
            flat.append(line)
            flat.extend([self._code(role, cells[n], line) for role, n in header.places.items()])
        if not flat:
            raise rlplug.InputError(f"{name} has a header but no rows.")
        self.lines, *codes = np.frombuffer(flat, np.int32).reshape(-1, len(self.texts) + 1).T
        self.codes = dict(zip(self.texts, codes, strict=True))
        if "comments" not in options.as_written:
            self._check_comments(hashed)

    def fault_in(self, line: int, message: str) -> rlplug.InputError:
        return rlplug.InputError(f"{self.name}, line {line}: {message}")

    def fault(self, rows: rlplug.Bools, message: str) -> rlplug.InputError:
        return self.fault_in(self.lines[rows.argmax()], message)

    def labels(self, role: str, known: dict[str, int]) -> rlplug.Ints:
        """Each row's label as its place in `known`, to which new ones are added."""
        if (blank := self.texts[role].get("")) is not None:
            raise self.fault(
                self.codes[role] == blank,
                f"the {role} is missing. Write it in every row. If this row is a note or a"
                " total, remove it.",
            )
        texts = self.texts[role]
        return self._column(role, [known.setdefault(normal_label(t), len(known)) for t in texts])

    def probabilities(self) -> rlplug.Floats:
        chances = self._numbers("probability", np.ones(len(self.lines), bool), ".,", "")
        if (wrong := (chances < 0) | (chances > 1 + 1e-9)).any():
            hint = " For a percentage, write %." if chances[wrong][0] > 1 else ""
            raise self.fault(
                wrong, f"the probability {chances[wrong][0]:g} is not between 0 and 1.{hint}"
            )
        return chances

    def rewards(self, needed: rlplug.Bools) -> rlplug.Floats:
        role = self.header.pay
        if "numbers" not in self.options.as_written:
            self._check_one_currency(role)
        amounts = self._numbers(role, needed, *self._marks())
        return 0.0 - amounts if role == "cost" else amounts

    def endings(self) -> rlplug.Bools:
        if "terminated" not in self.texts:
            return np.zeros(len(self.lines), bool)
        for text, code in self.texts["terminated"].items():
            if text.lower() not in _TRUE + _FALSE:
                raise self.fault(
                    self.codes["terminated"] == code,
                    f"terminated must be true or false, not {text!r}.",
                )
        return self._column("terminated", [t.lower() in _TRUE for t in self.texts["terminated"]])

    def _is_outcome(self, filled: str, cells: Sequence[str]) -> bool:
        """Not a blank row, a rule, a comment, or the header once more."""
        if self._has_chance(cells):
            return True
        comment = re.match(r"#(\D|$)", filled)
        return not (comment or not filled.strip("-: ") or self.header.is_repeated_by(cells))

    def _has_chance(self, cells: Sequence[str]) -> bool:
        return any(map(str.isnumeric, cells[self.header.places["probability"]]))

    def _spills(self, cells: Sequence[str]) -> bool:
        """An unquoted 1,000 pushes its thousands into a column of notes that was empty."""
        place = self.header.places[self.header.pay]
        # A note of 250 may be meant, and one of 000 or 050 is not.
        rest = r"\d{3}" if len(cells) > len(self.header.titles) else r"0\d\d"
        spilled = re.fullmatch(rf"-?\d{{1,3}}\x00{rest}", "\0".join(cells[place : place + 2]))
        return bool(spilled) and "numbers" not in self.options.as_written

    def _code(self, role: str, cell: str, line: int) -> int:
        if isinstance(cell, Unreadable):
            raise self.fault_in(line, f"the {role} {cell}.")
        if isinstance(cell, StoredNumber) and role in ("probability", self.header.pay):
            cell = f"{float(cell):.17e}"
        return self.texts[role].setdefault(cell.strip(), len(self.texts[role]))

    def _column(self, role: str, values: list[Any]) -> rlplug.Array:
        return np.asarray(np.array(values)[self.codes[role]])

    def _marks(self) -> tuple[str, str]:
        """Which marks stand for decimals in a number such as 1.000, and which for thousands."""
        if self.options.decimal:
            return (".", ",") if self.options.decimal == "point" else (",", ".")
        if "numbers" in self.options.as_written:
            return ".,", ""
        marks = decimal_marks([*self.texts["probability"], *self.texts[self.header.pay]])
        return "" if len(marks) > 1 else next(iter(marks), self.usual_mark), ""

    def _numbers(
        self, role: str, needed: rlplug.Bools, decimal: str, thousands: str
    ) -> rlplug.Floats:
        values, faults = [], {}
        for text, code in self.texts[role].items():
            try:
                dates = "numbers" in self.options.as_written
                values.append(parse_number(text, decimal, thousands, dates))
            except ValueError as error:
                values.append(0.0)
                faults[code] = f"{text!r} {error}" if text else "is missing"
        if (wrong := np.isin(self.codes[role], list(faults)) & needed).any():
            raise self.fault(wrong, f"the {role} {faults[self.codes[role][wrong.argmax()]]}.")
        return self._column(role, values)

    def _check_one_currency(self, role: str) -> None:
        signs: set[str] = set()
        for text, code in self.texts[role].items():
            if len(signs := signs | currencies(text)) > 1:
                raise self.fault(
                    self.codes[role] == code,
                    f"the {role}s are in {' and '.join(sorted(signs))}. Use one currency.",
                )

    def _check_titles(self, above: Iterable[Row]) -> None:
        """Sorting a sheet can move its header down among the rows."""
        places = self.header.places
        for line, cells in above:
            cells += [""] * (self._width - len(cells))
            filled = all(cells[places[role]].strip() for role in ("state", "action", "next_state"))
            chance = re.fullmatch(r"\s*[\d.,]*\d[\d/%eE -]*", cells[places["probability"]])
            if filled and chance and not cells[0].startswith("#"):
                raise self.fault_in(
                    line,
                    f"this row lies above the header, on line {self.header.line}. Move the header"
                    " up. If this is a title, use --env-set as_written=titles.",
                )

    def _check_comments(self, hashed: list[Row]) -> None:
        """A whole row after a # was put aside, unless the table calls its states #1, #2, …"""
        numbered = any(text.startswith("#") for text in self.texts["next_state"])
        for line, cells in hashed:
            first = next(cell.strip() for cell in cells if cell.strip())
            is_label = first in self.texts["next_state"] or (numbered and re.match(r"#\w", first))
            is_index = len(hashed) == len(self.lines) and cells[0].strip()[1:].isdigit()
            if self._has_chance(cells) and not (is_label or is_index):
                raise self.fault_in(
                    line,
                    f"this row starts with #, but has all the cells of an outcome. Delete it, or"
                    f" remove the #. If {first!r} is a label, use --env-set as_written=comments.",
                )
