"""Grid worlds: named layouts and users' maps."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, get_args

from gymnasium import spaces
from pydantic import Field, field_validator

import rlplug
from rlplug_classic.grid import Grid
from rlplug_classic.grid_picture import GridPicture, render_grid
from rlplug_classic.option_lists import PAIRS, WORDS
from rlplug_classic.text_map import SEPARATORS, Ignorable, Role, read_map

LAYOUTS = {
    "maze": Grid.of(
        [
            "S...#......",
            ".##.#.###..",
            ".#....#...#",
            ".#.####.#..",
            "...#....#..",
            ".#....#.##.",
            "...#..#...G",
        ]
    ),
    "book-5x5": Grid.of(
        ["SSSSS"] * 5,
        gamma=0.9,
        step_reward=0.0,
        bump_reward=-1.0,
        jumps={(0, 1): ((4, 1), 10.0), (0, 3): ((2, 3), 5.0)},
    ),
    "book-4x4": Grid.of(["GSSS", "SSSS", "SSSS", "SSSG"]),
    "cliff": Grid.of(["." * 12] * 3 + ["S" + "C" * 10 + "G"]),
    "windy": Grid.of(
        ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3, wind=(0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    ),
}


class GridWorld(rlplug.ModelEnv):
    """Walk to a goal on a grid. Sutton & Barto, examples 3.5, 4.1, 6.5 and 6.6, or your own map.

    The observation is row · width + column. The actions are up, right, down and left. On a map,
    every move pays −1 and γ = 1; a cliff costs 100 and leads back to a start; a hole costs 100
    and ends the episode.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 6, "files": ["layout"]}  # noqa: RUF012

    class Config(rlplug.Config):
        layout: str = "maze"
        """maze, book-5x5, book-4x4, cliff, windy, or the path of a text map."""
        slip: float = Field(0.0, ge=0, le=1)
        """The chance of moving at a right angle instead, half to each side."""
        step_reward: float | None = None
        """The reward of an ordinary move, if not the layout's."""
        fall_reward: float = -100.0
        """The reward of entering a cliff or a hole."""
        symbols: Annotated[dict[Role, str], PAIRS] = {}  # noqa: RUF012
        """Further symbols of a map, as in wall=X,floor=O,start=P,goal=E."""
        ignore: Annotated[tuple[Ignorable, ...], WORDS] = ()
        """What to drop from a map: titles (top lines with unknown symbols), gaps (empty cells)."""

        @field_validator("symbols")
        @classmethod
        def _one_role_each(cls, symbols: dict[Role, str]) -> dict[Role, str]:
            signs = "".join(symbols.values())
            if len(set(signs)) < len(signs) or not all(symbols.values()):
                raise ValueError("give each role a symbol, and each symbol one role")
            if SEPARATORS.search(signs):
                raise ValueError('a space or one of , ; | " cannot be named as a symbol')
            return symbols

        @classmethod
        def upgraded(cls, stored: dict[str, Any], run_format: int) -> dict[str, Any]:
            if run_format > 1 or str(stored.get("layout", "maze")).lower() in LAYOUTS:
                return stored
            return {"ignore": get_args(Ignorable)} | stored

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        config = self.Config.checked(options, "gridworld")
        grid = _find_grid(config)
        step_reward = grid.step_reward if config.step_reward is None else config.step_reward
        self.grid = replace(grid, step_reward=step_reward, fall_reward=config.fall_reward)
        space: spaces.Space[Any] = spaces.Discrete(grid.cells.size)
        super().__init__(
            self.grid.model(config.slip), grid.gamma, render_mode, observation_space=space
        )

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.PolicyPicture:
            return GridPicture(self.grid, self.model.observations)
        return super().rlplug_capability(kind)

    def text(self) -> str:
        cells = self.grid.cells.copy()
        cells.flat[self.model.observations[self.state]] = ord("@")
        return "".join(row.tobytes().decode() + "\n" for row in cells)

    def picture(self) -> rlplug.Array:
        return render_grid(self.grid, self.model.observations[self.state])


def _find_grid(config: GridWorld.Config) -> Grid:
    layout = config.layout
    if layout.lower() in LAYOUTS:
        if config.symbols or config.ignore:
            raise rlplug.InputError(f"symbols and ignore are for your own map, not for {layout}.")
        return LAYOUTS[layout.lower()]
    if "\n" in layout:
        return read_map(layout, "the map", config.symbols, config.ignore)
    path = Path(layout).expanduser()
    if not path.suffix and path.name == layout:
        raise rlplug.InputError(
            f"gridworld has no layout {layout!r}.{rlplug.near_miss(layout, LAYOUTS)}\n"
            f"Choose from {', '.join(LAYOUTS)}, or give the path of a text map, such as ./{layout}."
        )
    return read_map(rlplug.read_text(path), layout, config.symbols, config.ignore)
