"""The flows that pull a swimmer and its target apart, for many pairs at once.

A pair's state is a row: the separation s, what the flow needs of its own, and the steps taken.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

import rlplug

START_DISTANCE = 0.2 * math.pi
MAX_GAIN = 2.0
ABC = (1.0, 0.7, 0.43)
SUBSTEPS, SUBSTEP_DISCOUNT_RATE = 20, 0.99
"""Of the simulators of Koh, Pagnier and Chertkov."""

Rng = np.random.Generator


@dataclass(frozen=True)
class Physics:
    dim: int
    strain: float
    beta: float
    kappa: float
    dt: float
    horizon: int

    @property
    def stretching(self) -> float:
        """D̃: the rate at which the Batchelor-Kraichnan flow makes the mean of |s|² grow."""
        return (self.dim + 2) * (self.dim - 1) * self.strain


class Flow(rlplug.Dynamics):
    """With `substeps`, a step is integrated and paid for as in Koh, Pagnier and Chertkov's code."""

    def __init__(self, physics: Physics, substeps: bool) -> None:
        self.physics, self.substeps = physics, substeps

    def initial(self, count: int, rng: Rng) -> rlplug.Array:
        s = rng.standard_normal((count, self.physics.dim))
        s *= START_DISTANCE / np.linalg.norm(s, axis=1, keepdims=True)
        return np.column_stack([s, self._initial_flow(count, rng), np.zeros(count)])

    def step(
        self, states: rlplug.Array, actions: Any, rng: Rng
    ) -> tuple[rlplug.Array, rlplug.Floats, rlplug.Bools]:
        p, gain = self.physics, gains_of(actions)[:, None]
        s, flow, steps = states[:, : p.dim], states[:, p.dim : -1], states[:, -1:] + 1
        if self.substeps:
            h, exposure = p.dt / SUBSTEPS, np.zeros(len(s))
            for j in range(SUBSTEPS):
                s, flow = self._substep(s, flow, gain, h, rng)
                exposure += h * math.exp(-SUBSTEP_DISCOUNT_RATE * h * j) * squared(s)
        else:
            exposure = p.dt * squared(s)
            s, flow = self._whole_step(s, flow, gain * s, rng)
        reward = -(p.beta + gain[:, 0] ** 2) * exposure
        return np.concatenate([s, flow, steps], axis=1), reward, steps[:, 0] >= p.horizon

    def observe(self, states: rlplug.Array) -> rlplug.Floats:
        p = self.physics
        left = (p.horizon - states[:, -1:]) / p.horizon
        return np.concatenate([states[:, : p.dim], *self._felt(states), left], axis=1)

    def _kick(self, shape: tuple[int, ...], time: float, rng: Rng) -> rlplug.Floats:
        return math.sqrt(self.physics.kappa * time) * rng.standard_normal(shape)

    def _felt(self, states: rlplug.Array) -> list[rlplug.Array]:
        return []

    @abstractmethod
    def _initial_flow(self, count: int, rng: Rng) -> rlplug.Array: ...

    @abstractmethod
    def _whole_step(self, s: Any, flow: Any, swimming: Any, rng: Rng) -> tuple[Any, Any]: ...

    @abstractmethod
    def _substep(self, s: Any, flow: Any, gain: Any, h: float, rng: Rng) -> tuple[Any, Any]: ...


class BatchelorKraichnan(Flow):
    """A random velocity gradient. The flow's part of the state is the latest one."""

    def __init__(self, physics: Physics, substeps: bool) -> None:
        super().__init__(physics, substeps)
        d = physics.dim
        units = np.eye(d * d).reshape(-1, d, d)
        trace = np.trace(units, axis1=1, axis2=2)[:, None, None]
        symmetric = (units + units.swapaxes(1, 2)) / 2 - trace / d * np.eye(d)
        rotation = (units - units.swapaxes(1, 2)) / 2
        # W is linear in the matrix of standard normals.
        self._mixing = (math.sqrt(d) * symmetric + math.sqrt(d + 2) * rotation).reshape(d * d, -1)

    def _increment(self, count: int, time: float, rng: Rng) -> Any:
        normals = rng.standard_normal((count, len(self._mixing)))
        return math.sqrt(self.physics.strain * time) * normals @ self._mixing

    def _initial_flow(self, count: int, rng: Rng) -> Any:
        return self._increment(count, 0.5, rng)

    def _whole_step(self, s: Any, flow: Any, swimming: Any, rng: Rng) -> tuple[Any, Any]:
        dt = self.physics.dt
        w = self._increment(len(s), dt, rng)
        return s + _times(w, s) - dt * swimming + self._kick(s.shape, dt, rng), w / dt

    def _substep(self, s: Any, flow: Any, gain: Any, h: float, rng: Rng) -> tuple[Any, Any]:
        s = s + h * (_times(flow, s) - gain * s) + self._kick(s.shape, h, rng)
        return s, (1 - h) * flow + self._increment(len(s), h, rng)


class ArnoldBeltramiChildress(Flow):
    """A steady chaotic flow. The flow's part of the state is the target's position."""

    def _initial_flow(self, count: int, rng: Rng) -> Any:
        return rng.uniform(-math.pi, math.pi, (count, 3))

    def _felt(self, states: rlplug.Array) -> list[rlplug.Array]:
        s, target = states[:, :3], states[:, 3:6]
        return [abc_velocity(target + s) - abc_velocity(target)]

    def _whole_step(self, s: Any, flow: Any, swimming: Any, rng: Rng) -> tuple[Any, Any]:
        dt, both = self.physics.dt, np.stack([flow + s, flow])
        drift = np.stack([-swimming, np.zeros_like(s)])
        k1 = abc_velocity(both) + drift
        k2 = abc_velocity(both + dt / 2 * k1) + drift
        k3 = abc_velocity(both + dt / 2 * k2) + drift
        k4 = abc_velocity(both + dt * k3) + drift
        swimmer, target = (
            both + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4) + self._kick(both.shape, dt, rng)
        )
        return swimmer - target, target

    def _substep(self, s: Any, flow: Any, gain: Any, h: float, rng: Rng) -> tuple[Any, Any]:
        both = np.stack([flow + s, flow])
        swimmer, target = both + h * abc_velocity(both) + self._kick(both.shape, h, rng)
        return swimmer - h * gain * s - target, target


def abc_velocity(places: rlplug.Array) -> rlplug.Floats:
    a, b, c = ABC
    return np.asarray(
        np.sin(places)[..., [2, 0, 1]] * [a, b, c] + np.cos(places)[..., [1, 2, 0]] * [c, a, b]
    )


def gains_of(actions: Any) -> rlplug.Floats:
    return np.minimum(
        np.maximum(np.asarray(actions, np.float64).reshape(len(actions)), 0.0), MAX_GAIN
    )


def squared(vectors: rlplug.Array) -> rlplug.Floats:
    return np.asarray(np.einsum("ni,ni->n", vectors, vectors))


def _times(matrices: rlplug.Array, vectors: rlplug.Array) -> rlplug.Floats:
    return np.asarray(np.einsum("nij,nj->ni", matrices.reshape(*vectors.shape, -1), vectors))
