"""Steer a drifting object through the left of two gates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug_physics import gate_flow as flow

GATES, PORTS = ((0.1, 0.4), (0.6, 0.9)), (0.2, 0.5)


class FluidGate(rlplug.DynamicsEnv):
    """A tracer rises through a thin (Hele-Shaw) cell, which has no inertia.

    Make it leave on the left.

    The observation is its position. The action a, from −1 to 1, drives a cross-flow from right to
    left, and costs 0.1 a². Leaving on the right, or not within 40 steps, costs 1. γ = 1.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    Config = rlplug.Config

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.Config.checked(options, "fluid-gate")
        super().__init__(
            Tracers(), spaces.Box(0.0, 1.0, (2,)), spaces.Box(-1.0, 1.0, (1,)), 1.0, render_mode
        )
        self.metadata["max_episode_steps"] = flow.MAX_STEPS
        self._path: list[tuple[float, float]] = []

    def rlplug_capability(self, kind: type) -> Any:
        offers: dict[type, Any] = {
            rlplug.Measures: GateMeasures,
            rlplug.PolicyPicture: ControlPicture,
        }
        return offers[kind]() if kind in offers else super().rlplug_capability(kind)

    def picture(self) -> rlplug.Array:
        from PIL import Image, ImageDraw

        side, control = 800, float(np.clip(self.last_step[0][0], -1, 1)) if self.last_step else 0.0
        psi = np.tensordot([1, control], flow.stream_functions(), 1).T[::-1]
        phase = np.array(
            Image.fromarray(psi.astype(np.float32)).resize((side, side), Image.Resampling.BILINEAR)
        )
        lines = (np.cos(np.pi * 20 * phase) ** 24)[..., None]
        image = Image.fromarray((np.array([11, 26, 48]) + lines * [55, 105, 150]).astype(np.uint8))
        draw = ImageDraw.Draw(image)
        draw.line([(0, side), (0, 0), (side, 0), (side, side)], "#aebdd0", 28)
        for (left, right), colour in zip(GATES, ("#3fa66b", "#dd5143"), strict=True):
            draw.line([(left * side, 0), (right * side, 0)], colour, 28)
        for x in (0, side):
            draw.line([(x, (1 - PORTS[0]) * side), (x, (1 - PORTS[1]) * side)], "#2f6fde", 28)
        self._path = [
            *self._path[: int(self.state[2])],
            (self.state[0] * side, (1 - self.state[1]) * side),
        ]
        draw.line(self._path, "#ffc44d", 5)
        draw.circle(self._path[-1], 15, "#ffc44d")
        draw.text(
            (side - 30, side - 24), f"cross-flow {control:+.2f}", "white", anchor="rs", font_size=32
        )
        return np.array(image.reduce(2))


class Tracers(rlplug.Dynamics):
    """A state is x, y and the steps taken."""

    def initial(self, count: int, rng: np.random.Generator) -> rlplug.Array:
        return np.column_stack(
            [rng.uniform(0.2, 0.8, count), np.full(count, 0.05), np.zeros(count)]
        )

    def step(
        self, states: rlplug.Array, actions: Any, rng: np.random.Generator
    ) -> tuple[rlplug.Array, rlplug.Floats, rlplug.Bools]:
        control = np.clip(np.reshape(actions, len(states)).astype(float), -1, 1)
        steps = states[:, 2] + 1
        places = flow.drift(states[:, :2], control) + flow.NOISE * rng.standard_normal(
            (len(states), 2)
        )
        places = np.clip(places, [flow.MARGIN, 0], [1 - flow.MARGIN, 1])
        over = (places[:, 1] >= flow.EXIT) | (steps >= flow.MAX_STEPS)
        return (
            np.column_stack([places, steps]),
            -flow.EFFORT * control**2 - (over & ~took_left_gate(places)),
            over,
        )

    def observe(self, states: rlplug.Array) -> rlplug.Array:
        return states[:, :2].astype(np.float32)


def took_left_gate(states: rlplug.Array) -> rlplug.Bools:
    return np.asarray((states[:, 1] >= flow.EXIT) & (states[:, 0] < 0.5))


def play(act: Callable[[Any], Any], count: int, seed: int) -> tuple[rlplug.Floats, rlplug.Floats]:
    """The returns of `count` episodes, and their paths, which stand still after the end."""
    tracers, rng = Tracers(), np.random.default_rng(seed)
    paths, returns, live = [tracers.initial(count, rng)], np.zeros(count), np.ones(count, bool)
    while live.any():
        states, rewards, over = tracers.step(paths[-1], act(tracers.observe(paths[-1])), rng)
        paths.append(np.where(live[:, None], states, paths[-1]))
        returns, live = returns + live * rewards, live & ~over
    return returns, np.array(paths)


def _planned(places: rlplug.Array) -> rlplug.Floats:
    controls = flow.planned_controls()
    x, y = np.rint(places.T * (len(controls) - 1)).astype(int)
    return np.asarray(controls[x, y])


class GateMeasures(rlplug.Measures):
    EPISODES = 10_000

    def of_policy(self, act: Callable[[Any], Any], seed: int, quick: bool) -> dict[str, float]:
        return {
            "left_gate": took_left_gate(
                play(act, self.EPISODES // (10 if quick else 1), seed)[1][-1]
            ).mean()
        }

    def baselines(self, seed: int) -> dict[str, dict[str, float]]:
        controllers: dict[str, Callable[[Any], Any]] = {
            "no control": lambda places: 0 * places[:, 0],
            "hand-made controller": lambda places: np.clip(3 * (places[:, 0] - 0.35), 0, 1),
            "dynamic programming": _planned,
        }
        played = {name: play(act, self.EPISODES, seed) for name, act in controllers.items()}
        return {
            name: {"return": r.mean(), "left_gate": took_left_gate(paths[-1]).mean()}
            for name, (r, paths) in played.items()
        }


class ControlPicture(rlplug.PolicyPicture):
    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        line = np.linspace(0, 1, 100, dtype=np.float32)
        places = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
        policies = {learned.label: learned.act, "dynamic programming": _planned}
        for axes, (name, act) in zip(figure.subplots(1, 2), policies.items(), strict=True):
            image = axes.imshow(
                np.reshape(act(places), (100, 100)),
                origin="lower",
                extent=(0, 1, 0, 1),
                cmap="RdBu",
                vmin=-1,
                vmax=1,
            )
            paths = play(act, 25, 0)[1]
            axes.plot(paths[..., 0], paths[..., 1], color="#20242c", lw=0.7)
            for gate, colour in zip(GATES, ("#3fa66b", "#dd5143"), strict=True):
                axes.plot(gate, (1, 1), color=colour, lw=6, clip_on=False)
            axes.set(title=name, xlabel="x", ylabel="y", ylim=(0, 1))
        figure.colorbar(image, ax=axes, label="cross-flow to the left")


make_vector = rlplug.DynamicsVectorEnv.of(FluidGate)
