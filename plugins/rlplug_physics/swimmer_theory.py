"""Exact values in the Batchelor-Kraichnan flow. docs/envs/swimmer.md derives them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

import rlplug
from rlplug_physics.swimmer_flows import MAX_GAIN, START_DISTANCE, Physics, gains_of, squared


@dataclass(frozen=True)
class Quadratic:
    """Vₙ(s) = −(bₙ |s|² + cₙ), for n from 0 to the horizon, under the gains φₙ."""

    gains: rlplug.Floats
    b: rlplug.Floats
    c: rlplug.Floats

    @property
    def start_value(self) -> float:
        return -float(self.b[0] * START_DISTANCE**2 + self.c[0])


@lru_cache(maxsize=32)
def value_of_gains(p: Physics, gamma: float, gains: float | tuple[float, ...] | None) -> Quadratic:
    """The value of a fixed gain, of one gain for each step or, with None, of the best gains."""
    played, b, c = np.zeros(p.horizon), np.zeros(p.horizon + 1), np.zeros(p.horizon + 1)
    played[:] = 0.0 if gains is None else gains
    for n in reversed(range(p.horizon)):
        ahead = gamma * b[n + 1]
        if gains is None:
            played[n] = min(ahead / (1 + ahead * p.dt), MAX_GAIN)
        growth = (1 - played[n] * p.dt) ** 2 + p.stretching * p.dt
        b[n] = (p.beta + played[n] ** 2) * p.dt + growth * ahead
        c[n] = gamma * c[n + 1] + p.dim * p.kappa * p.dt * ahead
    return Quadratic(played, b, c)


def steps_taken(p: Physics, observations: rlplug.Array) -> rlplug.Ints:
    return np.asarray(np.rint((1 - observations[:, -1]) * p.horizon), np.intp)


class SwimmerOptimum(rlplug.Optimum):
    def __init__(self, physics: Physics) -> None:
        self.physics = physics

    def value(self, gamma: float) -> float:
        return value_of_gains(self.physics, gamma, None).start_value

    def regret(self, observations: Any, actions: Any, gamma: float) -> rlplug.Floats:
        p, best = self.physics, value_of_gains(self.physics, gamma, None)
        n = steps_taken(p, observations)
        ahead = gamma * best.b[n + 1]
        unbounded = ahead / (1 + ahead * p.dt)
        excess = (gains_of(actions) - unbounded) ** 2 - (best.gains[n] - unbounded) ** 2
        return p.dt * (1 + ahead * p.dt) * excess * squared(observations[:, : p.dim])


class SwimmerCritic(rlplug.Critic):
    def __init__(self, physics: Physics, exact: bool) -> None:
        self.physics, self.exact = physics, exact

    @property
    def baseline(self) -> rlplug.Floats:
        """The best gain in the steady state."""
        rate = self.physics.stretching
        return np.array([min((rate + math.sqrt(rate**2 + 4 * self.physics.beta)) / 2, MAX_GAIN)])

    def values(self, observations: Any, gamma: float, baseline: Any = None) -> rlplug.Floats:
        p, gain = self.physics, np.asarray(self.baseline if baseline is None else baseline).item()
        value, n = value_of_gains(p, gamma, float(gain)), steps_taken(p, observations)
        return -(value.b[n] * squared(observations[:, : p.dim]) + value.c[n])
