"""The recycling robot."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

import rlplug
from rlplug_classic.graph_picture import GraphPicture

HIGH, LOW = range(2)
RESCUE_REWARD = -3.0


class RecyclingRobot(rlplug.ModelEnv):
    """A robot searches for cans, waits for them, or recharges. Sutton & Barto, example 3.3.

    The states are `high` (the start) and `low`. The actions are `search`, `wait` and `recharge`.
    Recharging is masked on `high`; if it is sent anyway, the robot waits. The task never ends.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    class Config(rlplug.Config):
        alpha: float = Field(0.8, ge=0, le=1)
        """The chance that a search on a high battery leaves it high."""
        beta: float = Field(0.9, ge=0, le=1)
        """The chance that a search on a low battery leaves it low (lecture: makes it high)."""
        r_search: float = 2.0
        """The reward of a search."""
        r_wait: float = 0.5
        """The reward of waiting."""
        variant: Literal["book", "lecture"] = "book"
        """In `lecture`, a search on a low battery always pays −3."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.config = c = self.Config.checked(options, "recycling-robot")
        search_low = {
            "book": [(c.beta, LOW, c.r_search, False), (1 - c.beta, HIGH, RESCUE_REWARD, False)],
            "lecture": [
                (c.beta, HIGH, RESCUE_REWARD, False),
                (1 - c.beta, LOW, RESCUE_REWARD, False),
            ],
        }[c.variant]
        search_high = [(c.alpha, HIGH, c.r_search, False), (1 - c.alpha, LOW, c.r_search, False)]
        wait_high, wait_low = ([(1.0, state, c.r_wait, False)] for state in (HIGH, LOW))
        model = rlplug.FiniteModel.from_table(
            [
                [search_high, wait_high, wait_high],
                [search_low, wait_low, [(1.0, HIGH, 0.0, False)]],
            ],
            mask=[[True, True, False], [True, True, True]],
            state_labels=["high", "low"],
            action_labels=["search", "wait", "recharge"],
        )
        super().__init__(model, 0.9, render_mode, max_episode_steps=100)

    def rlplug_capability(self, kind: type) -> Any:
        return (
            GraphPicture(self.model)
            if kind is rlplug.PolicyPicture
            else super().rlplug_capability(kind)
        )

    def text(self) -> str:
        return (
            f"battery {'[####] high' if self.state == HIGH else '[#   ] low'}  {self._caption()}\n"
        )

    def picture(self) -> rlplug.Array:
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (960, 720), "#f4f1ea")
        draw, ink = ImageDraw.Draw(image), "#2b3445"
        colour, bars = ("#3fa66b", 4) if self.state == HIGH else ("#dd5143", 1)
        draw.line([(480, 60), (480, 120)], ink, 10)
        draw.ellipse((460, 36, 500, 76), colour)
        draw.rounded_rectangle((380, 110, 580, 240), 36, "#aebdd0", ink, 8)
        for x in (435, 525):
            draw.ellipse((x - 18, 150, x + 18, 190 if self.state == HIGH else 168), ink)
        for x in (370, 590):
            draw.ellipse((x - 55, 460, x + 55, 570), ink)
        draw.rounded_rectangle((290, 255, 670, 500), 40, "#aebdd0", ink, 8)
        draw.rounded_rectangle((345, 320, 600, 435), 14, "white", ink, 8)
        draw.rectangle((600, 355, 618, 400), ink)
        for bar in range(bars):
            draw.rectangle((362 + 57 * bar, 337, 411 + 57 * bar, 418), colour)
        caption = f"{self.model.state_label(self.state)}   {self._caption()}".strip()
        draw.text((480, 645), caption, ink, anchor="mm", font_size=52)
        return np.array(image.reduce(2))

    def _caption(self) -> str:
        if self.last_step is None:
            return ""
        action, reward = self.last_step
        return f"after {self.model.action_label(action)}: {reward:+g}"
