"""A row of lamps with a caption, as a frame of an animation."""

import numpy as np

import rlplug

WIDTH, HEIGHT, MOST_LAMPS = 1200, 260, 300


def row_of_lamps(count: int, lit: range, caption: str) -> rlplug.Array:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (WIDTH, HEIGHT), "#f4f1ea")
    draw, pitch = ImageDraw.Draw(image), WIDTH / (count + 1)
    radius = min(max(0.35 * pitch, 2), 45)
    for lamp in [*range(0, count, -(-count // MOST_LAMPS)), *lit]:
        x, colour = (lamp + 1) * pitch, "#2f6fde" if lamp in lit else "#aebdd0"
        draw.ellipse((x - radius, 90 - radius, x + radius, 90 + radius), colour)
    draw.text((WIDTH / 2, 200), caption, "#2b3445", anchor="mm", font_size=40)
    return np.array(image.reduce(2))
