"""A grid of cells and its rules, as a finite model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import rlplug

WALL, FLOOR, START, GOAL, CLIFF, HOLE = b"#.SGCH"
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
ACTIONS = ("up", "right", "down", "left")
MAX_CELLS = 5_000_000

Cell = tuple[int, int]


@dataclass(frozen=True)
class Grid:
    cells: rlplug.Array
    """The map's symbols, as bytes."""
    gamma: float = 1.0
    step_reward: float = -1.0
    bump_reward: float | None = None
    fall_reward: float = -100.0
    wind: tuple[int, ...] = ()
    """How far each column blows a move that leaves it upward."""
    jumps: dict[Cell, tuple[Cell, float]] = field(default_factory=dict)
    """Cells from which any action leads to another cell, for a reward."""

    @classmethod
    def of(cls, rows: Sequence[str], **rules: Any) -> "Grid":
        return cls(np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1), **rules)

    def model(self, slip: float) -> rlplug.FiniteModel:
        """The states are the cells that one can stand on.

        Each is observed as row · width + column.
        """
        symbols = self.cells.ravel()
        places = np.flatnonzero((symbols != WALL) & (symbols != CLIFF)).astype(np.int32)
        state_at = np.full(len(symbols), -1, np.int32)
        state_at[places] = np.arange(len(places))
        turns, chances = zip(
            *[t for t in [(0, 1 - slip), (1, slip / 2), (3, slip / 2)] if t[1]], strict=True
        )
        directions = (np.arange(4)[:, None] + turns) % 4
        landing, reward = (
            np.stack(part, axis=1)
            for part in zip(*(self._move(places, m) for m in MOVES), strict=True)
        )
        ends = (symbols == GOAL) | (symbols == HOLE)
        landing[ends[places]], reward[ends[places]] = places[ends[places], None], 0.0
        starts = state_at[symbols == START]
        falls = state_at[landing] < 0
        extra = int(falls.sum()) * (len(starts) - 1) * len(turns)
        rlplug.FiniteModel.check_size(landing.size * len(turns) + extra)
        offsets = np.arange(0, landing.size * len(turns) + 1, len(turns))
        columns = [
            np.tile(chances, landing.size),
            *(
                by_move[:, directions].ravel()
                for by_move in (state_at[landing], reward, ends[landing])
            ),
        ]
        if extra:
            copies = np.where(columns[1] < 0, len(starts), 1)
            offsets = np.concatenate([[0], np.cumsum(copies)])[offsets]
            columns[0] /= copies
            columns = [np.repeat(column, copies) for column in columns]
        fallen = columns[1] < 0
        columns[1][fallen] = np.resize(starts, fallen.sum())
        return rlplug.FiniteModel(
            offsets,
            *columns,
            n_actions=4,
            start=(symbols[places] == START) / len(starts),
            observations=places.astype(np.int64),
            state_labels=CellLabels(places, self.cells.shape[1]),
            action_labels=ACTIONS,
        )

    def _move(self, places: rlplug.Ints, move: Cell) -> tuple[rlplug.Ints, rlplug.Floats]:
        height, width = self.cells.shape
        row, column = np.divmod(places, width)
        lift = np.array(self.wind, np.int32)[column] if self.wind else 0
        landing = np.clip(row + move[0] - lift, 0, height - 1) * width + np.clip(
            column + move[1], 0, width - 1
        )
        landing = np.where(self.cells.flat[landing] == WALL, places, landing)
        reward = np.full(len(places), self.step_reward)
        if self.bump_reward is not None:
            reward[landing == places] = self.bump_reward
        reward[np.isin(self.cells.flat[landing], (CLIFF, HOLE))] = self.fall_reward
        for (from_row, from_column), ((to_row, to_column), prize) in self.jumps.items():
            here = places == from_row * width + from_column
            landing[here], reward[here] = to_row * width + to_column, prize
        return landing, reward


class CellLabels(Sequence[str]):
    """Each state's "(row, column)", made on demand: a large grid has millions."""

    def __init__(self, places: rlplug.Ints, width: int) -> None:
        self._places, self._width = places, width

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, state: Any) -> Any:
        return str(divmod(int(self._places[state]), self._width))
