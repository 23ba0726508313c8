"""A table's text as numbered rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import rlplug
from rlplug_classic.table_header import BRACKETED, TITLE_LINES, find_header
from rlplug_classic.table_options import TableOptions
from rlplug_classic.table_rows import Row, Rows

_DELIMITERS = ",;\t| "


def read_text_rows(text: str, name: str, options: TableOptions) -> Rows:
    rlplug.FiniteModel.check_size(text.count("\n") - 100)
    lines = io.StringIO(text.rstrip("\x1a"), newline=None)
    top = [line[:10_000] for line in islice(lines, TITLE_LINES)]
    # The delimiter is the one that yields the header. csv.Sniffer is misled by title rows.
    readings = [
        (number, _split(_without_bracketed(delimiter, line), delimiter), delimiter)
        for number, line in enumerate(top, 1)
        for delimiter in _DELIMITERS
    ]
    header = find_header((reading[:2] for reading in readings), name, options)
    delimiter = next(used for _, titles, used in readings if titles is header.titles)
    above = [(n, _split(line, delimiter)) for n, line in enumerate(top[: header.line - 1], 1)]
    lines.seek(0)
    below = _records(islice(lines, header.line, None), header.line, delimiter, name, options)
    # Spreadsheets write semicolons where the comma is the decimal mark.
    return Rows(name, header, above, below, options, usual_mark="" if delimiter == ";" else ".")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _without_bracketed(delimiter: str, line: str) -> str:
    """The textbook's p(s'|s,a) and r(s,a,s') hold delimiters, and nobody quotes them."""
    return BRACKETED.sub(lambda found: found[0].replace(delimiter, ""), line)


def _records(
    lines: Iterator[str], last: int, delimiter: str, name: str, options: TableOptions
) -> Iterator[Row]:
    strict = "quotes" not in options.as_written
    if strict:
        # csv's strict mode takes padding after a closing quote for a fault.
        padding = re.compile(rf'"[ \xa0]+(?={re.escape(delimiter)}|$)|"\t+$')
        lines = (padding.sub('"', line) if '"' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    first = last + 1
    try:
        for cells in reader:
            spans_lines = last + reader.line_num > first
            if strict and spans_lines and any(_holds_row(cell, delimiter) for cell in cells):
                raise csv.Error("it takes in the next rows")
            yield first, cells
            first = last + reader.line_num + 1
    except csv.Error as error:
        raise rlplug.InputError(
            f"{name}, line {first}: a quote is not closed at the end of its cell ({error}). Close"
            ' it, and write a quote inside it as "".\nIf it is meant, use --env-set'
            " as_written=quotes."
        ) from None


def _holds_row(cell: str, delimiter: str) -> bool:
    """Two stray quotes make one valid cell of all the rows between them."""
    later = (line.split(delimiter) for line in cell.splitlines()[1:])
    return any(sum(bool(re.search(r"\d", c)) for c in row) > 1 and len(row) > 4 for row in later)
