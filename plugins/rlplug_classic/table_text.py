"""Finds the header and the numbers in a table, however a spreadsheet or a person wrote them."""

import csv
import difflib
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

import rlplug

COLUMNS = {
    "state": ("state", "s", "from", "fromstate", "currentstate"),
    "action": ("action", "a"),
    "next_state": ("nextstate", "s'", "next", "snext", "sprime", "state'", "to", "tostate"),
    "probability": ("probability", "p", "prob"),
    "reward": ("reward", "r"),
    "terminated": ("terminated", "terminal", "done", "isterminated", "isterminal", "isdone"),
}
REQUIRED = list(COLUMNS)[:5]
_NAMES = {alias: name for name, aliases in COLUMNS.items() for alias in aliases}
_ENDINGS = (*COLUMNS["terminated"], "end", "ends", "final", "finished", "absorbing")
_TITLE_LINES = 50
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


def read_rows(text: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and its cells, in the order of `COLUMNS`."""
    lines = io.StringIO(text.rstrip("\x1a"), newline=None)
    skipped, delimiter, header = _find_header(lines, name)
    wanted = [header.index(column) if column in header else None for column in COLUMNS]
    width = max(place for place, title in enumerate(header) if title) + 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            number = skipped + reader.line_num
            filled = "".join(cells).strip()
            cells += [""] * (width - len(cells))
            comment = re.match(r"#(\D|$)", filled) and not re.search(
                r"\d", cells[header.index("probability")]
            )
            if comment or not filled.strip("-: "):
                continue
            if "".join(cells[width:]).strip():
                raise rlplug.InputError(
                    f"{name}, line {number}: this row has more cells than the header. "
                    "Put quotes around a label or a number that holds the separator."
                )
            yield number, ["" if place is None else cells[place].strip() for place in wanted]
    except csv.Error as error:
        raise rlplug.InputError(f"{name}, line {skipped + reader.line_num}: {error}.") from None


def _find_header(lines: Iterator[str], name: str) -> tuple[int, str, list[str]]:
    best: tuple[int, list[str]] = (1, [])
    for number, line in enumerate(islice(lines, _TITLE_LINES), 1):
        # The textbook's p(s'|s,a) and r(s,a,s') hold separators.
        line = re.sub(r"\([^)]*\)", "", line[:10_000]).translate(str.maketrans("′’‘`´", "'''''"))
        for delimiter in ",;\t| ":
            titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [
                _NAMES.get(word := re.sub(r"[\s_#?-]", "", title).lower(), word) for title in titles
            ]
            if set(REQUIRED) <= set(header):
                _check_header(header, f"{name}, line {number}")
                return number, delimiter, header
            best = max(best, (number, header), key=lambda found: len(set(found[1]) & set(REQUIRED)))
    missing = [column for column in REQUIRED if column not in best[1]]
    fault = (
        f", line {best[0]}: the header lacks {', '.join(missing)}"
        if len(missing) < 4
        else " has no header"
    )
    raise rlplug.InputError(
        f"{name}{fault}.\nThe columns are {', '.join(REQUIRED)} and, optionally, terminated."
    )


def _check_header(header: list[str], where: str) -> None:
    for title in header:
        if title in COLUMNS and header.count(title) > 1:
            raise rlplug.InputError(f"{where}: two columns both mean {title}. Remove one.")
        if "terminated" not in header and difflib.get_close_matches(title, _ENDINGS, cutoff=0.75):
            raise rlplug.InputError(
                f"{where}: the column {title!r} is not known. Did you mean terminated?"
            )


def tidy_number(text: str) -> str:
    """Spaces go, but not that of `1 1/2`."""
    text = re.sub(r"(?<=\d)[\s'](?=\d{3}\b(?!/))|\s+(?!\d)|(?<!\d)\s+", "", text)
    return text.translate(str.maketrans("−–—⁄", "---/"))


def decimal_mark(numbers: list[str], semicolons: bool) -> str | None:
    """The mark that the table's unmistakable decimals use, if they agree.

    Without any, a point is taken for one, unless semicolons hint at a language that has commas.
    """
    plain = [tidy_number(text).rstrip("%") for text in numbers]
    marks = {
        found[1]
        for text in plain
        if (found := re.fullmatch(r"[+-]?\d*([.,])\d+", text)) and not _TWO_READINGS.fullmatch(text)
    }
    return marks.pop() if len(marks) == 1 else None if semicolons else "."


def parse_number(text: str, mark: str | None, small: bool = False) -> float:
    """A decimal, `1/3` or `80%`. A `small` number has no thousands. Raises ValueError."""
    text = tidy_number(text)
    if "/" in text:
        top, _, bottom = text.partition("/")
        divisor = parse_number(bottom, mark, small)
        number = parse_number(top, mark, small) / divisor if divisor else math.nan
    elif text.endswith("%"):
        number = parse_number(text[:-1], mark, small) / 100
    else:
        try:
            number = float(_with_point(text, mark, small))
        except ValueError:
            number = math.nan
        except LookupError:
            raise ValueError(
                "may have decimals or thousands. Write it without a mark for thousands"
            ) from None
    if not math.isfinite(number):
        raise ValueError("is not a finite number")
    return number


def _with_point(text: str, mark: str | None, small: bool) -> str:
    if not small and (found := _TWO_READINGS.fullmatch(text)):
        # A point among decimal commas, or the reverse, could be either.
        if found[1] != mark:
            raise LookupError
    elif grouped := re.fullmatch(
        r"[+-]?\d{1,3}([.,])\d{3}(?:(?:\1\d{3})+|(?:\1\d{3})*(?!\1)[.,]\d+)", text
    ):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")
