"""The Bloch sphere as frames of an animation, and a pulse as a figure."""

from typing import Any

import numpy as np

import rlplug
from rlplug_physics.paths import play
from rlplug_physics.qubit_pulse import best_pulse
from rlplug_physics.qubit_spin import MAX_FIELD, START, TARGET, Spin, fidelity

SIDE, RADIUS, TILT = 800, 310, 0.35
VIEW = np.array([[1, 0, 0], [0, -np.sin(TILT), -np.cos(TILT)]])


def frame(spin: Spin, state: rlplug.Array) -> rlplug.Array:
    from PIL import Image, ImageDraw

    def pixels(vectors: rlplug.Array) -> Any:
        return (SIDE / 2 + RADIUS * vectors @ VIEW.T).ravel().tolist()

    image = Image.new("RGB", (SIDE, SIDE), "#0b1a30")
    draw, middle = ImageDraw.Draw(image), pixels(np.zeros(3))
    draw.circle(middle, RADIUS, "#142642", "#468ccd", 4)
    angles = np.linspace(0, 2 * np.pi, 97)
    for z in (-0.7, 0.0, 0.7):
        ring = np.sqrt(1 - z * z) * np.exp(1j * angles)
        draw.line(pixels(np.column_stack([ring.real, ring.imag, 0 * angles + z])), "#2c4f7c", 2)
    for vector, label, colour in [(START, "start", "#aebdd0"), (TARGET, "target", "#3fa66b")]:
        draw.circle(pixels(vector), 20, None, colour, 5)
        draw.text(pixels(1.12 * vector + [0, 0, 0.12]), label, colour, anchor="mm", font_size=28)
    draw.line(middle + pixels(state[:3]), "#ffc44d", 6)
    draw.circle(pixels(state[:3]), 13, "#ffc44d")
    words = f"time {state[3] * spin.dt:.2f}    fidelity {fidelity(state[:3]):.3f}"
    draw.text((24, SIDE - 24), words, "white", anchor="ls", font_size=30)
    return np.array(image.reduce(2))


class PulsePicture(rlplug.PolicyPicture):
    def __init__(self, spin: Spin) -> None:
        self.spin = spin

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        spin, best = self.spin, iter(best_pulse(self.spin).fields)
        policies: list[tuple[str, Any, dict[str, Any]]] = [
            ("no field", lambda _: 0.0, {"color": "0.5", "ls": ":"}),
            (learned.label, learned.act, {"color": "C0", "lw": 2}),
            ("gradient ascent", lambda _: next(best), {"color": "k", "ls": "--", "lw": 1.2}),
        ]
        pulse, progress = figure.subplots(1, 2)
        times = np.linspace(0, spin.duration, spin.horizon + 1)
        for name, act, style in policies:
            paths = play(spin, act, 1, spin.horizon)
            pulse.plot(np.repeat(times, 2)[1:-1], np.repeat(paths.actions, 2), **style)
            label = f"{name}, {paths.returns[0]:.4f}"
            progress.plot(times, fidelity(paths.states[:, 0, :3]), label=label, **style)
        pulse.set(xlabel="time", ylabel="field h", ylim=(-1.1 * MAX_FIELD, 1.1 * MAX_FIELD))
        progress.set(xlabel="time", ylabel="fidelity", ylim=(0, 1.02))
        progress.legend()
