"""A GIF of what a run has learned, as that changes."""

import io
from pathlib import Path
from typing import Any

from rlplug.errors import InputError
from rlplug.report.figures import new_figure
from rlplug.report.policies import draw_policy, required_picture
from rlplug.runs.run import Run

MOST_FRAMES, EVERY_ITERATION, GROWTH = 1000, 100, 1.2
"""A planner's iterations after the hundredth are shown ever more rarely."""
DPI, MILLISECONDS = 80, 250


class Film:
    """It is a `watch` function. It refuses a run that it could not draw."""

    def __init__(self, run: Run, every: int | None) -> None:
        if every and (frames := run.spec.steps // every) > MOST_FRAMES:
            raise InputError(
                f"that would be {frames:,} frames, and the limit is {MOST_FRAMES:,}. Raise --every."
            )
        self._picture = required_picture(run)
        self._frames: list[Any] = []
        self._shown = 0

    def __call__(self, run: Run) -> None:
        if not (EVERY_ITERATION < run.iteration < GROWTH * self._shown):
            self._draw(run)

    def save(self, run: Run, path: Path) -> None:
        if self._shown != run.iteration:
            self._draw(run)
        save_gif(self._frames, path, MILLISECONDS, 2500)

    def _draw(self, run: Run) -> None:
        from PIL import Image

        self._shown = run.iteration
        time = f"step {run.steps:,}" if run.spec.steps else f"iteration {run.iteration:,}"
        with new_figure(10.5, self._picture.height) as figure:
            draw_policy(figure, run, f"{run.title}: {time}", self._picture, as_it_believes=True)
            figure.savefig(buffer := io.BytesIO(), format="png", dpi=DPI)
        self._frames.append(Image.open(buffer).convert("RGB").quantize(dither=Image.Dither.NONE))


def save_gif(frames: list[Any], path: Path, milliseconds: int, last: int) -> None:
    durations = [milliseconds] * (len(frames) - 1) + [last]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)
