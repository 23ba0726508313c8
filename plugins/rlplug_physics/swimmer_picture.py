"""The swimmer as frames of an animation, and its gain as a figure."""

from typing import Any

import numpy as np

import rlplug
from rlplug_physics.swimmer_flows import MAX_GAIN, Physics, abc_velocity, gains_of
from rlplug_physics.swimmer_theory import value_of_gains

SIDE, STRIP = 880, 130
SEA, TARGET, SWIMMER = np.array([11, 26, 48]), np.array([255, 196, 77]), np.array([255, 110, 128])
TRACERS, TRACER_LIFE, TAIL = 420, 24, 7


class Camera:
    """Follows the target, seen along the third axis, among tracers that the same flow carries."""

    def __init__(self, physics: Physics, abc: bool) -> None:
        self.physics, self.abc = physics, abc
        self.reach = 1.5 if abc else 0.9
        self._step = -2

    def frame(self, state: rlplug.Array, action: Any) -> rlplug.Array:
        from PIL import Image, ImageDraw

        self._follow(state, float(gains_of([action])[0]))
        image = Image.new("RGB", (SIDE, SIDE + STRIP), tuple(SEA.tolist()))
        draw = ImageDraw.Draw(image)
        glow = np.sin(np.pi * (self._ages + 0.5) / TRACER_LIFE)
        tails = self._pixels(self._tails).swapaxes(0, 1)
        for tail, strength in zip(tails.tolist(), glow, strict=True):
            draw.line(tail, _blend(np.array([70, 140, 205]), 0.55 * strength), 2)
            draw.circle(tail[-1], 3, _blend(np.array([150, 205, 250]), strength))
        for path, colour in [(self._targets, TARGET), (self._swimmers, SWIMMER)]:
            trail = self._pixels(np.array(path[-30:])).tolist()
            for n in range(1, len(trail)):
                draw.line(trail[n - 1 : n + 1], _blend(colour, (n / len(trail)) ** 2), 5)
        target, swimmer = self._pixels(np.array([self._targets[-1], self._swimmers[-1]]))
        draw.circle(target.tolist(), 20, None, _blend(TARGET), 4)
        draw.circle(target.tolist(), 9, _blend(TARGET))
        self._draw_swimmer(draw, complex(*swimmer), complex(*target))
        self._draw_strip(draw, float(np.linalg.norm(state[: self.physics.dim])))
        return np.array(image.reduce(2))

    def _follow(self, state: rlplug.Array, gain: float) -> None:
        p, step = self.physics, int(state[-1])
        if step == self._step > 0:
            return
        target = state[3:6] if self.abc else np.zeros(p.dim)
        if step != self._step + 1:
            # A generator of its own: drawing must not change the episode.
            self._rng = np.random.default_rng(0)
            self._ages = self._rng.integers(TRACER_LIFE, size=TRACERS)
            self._tails = np.tile(target + self._scatter(TRACERS), (TAIL if self.abc else 3, 1, 1))
            self._targets: list[rlplug.Array] = []
            self._swimmers: list[rlplug.Array] = []
            self._gains: list[float] = []
        else:
            heads = self._tails[-1]
            velocity = (
                abc_velocity(heads) if self.abc else heads @ state[p.dim : -1].reshape(p.dim, -1).T
            )
            self._tails = np.concatenate([self._tails[1:], [heads + p.dt * velocity]])
            self._ages = (self._ages + 1) % TRACER_LIFE
            self._tails[:, self._ages == 0] = target + self._scatter(int((self._ages == 0).sum()))
            self._gains.append(gain)
        self._step = step
        self._targets.append(target)
        self._swimmers.append(target + state[: p.dim])

    def _scatter(self, count: int) -> rlplug.Floats:
        spread = self.reach * np.array([1.25, 1.25, 0.1])[: self.physics.dim]
        return np.asarray(self._rng.uniform(-1, 1, (count, self.physics.dim)) * spread)

    def _pixels(self, places: rlplug.Array) -> rlplug.Floats:
        offsets = (places - self._targets[-1])[..., :2] * [1, -1] / self.reach
        return np.asarray(SIDE / 2 * (1 + np.clip(offsets, -20, 20)))

    def _draw_swimmer(self, draw: Any, place: complex, target: complex) -> None:
        heading = (target - place) / (abs(target - place) or 1.0)
        beat = 12j * (self._gains[-1] if self._gains else 0.0) * (-1) ** self._step
        body = [
            26,
            14 + 11j,
            -4 + 12j,
            -20 + 3j,
            -38 + 13j + beat,
            -32 + beat,
            -38 - 13j + beat,
            -20 - 3j,
            -4 - 12j,
            14 - 11j,
        ]
        points = [place + heading * point for point in body]
        draw.polygon([(z.real, z.imag) for z in points], _blend(SWIMMER))
        eye = place + heading * (13 - 3j)
        draw.circle((eye.real, eye.imag), 3, "white")

    def _draw_strip(self, draw: Any, distance: float) -> None:
        draw.rectangle((0, SIDE, SIDE, SIDE + STRIP), (20, 38, 66))
        gain = self._gains[-1] if self._gains else 0.0
        draw.text((24, SIDE + 24), f"distance {distance:.2f}", _blend(TARGET), font_size=30)
        draw.text((24, SIDE + 70), f"gain {gain:.2f}", _blend(SWIMMER), font_size=30)
        left, width, floor = 250, SIDE - 280, SIDE + STRIP - 18
        draw.line([(left, floor), (left + width, floor)], (70, 92, 126), 2)
        distances = np.linalg.norm(np.array(self._swimmers) - self._targets, axis=1)[1:]
        for series, colour in [(distances, TARGET), (np.array(self._gains), SWIMMER)]:
            heights = floor - np.minimum(series / 1.5, 1) * (STRIP - 30)
            draw.line(
                [(left + width * (n + 1) / self.physics.horizon, y) for n, y in enumerate(heights)],
                _blend(colour),
                3,
            )


def _blend(colour: rlplug.Array, strength: float = 1.0) -> tuple[int, ...]:
    return tuple((SEA + (colour - SEA) * strength).astype(int).tolist())


class GainPicture(rlplug.PolicyPicture):
    EPISODES = 400

    def __init__(self, flow: rlplug.Dynamics, physics: Physics, solvable: bool) -> None:
        self.flow, self.physics, self.solvable = flow, physics, solvable

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        rng, gains = np.random.default_rng(0), []
        states = self.flow.initial(self.EPISODES, rng)
        for _ in range(self.physics.horizon):
            actions = learned.act(self.flow.observe(states))
            gains.append(gains_of(actions))
            states = self.flow.step(states, actions, rng)[0]
        low, median, high = np.quantile(gains, [0.1, 0.5, 0.9], axis=1)
        axes, steps = figure.subplots(), np.arange(self.physics.horizon)
        axes.fill_between(steps, low, high, alpha=0.2, lw=0, label="80% of episodes")
        axes.plot(steps, median, lw=2, label=f"{learned.label}, median")
        if self.solvable:
            best = value_of_gains(self.physics, learned.gamma, None).gains
            axes.plot(steps, best, "k--", lw=1.3, label="optimal")
        axes.set(
            xlabel="step",
            ylabel="gain φ",
            ylim=(0, min(MAX_GAIN * 1.02, max(1.25 * high.max(), 0.8))),
        )
        axes.legend(frameon=False)
