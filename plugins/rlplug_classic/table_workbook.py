"""A sheet of an Excel workbook as numbered rows of cells."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import rlplug
from rlplug_classic.table_header import TITLE_LINES, Header, NoHeader, find_header
from rlplug_classic.table_options import TableOptions
from rlplug_classic.table_rows import Row, Rows, StoredNumber, Unreadable

MAX_BYTES = 30_000_000
"""Unpacked; about 100,000 rows. openpyxl needs some twenty times as much memory."""
MAX_CELLS = 2_000_000


def read_workbook_rows(path: str, options: TableOptions) -> Rows:
    book = _Workbook(path)
    if options.sheet is not None and options.sheet not in book.sheets:
        raise rlplug.InputError(
            f"{path} has no sheet {options.sheet!r}. Its sheets: {', '.join(book.sheets)}."
        )
    headers: dict[str, Header] = {}
    faults = []
    for sheet in book.sheets if options.sheet is None else [options.sheet]:
        try:
            top = islice(book.rows(sheet), TITLE_LINES)
            headers[sheet] = find_header(top, book.name(sheet), options)
        except NoHeader as fault:
            faults.append(str(fault))
    if not headers:
        raise rlplug.InputError("\n".join(faults[:3]) or f"{path} has no sheet.")
    if len(headers) > 1:
        raise rlplug.InputError(
            f"{path} has a table in each of the sheets {', '.join(headers)}. Choose one with"
            " --env-set sheet=NAME."
        )
    [(sheet, header)] = headers.items()
    rows = book.rows(sheet, whole=True)
    above = list(islice(rows, header.line))[:-1]
    return Rows(book.name(sheet), header, above, rows, options, usual_mark="")


class _Workbook:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._load()
        except rlplug.InputError:
            raise
        except Exception as error:  # openpyxl lets the errors of zipfile and of XML through.
            if isinstance(error, OSError) and error.strerror:
                raise rlplug.InputError(f"cannot read {path}: {error.strerror}.") from None
            raise rlplug.InputError(
                f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or .csv,"
                " without a password."
            ) from None

    def _load(self) -> None:
        from openpyxl import load_workbook

        with zipfile.ZipFile(self.path) as archive:
            size = sum(part.file_size for part in archive.infolist())
            if size > MAX_BYTES:
                raise rlplug.InputError(
                    f"{self.path} unpacks to {size:,} bytes, and the limit is {MAX_BYTES:,}."
                    " Save the table as .csv."
                )
            # Programs that cannot calculate set this, and some store 0 for every formula.
            self._uncalculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            self.sheets: dict[str, Any] = {
                sheet.title: sheet for sheet in load_workbook(self.path, data_only=True).worksheets
            }
            self._formulas: Any = load_workbook(self.path)

    def name(self, sheet: str) -> str:
        return f"{self.path}, sheet {sheet}"

    def rows(self, name: str, whole: bool = False) -> Iterator[Row]:
        sheet = self.sheets[name]
        if whole and sheet.max_row * sheet.max_column > MAX_CELLS:
            raise rlplug.InputError(
                f"{self.name(name)} spans {sheet.dimensions}, and the limit is {MAX_CELLS:,} cells."
                " Delete the empty rows and columns, or save the table as .csv."
            )
        # A cell that is merged downward holds for each of its rows; sideways, it is a title.
        merged = {
            (row, span.min_col): sheet.cell(span.min_row, span.min_col)
            for span in sheet.merged_cells.ranges
            for row in range(span.min_row, span.max_row + 1)
        }
        for line, cells in enumerate(sheet.iter_rows(), 1):
            yield line, [self._text(merged.get((line, c.column), c)) for c in cells]

    def _text(self, cell: Any) -> str:
        value = cell.value
        # A formula that gave empty text has the type "str".
        lacks_result = (
            cell.data_type != "str" if value is None else self._uncalculated and not value
        )
        if lacks_result and self._formulas[cell.parent.title][cell.coordinate].data_type == "f":
            return Unreadable(
                f"in {cell.coordinate} is a formula with no stored result. Open the workbook in a"
                " spreadsheet, and save it"
            )
        if cell.data_type == "e":
            return Unreadable(f"in {cell.coordinate} is the error {value}. Mend its formula")
        if isinstance(value, datetime.datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        if type(value) in (int, float):
            return StoredNumber(repr(value).removesuffix(".0"))
        return "" if value is None else str(value)
