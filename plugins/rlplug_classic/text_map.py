"""Reads a grid from a text map, as people draw and save them."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np

import rlplug
from rlplug_classic.grid import CLIFF, GOAL, HOLE, MAX_CELLS, START, WALL, Grid

Role = Literal["wall", "floor", "start", "goal", "cliff", "hole"]
Ignorable = Literal["titles", "gaps"]

SYMBOLS: dict[Role, str] = {
    "wall": "#", "floor": ".", "start": "S", "goal": "G", "cliff": "C", "hole": "H",
}  # fmt: skip
LEGEND = ", ".join(f"{symbol} {role}" for role, symbol in SYMBOLS.items())
SEPARATORS = re.compile(r'[\s,;|"]+')
_UNKNOWN = re.compile(r"[^#.SGCH]")


def read_map(
    text: str, name: str, symbols: Mapping[Role, str], ignore: Collection[Ignorable]
) -> Grid:
    drawn = dict(enumerate(text.replace("\x1a", "").splitlines(), 1))
    legend = _legend(drawn.values(), symbols)
    lines = {n: line.translate(legend) for n, line in drawn.items()}
    numbers = [n for n, line in lines.items() if SEPARATORS.sub("", line)]
    if not numbers:
        raise rlplug.InputError(f"{name} holds no map. Draw one with {LEGEND}.")
    while len(numbers) > 1 and _UNKNOWN.search(SEPARATORS.sub("", lines[numbers[0]])):
        if "titles" not in ignore and not _is_title(drawn[numbers[0]], drawn[numbers[-1]]):
            break
        del numbers[0]
    if _spaces_are_floor([lines[n] for n in numbers]):
        if not all(lines[n][0] == lines[n][-1] == "#" for n in numbers):
            floor = " " * len(lines[numbers[0]])
            numbers = sorted([*numbers, *(n for n, line in lines.items() if line == floor)])
        rows = [lines[n].replace(" ", ".") for n in numbers]
    else:
        if "gaps" not in ignore:
            _check_no_gaps({n: lines[n] for n in numbers}, name)
        rows = _cells([lines[n].strip() for n in numbers])
    _check_rows(rows, numbers, name)
    grid = Grid.of(rows)
    _check_way_to_goal(grid.cells, numbers, name)
    return grid


def _legend(lines: Collection[str], symbols: Mapping[Role, str]) -> dict[int, str]:
    """What each symbol of the file stands for, as a table for `str.translate`."""
    meaning = {symbol.lower(): symbol for symbol in SYMBOLS.values()}
    named = {sign: SYMBOLS[role] for role, signs in symbols.items() for sign in signs}
    signs = {*"#.SGAB", *"".join(named).upper()}
    rows = [set(SEPARATORS.sub("", line).upper()) for line in lines]
    used = {sign for row in rows if row <= signs | {"C", "H"} for sign in row}
    # In a maze from A to B, a C is more likely a third place than a cliff.
    if not {"start", "goal"} & symbols.keys() and used & set("SGCHAB") == {"A", "B"}:
        meaning |= {"A": "S", "a": "S", "B": "G", "b": "G"}
    meaning |= {sign.swapcase()[0]: symbol for sign, symbol in named.items()} | named
    return {ord(sign): symbol for sign, symbol in meaning.items()}


def _is_title(line: str, map_row: str) -> bool:
    """Words, rather than a row of the map in other symbols, such as XOXOX."""
    text = SEPARATORS.sub("", line)
    if sum(map(str.isalnum, text)) <= text.count(".") + text.count("#"):
        return False
    words = [word for word in re.findall(r"[^\W\d_]+", line) if len(set(word.lower())) > 2]
    if any(map(str.istitle, words)) or (words and re.search(r"\w\w \w|\w \w\w|\w[=:]", line)):
        return True
    misfit = abs(len(text) - len(SEPARATORS.sub("", map_row)))
    return misfit > 1 and bool(words or re.search(r"\d[ x,×]+\d|^\w\d+$", line))


def _spaces_are_floor(rows: list[str]) -> bool:
    """A block of walls and spaces, with no margin that might be floor as well."""
    text = "".join(rows)
    return (
        "#" in text
        and not re.search(r'[.,;|"\t]', text)
        and len(set(map(len, rows))) == 1
        and all(any(row[edge] != " " for row in rows) for edge in (0, -1))
        and any(row[1::2].strip() for row in rows)
    )


def _check_no_gaps(lines: dict[int, str], name: str) -> None:
    """To drop an empty cell of a spreadsheet would shift the rest of its row."""
    if not any(re.search(r"\S\s*[,;|\t]\s*[^\s,;|]", line) for line in lines.values()):
        return
    filled = {
        number: {n for n, cell in enumerate(re.split(r"[,;|\t]", line), 1) if cell.strip()}
        for number, line in lines.items()
    }
    columns = set().union(*filled.values())
    for number, own in filled.items():
        if own != columns:
            raise rlplug.InputError(
                f"{name}, line {number}, column {min(columns - own)}: this cell is empty. Write ."
                " for floor.\nTo close up empty cells, use --env-set ignore=gaps."
            )


def _cells(rows: list[str]) -> list[str]:
    """Drop a spreadsheet's separators; or read spaces between walls as floor."""
    if not any(SEPARATORS.search(row) for row in rows):
        return rows
    parts = [SEPARATORS.split(row) for row in rows]
    has_floor = any("." in row for row in rows)
    single = all(len(part) <= 1 for row in parts for part in row)
    only_padded = all(sum(map(bool, row)) <= 1 for row in parts)
    # Dropping an empty cell, or a run of spaces that is floor, would shift the rest of its row.
    has_gaps = any(re.search(r"[,;|\t]\s*[,;|\t]|  |^[,;|]", row) for row in rows)
    if (single or only_padded) and (has_floor or not has_gaps):
        return ["".join(row) for row in parts]
    if not has_floor and all(row[0] == row[-1] == "#" for row in rows):
        return [row.replace(" ", ".") for row in rows]
    return rows


def _check_rows(rows: list[str], numbers: list[int], name: str) -> None:
    if (size := sum(map(len, rows))) > MAX_CELLS:
        raise rlplug.InputError(f"{name} has {size:,} cells, and the limit is {MAX_CELLS:,}.")
    for number, row in zip(numbers, rows, strict=True):
        if found := re.search(r"[^#.SGCH\s]", row) or _UNKNOWN.search(row):
            hint = "Name others as in --env-set symbols=wall=X,floor=O."
            if found[0].isspace():
                hint = "Write . for floor."
            elif number == numbers[0]:
                hint += " If this line is a title, use --env-set ignore=titles."
            raise rlplug.InputError(
                f"{name}, line {number}, column {found.start() + 1}: "
                f"{found[0]!r} is an unknown symbol.\nThe symbols are {LEGEND}.\n{hint}"
            )
    widths = [len(row) for row in rows]
    usual = max(dict.fromkeys(widths), key=widths.count)
    for number, width in zip(numbers, widths, strict=True):
        if width != usual:
            raise rlplug.InputError(
                f"{name}, line {number}: this row has {width} cells, but line "
                f"{numbers[widths.index(usual)]} has {usual}. Make all rows equally long."
            )


def _check_way_to_goal(cells: rlplug.Array, line_numbers: list[int], name: str) -> None:
    from scipy.ndimage import label

    for symbol, role in [(START, "start"), (GOAL, "goal")]:
        if symbol not in cells:
            raise rlplug.InputError(f"{name} has no {role}. Mark one with {chr(symbol)}.")
    regions = np.zeros(cells.shape, np.int32)
    label(~np.isin(cells, (WALL, CLIFF, HOLE)), output=regions)
    stuck = (cells == START) & ~np.isin(regions, regions[cells == GOAL])
    if stuck.any():
        row, column = np.argwhere(stuck)[0].tolist()
        raise rlplug.InputError(
            f"{name}, line {line_numbers[row]}: the goal is unreachable from the start at "
            f"({row}, {column}). Open a way through the walls."
        )
