"""Reads a grid from a text map, as people draw and save them."""

import re

import numpy as np

import rlplug
from rlplug_classic.grid import CLIFF, GOAL, HOLE, MAX_CELLS, START, WALL, Grid

LEGEND = "# wall, . floor, S start, G goal, C cliff, H hole"
_UNKNOWN = re.compile(r"[^#.SGCH]")
_SEPARATORS = re.compile(r'[\s,;|"]+')


def read_map(text: str, name: str) -> Grid:
    lines = [
        (n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(' \t\xa0,;|"\x1a')
    ]
    while len(lines) > 1 and _is_title(lines[0][1], lines[-1][1]):
        del lines[0]
    if not lines:
        raise rlplug.InputError(f"{name} holds no map. Draw one with {LEGEND}.")
    numbers, rows = [n for n, _ in lines], _cells([line.strip() for _, line in lines])
    if (size := sum(map(len, rows))) > MAX_CELLS:
        raise rlplug.InputError(f"{name} has {size:,} cells, and the limit is {MAX_CELLS:,}.")
    for number, row in zip(numbers, rows, strict=True):
        if found := _UNKNOWN.search(row.upper()):
            raise rlplug.InputError(
                f"{name}, line {number}, column {found.start() + 1}: "
                f"{row[found.start()]!r} is an unknown symbol.\nThe symbols are {LEGEND}."
            )
    widths = [len(row) for row in rows]
    usual = max(dict.fromkeys(widths), key=widths.count)
    for number, width in zip(numbers, widths, strict=True):
        if width != usual:
            raise rlplug.InputError(
                f"{name}, line {number}: this row has {width} cells, but line "
                f"{numbers[widths.index(usual)]} has {usual}. Make all rows equally long."
            )
    grid = Grid.of([row.upper() for row in rows])
    _check_way_to_goal(grid.cells, numbers, name)
    return grid


def _is_title(line: str, map_row: str) -> bool:
    """Words, rather than a row of the map with a wrong symbol in it."""
    symbols = _SEPARATORS.sub("", line).upper()
    foreign = _UNKNOWN.findall(symbols)
    if 2 * len(foreign) > len(symbols):
        return len({c for c in foreign if c.isalnum()}) >= 2
    words = [set(word) - set("SGCH") for word in re.findall(r"[^\W\d]{3,}", line.upper())]
    return any(len(word) >= 3 for word in words) and len(symbols) != len(
        _SEPARATORS.sub("", map_row)
    )


def _cells(rows: list[str]) -> list[str]:
    """Drop a spreadsheet's separators; or read spaces between walls as floor."""
    if not any(_SEPARATORS.search(row) for row in rows):
        return rows
    parts = [_SEPARATORS.split(row) for row in rows]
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
