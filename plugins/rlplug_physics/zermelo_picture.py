"""The boat as frames of an animation, and its routes as a figure."""

from typing import Any

import numpy as np

import rlplug
from rlplug_physics.paths import play
from rlplug_physics.zermelo_boat import (
    MAX_STEPS,
    RADIUS,
    SIDE,
    START,
    START_REACH,
    TARGET,
    Boat,
    straight_for_target,
)

PIXELS = 800


def _grid(count: int) -> rlplug.Floats:
    """The middles of count × count cells, with y along the first axis."""
    line = (np.arange(count) + 0.5) * SIDE / count
    return np.stack(np.meshgrid(line, line), axis=-1)


def frame(boat: Boat, trail: list[rlplug.Array], heading: float) -> rlplug.Array:
    from PIL import Image, ImageDraw

    def pixels(places: Any) -> Any:
        return (np.multiply(places, [1, -1]) * PIXELS / SIDE + [0, PIXELS]).ravel().tolist()

    image = Image.new("RGB", (PIXELS, PIXELS), "#0b1a30")
    draw, places = ImageDraw.Draw(image), _grid(24).reshape(-1, 2)
    halves = 0.1 * boat.flow(places) / max(boat.strength, 1)
    for place, half in zip(places, halves, strict=True):
        draw.line(pixels([place - half, place + half]), "#2c5f96", 3)
        draw.circle(pixels(place + half), 3, "#6eaae1")
    draw.circle(pixels(TARGET), RADIUS * PIXELS / SIDE, "#3fa66b")
    draw.line(pixels(trail), "#ffc44d", 5)
    hull = np.exp(1j * heading) * np.array([0.2, -0.12 + 0.1j, -0.06, -0.12 - 0.1j])
    draw.polygon(pixels(trail[-1] + np.column_stack([hull.real, hull.imag])), "#ff6e80")
    return np.array(image.reduce(2))


class RoutePicture(rlplug.PolicyPicture):
    ROUTES = 6

    def __init__(self, boat: Boat) -> None:
        self.boat = boat

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        from matplotlib.patches import Circle, Rectangle

        left, right = figure.subplots(1, 2, sharey=True)
        fine, coarse = _grid(80), _grid(16).reshape(-1, 2)
        x, y, (u, v) = fine[0, :, 0], fine[:, 0, 1], np.moveaxis(self.boat.flow(fine), -1, 0)
        left.streamplot(x, y, u, v, density=0.8, color="#8fa9c6", linewidth=0.6, arrowsize=0.7)
        headings = np.ravel(learned.act(coarse))
        right.quiver(*coarse.T, np.cos(headings), np.sin(headings), color="0.35", pivot="mid")
        routes = [
            (straight_for_target, "0.25", 0.7, "straight for the target", [left]),
            (learned.act, "#dd5143", 1.2, learned.label, [left, right]),
        ]
        for act, colour, width, name, panels in routes:
            states = play(self.boat, act, self.ROUTES, MAX_STEPS).states
            for axes in panels:
                axes.plot(states[..., 0], states[..., 1], color=colour, lw=width)
            left.plot([], [], color=colour, label=name)
        for axes, title in [(left, "flow, shaded where it outruns the boat"), (right, "headings")]:
            axes.contourf(x, y, np.hypot(u, v), [1, np.inf], colors="#e3edf8", zorder=0)
            axes.add_patch(Circle(tuple(TARGET), RADIUS, color="#3fa66b", zorder=3))
            corner, side = tuple(START - START_REACH), 2 * START_REACH
            axes.add_patch(Rectangle(corner, side, side, color="#ffc44d", zorder=1.5))
            axes.set(title=title, xlabel="x", xlim=(0, SIDE), ylim=(0, SIDE), aspect="equal")
        left.set(ylabel="y", anchor="E")
        right.set(anchor="W")
        left.legend(loc="upper left", frameon=True, framealpha=0.9, edgecolor="none")
