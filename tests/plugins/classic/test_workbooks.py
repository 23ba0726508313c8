import datetime
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

import rlplug
from rlplug_classic import table_workbook

HEADER = ["State", "Action", "Next\nstate", "Probability", "Reward", "Note"]


def workbook():
    """The start is worth 0.25 · 1.125 + 0.75 · (4 + 2)."""
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [
        ["My problem"],
        [],
        HEADER,
        [1, "go", "end", 0.25, 1.125, "=1+1"],
        [None, None, 2.0, "3/4", 4, "#DIV/0!"],
        [],
        ["2", "go", "end", 1, 2],
    ]:
        sheet.append(row)
    sheet["D4"].number_format = "0%"
    for cells in ("A1:F1", "A4:A5", "B4:B5"):
        sheet.merge_cells(cells)
    book.create_sheet("Notes", 0).append(["Nothing here is a table."])
    return book, sheet


def optimum(book=None, **settings):
    if book:
        book.save("t.xlsx")
    return rlplug.solve("t.xlsx", gamma=1, env_settings=settings).optimum


def rewrite(*changes):
    """openpyxl stores no results of formulas, so they are put into the XML."""
    with zipfile.ZipFile("t.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, content in parts.items():
            for old, new in changes:
                content = re.sub(old, new, content)
            archive.writestr(name, content)


def test_a_sheet_with_titles_merged_cells_and_percents_is_read():
    assert optimum(workbook()[0]) == 4.78125


def test_a_run_on_a_workbook_opens_without_it():
    workbook()[0].save("t.xlsx")
    rlplug.train("value-iteration", "t.xlsx", gamma=1, out="run")
    Path("t.xlsx").unlink()
    assert rlplug.eval("run").value == 4.78125


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("E7", "=1+1", "sheet Sheet, line 7: the reward in E7 is a formula with no stored result"),
        ("E7", "#REF!", "line 7: the reward in E7 is the error #REF!"),
        ("D5", datetime.datetime(2024, 3, 4), "line 5: the probability '2024-03-04' is a date"),
        ("E7", "1.000", "line 7: .* decimals or thousands"),
        ("A7", None, "line 7: the state is missing"),
        ("E3", "Pay", "sheet Sheet, line 3: the header lacks reward"),
        ("ZZ9999", 1, "spans A1:ZZ9999, and the limit is 2,000,000 cells"),
    ],
)
def test_a_cell_with_no_sure_value_is_refused_by_line(cell, value, message):
    book, sheet = workbook()
    sheet[cell] = value
    with pytest.raises(rlplug.InputError, match=message):
        optimum(book)


def test_a_formula_counts_by_its_result_once_it_was_calculated():
    book, sheet = workbook()
    sheet["E7"] = "=2-2"
    book.save("t.xlsx")
    rewrite((rb"<f>2-2</f><v ?(/>|></v>)", b"<f>2-2</f><v>0</v>"))
    with pytest.raises(rlplug.InputError, match="no stored result"):
        optimum()
    rewrite((b'fullCalcOnLoad="1"', b""))
    assert optimum() == 3.28125


def test_of_several_tables_one_must_be_chosen():
    book, sheet = workbook()
    book.copy_worksheet(sheet)["E7"] = 6
    with pytest.raises(rlplug.InputError, match=r"Sheet, Sheet Copy\. .* sheet=NAME"):
        optimum(book)
    assert (optimum(sheet="Sheet"), optimum(sheet="Sheet Copy")) == (4.78125, 7.78125)
    with pytest.raises(rlplug.InputError, match="Its sheets: Notes, Sheet, Sheet Copy"):
        optimum(sheet="Data")


def test_a_workbook_past_the_limit_is_refused_before_it_is_parsed():
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(table_workbook.MAX_BYTES + 1))
    with pytest.raises(rlplug.InputError, match="the limit is 30,000,000"):
        optimum()


@pytest.mark.parametrize("name", ["t.xls", "t.ods", "t.xlsx"])
def test_another_kind_of_workbook_is_refused_with_what_to_save_it_as(name):
    Path(name).write_bytes(b"\xd0\xcf\x11\xe0\0")
    with pytest.raises(rlplug.InputError, match=r"(cannot be read.* as|must end in.*) \.xlsx"):
        rlplug.solve(name)


def test_openpyxl_is_imported_only_for_a_workbook():
    code = "import sys, rlplug_classic.table; sys.exit('openpyxl' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
