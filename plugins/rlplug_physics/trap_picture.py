"""The trap as frames of an animation, and its protocol as a figure."""

from typing import Any

import numpy as np

import rlplug
from rlplug_physics.paths import play
from rlplug_physics.trap_bead import Bead
from rlplug_physics.trap_theory import best_plan, best_protocol

WIDTH, HEIGHT, FLOOR = 1000, 500, 410


def frame(bead: Bead, state: rlplug.Array) -> rlplug.Array:
    from PIL import Image, ImageDraw

    x, centre, steps = state
    left, right = min(-4, x - 1, centre - 1), max(bead.distance + 4, x + 1, centre + 1)

    def pixel(place: float, energy: float = 0.0) -> tuple[float, float]:
        return (place - left) / (right - left) * WIDTH, FLOOR - 30 * energy

    image = Image.new("RGB", (WIDTH, HEIGHT), "#0b1a30")
    draw = ImageDraw.Draw(image)
    for place, label, colour in [(0.0, "start", "#aebdd0"), (bead.distance, "goal", "#3fa66b")]:
        draw.line([pixel(place, -0.5), pixel(place, 11)], colour, 2)
        draw.text(pixel(place, -0.8), label, colour, anchor="ma", font_size=28)
    draw.line([pixel(centre + d, d * d / 2) for d in np.linspace(-6, 6, 81)], "#468ccd", 6, "curve")
    draw.circle(pixel(x, min((x - centre) ** 2 / 2, 13)), 16, "#ffc44d")
    draw.text((24, 20), f"time {steps * bead.duration / bead.horizon:.2f}", "white", font_size=30)
    return np.array(image.reduce(2))


class ProtocolPicture(rlplug.PolicyPicture):
    EPISODES = 2000

    def __init__(self, bead: Bead) -> None:
        self.bead = bead

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        bead = self.bead
        paths = play(bead, learned.act, self.EPISODES, bead.horizon)
        centres = bead.centres(paths.actions).reshape(paths.actions.shape)
        edges = np.linspace(0, bead.duration, bead.horizon + 1)
        axes = figure.subplots(1, 1 + bead.feedback, squeeze=False)[0]

        def protocol(values: rlplug.Floats, *style: str, **options: Any) -> None:
            held = np.concatenate([[0], np.repeat(values, 2), [bead.distance]])
            axes[0].plot(np.repeat(edges, 2), held, *style, **options)

        axes[0].plot([0, bead.duration], [0, bead.distance], ":", color="0.5", label="steady ramp")
        protocol(centres.mean(axis=1), lw=2, label=learned.label)
        # The best feedback is linear in x, so its mean is the best blind protocol.
        protocol(best_protocol(bead, learned.gamma), "k--", lw=1.2, label="optimal")
        axes[0].set(xlabel="time", ylabel="mean position of the trap, λ")
        axes[0].legend()
        if bead.feedback:
            n = bead.horizon // 2
            x = paths.states[n, :300, 0]
            ends = np.array([x.min(), x.max()])
            axes[1].plot(x, centres[n, :300], ".", ms=5, alpha=0.6)
            axes[1].plot(ends, best_plan(bead, learned.gamma).centres(n, ends), "k--", lw=1.2)
            axes[1].set(xlabel="position of the bead, x", ylabel=f"λ at time {edges[n]:.3g}")
