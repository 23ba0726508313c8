"""Frames that show a few curves."""

from collections.abc import Sequence

import numpy as np

import rlplug

WIDTH, HEIGHT, MARGIN = 1000, 440, 40
Curve = tuple[str, str, rlplug.Array, rlplug.Array]
"""A label, a colour, and x and y from 0 to 1."""


def draw_panels(*panels: tuple[str, Sequence[Curve]]) -> rlplug.Array:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (WIDTH, HEIGHT * len(panels)), "#f4f1ea")
    draw = ImageDraw.Draw(image)
    for number, (title, curves) in enumerate(panels):
        top, bottom, right = number * HEIGHT + 60, (number + 1) * HEIGHT - 20, float(WIDTH - MARGIN)
        draw.rectangle((MARGIN, top, WIDTH - MARGIN, bottom), "white")
        draw.text((MARGIN, top - 14), title, "#2b3445", anchor="ls", font_size=28)
        for label, colour, x, y in curves:
            points = np.column_stack(
                [MARGIN + x * (WIDTH - 2 * MARGIN), bottom + np.clip(y, 0, 1) * (top - bottom)]
            )
            draw.line(points.ravel().tolist(), colour, 5, "curve")
            draw.text((right, top - 14), label, colour, anchor="rs", font_size=28)
            right -= draw.textlength(label, font_size=28) + 28
    return np.array(image.reduce(2))
