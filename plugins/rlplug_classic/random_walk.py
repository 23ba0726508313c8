"""The random walk, a prediction task."""

from typing import Any

import numpy as np
from pydantic import Field

import rlplug


class RowOfStates(rlplug.ModelEnv):
    """Draws its states in a row, between two exits."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 6}  # noqa: RUF012

    def text(self) -> str:
        return (
            "|"
            + "".join("o" if s == self.state else "." for s in range(self.model.n_states))
            + "|\n"
        )

    def picture(self) -> rlplug.Array:
        from PIL import Image, ImageDraw

        count = self.model.n_states
        pitch = max(2, min(120, 1400 // (count + 2)))
        image = Image.new("RGB", (pitch * (count + 2), 160), "#f4f1ea")
        draw = ImageDraw.Draw(image)
        draw.line([(pitch / 2, 80), (image.width - pitch / 2, 80)], "#aebdd0", 6)
        for place in range(-1, count + 1):
            x, radius = (place + 1.5) * pitch, pitch * 0.3
            box = (x - radius, 80 - radius, x + radius, 80 + radius)
            if 0 <= place < count:
                draw.ellipse(box, "#2f6fde" if place == self.state else "#aebdd0")
            else:
                draw.rectangle(box, "#2b3445" if place < 0 else "#3fa66b")
        return np.array(image.reduce(2))


class RandomWalk(RowOfStates):
    """A walker starts in the middle of a row and steps left or right at random until it leaves.

    There is one action, so there is nothing to choose: the task is to predict. γ = 1. With the
    defaults the values are 1/6 … 5/6. Sutton & Barto, examples 6.2 and 7.1.
    """

    class Config(rlplug.Config):
        states: int = Field(5, ge=1, le=1001)
        """The length of the row."""
        left: float = 0.0
        """The reward at the left exit. The book's walk of 19 states has −1."""
        right: float = 1.0
        """The reward at the right exit."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        config = self.Config.checked(options, "random-walk")
        count = config.states

        def move(state: int, to: int) -> tuple[float, int, float, bool]:
            if 0 <= to < count:
                return 0.5, to, 0.0, False
            return 0.5, state, config.left if to < 0 else config.right, True

        table = [[[move(state, state - 1), move(state, state + 1)]] for state in range(count)]
        model = rlplug.FiniteModel.from_table(table, start=count // 2)
        super().__init__(model, 1.0, render_mode, max_episode_steps=max(1000, 3 * count**2))
