"""Grids as frames, as text, and as figures of values and arrows."""

from typing import Any

import numpy as np

import rlplug
from rlplug_classic.grid import CLIFF, FLOOR, GOAL, HOLE, MOVES, START, WALL, Grid

ARROWS = dict(zip(MOVES, "↑→↓←", strict=True))
COLOURS = {
    WALL: (43, 52, 69),
    FLOOR: (244, 241, 234),
    START: (214, 226, 243),
    GOAL: (63, 166, 107),
    CLIFF: (221, 81, 67),
    HOLE: (122, 58, 110),
}
UNREACHABLE, ENDLESS, MOST_STARTS = (0.66, 0.66, 0.66), (0.98, 0.82, 0.8), 2500
LABELLED_SIDE, ARROWED_SIDE = 16, 48
"""On wider grids, numbers and then arrows would be too small to read."""


def colour_cells(cells: rlplug.Array) -> rlplug.Array:
    palette = np.zeros((256, 3), np.uint8)
    palette[list(COLOURS)] = list(COLOURS.values())
    return np.asarray(palette[cells])


def render_grid(grid: Grid, place: int) -> rlplug.Array:
    from PIL import Image, ImageDraw

    height, width = grid.cells.shape
    side = 2 * max(1, min(48, 720 // max(height, width)))
    image = Image.fromarray(colour_cells(grid.cells)).resize(
        (width * side, height * side), Image.Resampling.NEAREST
    )
    draw = ImageDraw.Draw(image)

    def write(row: float, column: float, text: str, colour: str) -> None:
        draw.text(
            ((column + 0.5) * side, (row + 0.5) * side),
            text,
            colour,
            anchor="mm",
            font_size=side * 0.36,
        )

    if side >= 24:
        for row in range(1, height):
            draw.line([(0, row * side), (image.width, row * side)], "#c9c5bb", 2)
        for column in range(1, width):
            draw.line([(column * side, 0), (column * side, image.height)], "#c9c5bb", 2)
        for row, column in np.argwhere(np.isin(grid.cells, (GOAL, CLIFF, HOLE))).tolist():
            write(row, column, chr(grid.cells[row, column]), "white")
        for (row, column), (_, prize) in grid.jumps.items():
            write(row, column, f"{prize:+g}", "#2b3445")
        for column, strength in enumerate(grid.wind):
            for row in range(height):
                write(row - 0.2, column, "^" * strength, "#8aa2c4")
    row, column = divmod(int(place), width)
    draw.circle(
        ((column + 0.5) * side, (row + 0.5) * side),
        max(side * 0.32, 5),
        "#2f6fde",
        "white",
        side // 24,
    )
    return np.array(image.reduce(2))


class GridPicture(rlplug.PolicyPicture):
    """`places` holds the cell of each state, and `moves` the direction of each action."""

    def __init__(
        self, grid: Grid, places: rlplug.Ints, moves: tuple[tuple[int, int], ...] = MOVES
    ) -> None:
        self.cells, self.places, self.moves = grid.cells, places, moves
        self.acting = np.isin(self.cells.flat[places], (FLOOR, START))

    def text(self, values: rlplug.Floats, policy: rlplug.Ints) -> str | None:
        if max(self.cells.shape) > ARROWED_SIDE:
            return None
        arrows = np.array([chr(symbol) for symbol in self.cells.flat], object)
        numbers, known = arrows.copy(), self.acting & np.isfinite(values)
        arrows[self.places[known]] = [ARROWS[self.moves[action]] for action in policy[known]]
        numbers[self.places[known]] = _words(values[known])
        width = max(map(len, numbers))
        by_row = [table.reshape(self.cells.shape) for table in (numbers, arrows)]
        lines = ["Values", *(" ".join(cell.rjust(width) for cell in row) for row in by_row[0])]
        return "\n".join([*lines, "", "Policy", *(" ".join(row) for row in by_row[1])])

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        assert learned.values is not None
        height, width = self.cells.shape
        with_q = learned.action_values is not None and max(height, width) <= ARROWED_SIDE
        panels = (
            figure.subplots(*((2, 1) if width > 4 * height else (1, 2)))
            if with_q
            else [figure.subplots()]
        )
        for axes in panels:
            axes.imshow(colour_cells(self.cells), interpolation="nearest")
            axes.set(xticks=[], yticks=[])
            if max(height, width) <= ARROWED_SIDE:
                for row, column in np.argwhere(np.isin(self.cells, (GOAL, CLIFF, HOLE))):
                    axes.text(
                        column,
                        row,
                        chr(self.cells[row, column]),
                        color="white",
                        ha="center",
                        va="center",
                    )
        acting = self.acting if learned.reachable is None else self.acting & learned.reachable
        self._draw_values(figure, panels[0], learned, acting)
        if with_q:
            self._draw_action_values(figure, panels[1], learned, acting)
        for axes in panels:
            axes.set_anchor("C")
        marks = self._mark(panels, learned, acting)
        if marks:
            figure.legend(marks.values(), marks, loc="outside lower center", ncols=len(marks))

    def _mark(self, panels: Any, learned: rlplug.Learned, acting: rlplug.Bools) -> dict[str, Any]:
        """Covers the cells that have no value, and frames the start. Gives a legend's entries."""
        from matplotlib.patches import Patch, Rectangle

        assert learned.values is not None
        marks, width = {}, self.cells.shape[1]
        endless = acting & np.isnan(learned.values) & (learned.estimates is None)
        for words, states, colour, where in [
            ("cannot be reached", self.acting & ~acting, UNREACHABLE, panels),
            ("the policy never ends from here", endless, ENDLESS, panels[:1]),
        ]:
            if states.any():
                cover = np.zeros((*self.cells.shape, 4))
                cover.reshape(-1, 4)[self.places[states]] = (*colour, 1)
                for axes in where:
                    axes.imshow(cover, interpolation="nearest")
                marks[words] = Patch(color=colour)
        starts: Any = self.places[learned.start > 0] if learned.start is not None else []
        frame: dict[str, Any] = {"fill": False, "ec": "#e8590c", "lw": 2.5, "zorder": 5}
        for place in starts if len(starts) <= MOST_STARTS else ():
            for axes in panels:
                corner = (place % width - 0.5, place // width - 0.5)
                axes.add_patch(Rectangle(corner, 1, 1, clip_on=False, **frame))
            marks["start"] = Patch(**frame)
        return marks

    def _draw_values(
        self, figure: Any, axes: Any, learned: rlplug.Learned, acting: rlplug.Bools
    ) -> None:
        assert learned.values is not None
        exact, policy = learned.estimates is None, learned.probabilities
        values = (learned.values if learned.estimates is None else learned.estimates)[acting]
        shown = np.full(self.cells.shape, np.nan)
        shown.flat[self.places[acting]] = values
        image = axes.imshow(shown, cmap="YlGnBu_r", interpolation="nearest")
        image.set_clim(_scale_of_a_film(learned, acting))
        figure.colorbar(image, ax=axes, shrink=0.7)
        axes.set_title(f"Values and policy ({'exact for this policy' if exact else 'learned'})")
        side = max(self.cells.shape)
        rows, columns = np.divmod(self.places[acting], self.cells.shape[1])
        inks = np.where(image.norm(np.nan_to_num(values, nan=np.inf)) < 0.45, "white", "#20242c")
        if side <= LABELLED_SIDE:
            for row, column, word, ink in zip(rows, columns, _words(values), inks, strict=True):
                axes.text(
                    column - 0.45, row - 0.44, word, color=ink, va="top", fontsize=min(9, 66 / side)
                )
        if side <= ARROWED_SIDE and policy is not None:
            policy = policy[acting]
            state, action = np.nonzero(policy > 0.05)
            down, right = np.array(self.moves)[action].T * 0.42 * np.sqrt(policy[state, action])
            lone = policy[state, action] > 0.9
            axes.quiver(
                columns[state] - lone * right / 2,
                rows[state] + 0.08 - lone * down / 2,
                right,
                down,
                color=inks[state],
                angles="xy",
                scale_units="xy",
                scale=1,
                units="xy",
                width=0.05,
                headwidth=4,
                headlength=4,
                headaxislength=3.6,
            )

    def _draw_action_values(
        self, figure: Any, axes: Any, learned: rlplug.Learned, acting: rlplug.Bools
    ) -> None:
        from matplotlib.collections import PolyCollection

        assert learned.action_values is not None
        rows, columns = np.divmod(self.places[acting], self.cells.shape[1])
        centres, values = np.stack([columns, rows], axis=1), learned.action_values[acting]
        outward = np.array(self.moves)[:, ::-1] / 2
        across = outward[:, ::-1]
        corners = np.stack([0 * outward, outward + across, outward - across], axis=1)
        triangles: Any = PolyCollection(
            list((centres[:, None, None] + corners).reshape(-1, 3, 2)),
            array=values.ravel(),
            cmap="YlGnBu_r",
            edgecolors="white",
            linewidths=0.3,
        )
        if len(finite := values[np.isfinite(values)]):
            # A few falls would otherwise take up the whole scale.
            triangles.set_clim(np.quantile(finite, 0.08), finite.max())
        triangles.set_clim(_scale_of_a_film(learned, acting))
        axes.add_collection(triangles)
        figure.colorbar(triangles, ax=axes, shrink=0.7, extend="min")
        source = "learned" if learned.own_action_values else "exact for this policy"
        axes.set_title(f"Value of each action ({source})")
        if max(self.cells.shape) <= LABELLED_SIDE // 2:
            spots = (centres[:, None] + 0.62 * outward).reshape(-1, 2)
            for (x, y), word, value in zip(
                spots, _words(values.ravel(), 3), values.ravel(), strict=True
            ):
                ink = "white" if triangles.norm(value) < 0.45 else "#20242c"
                axes.text(
                    x,
                    y,
                    word,
                    color=ink,
                    ha="center",
                    va="center",
                    fontsize=36 / max(self.cells.shape),
                )


def _scale_of_a_film(learned: rlplug.Learned, acting: rlplug.Bools) -> tuple[Any, Any]:
    """All its frames share one. Only they show a control agent's own values of states."""
    if not learned.own_action_values or learned.estimates is None or learned.best_values is None:
        return None, None
    best = np.append(learned.best_values[acting], 0.0)
    return np.nanmin(best), np.nanmax(best)


def _words(values: rlplug.Floats, digits: int = 4) -> list[str]:
    """Numbers with one count of decimals, and none if all are whole."""
    finite = values[np.isfinite(values)]
    whole = np.allclose(finite, finite.round(), rtol=0, atol=1e-6)
    decimals = 0 if whole else max(0, digits - len(str(int(np.abs(finite).max()))))
    return [f"{value:z.{decimals}f}" if np.isfinite(value) else "" for value in values]
