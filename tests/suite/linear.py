"""Plain Gymnasium classes with linear dynamics and quadratic costs, in their owners' units."""

# Gymnasium declares `metadata` as a plain dict on the class.
# ruff: noqa: RUF012

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class OpticalTrap(gym.Env):
    """Hold a Brownian bead at the origin by moving the centre of its trap. Metres and joules."""

    def __init__(self, stiffness=1e-6, drag=1e-8, temperature=295.0, dt=2e-3):
        self.k = stiffness
        self.decay = math.exp(-stiffness * dt / drag)
        self.kick = math.sqrt(1.380649e-23 * temperature / stiffness * (1 - self.decay**2))
        self.observation_space = Box(-np.inf, np.inf, (1,), np.float64)
        self.action_space = Box(-1e-6, 1e-6, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-2e-7, 2e-7)
        self.trajectory = [self.x]
        return np.array([self.x]), {}

    def step(self, action):
        centre = float(np.clip(action[0], -1e-6, 1e-6))
        energy = 0.5 * self.k * (self.x**2 + 0.02 * centre**2)
        self.x = centre + (self.x - centre) * self.decay + self.kick * self.np_random.normal()
        self.trajectory.append(self.x)
        return np.array([self.x]), -energy, False, False, {}


class Reactor(gym.Env):
    """Keep an exothermic vat at 293 K through its jacket. Cooling is in watts, cost in money."""

    metadata = {"gamma": 0.98}

    def __init__(self):
        self.observation_space = Dict(
            vat=Box(0, 1000, (1,), np.float64), jacket=Box(0, 1000, (1,), np.float64)
        )
        self.action_space = Box(0, 1e9, (1,), np.float64)

    def _readings(self):
        return {"vat": np.array([self.vat]), "jacket": np.array([self.jacket])}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.vat = self.np_random.uniform(291, 297)
        self.jacket = 283.0
        self.minutes, self.bill = 0, 0.0
        return self._readings(), {}

    def step(self, action):
        cooling = min(max(float(action[0]), 0.0), 1e9)
        cost = 2e5 * (self.vat - 293) ** 2 + 1e-4 * cooling + 4e-11 * (cooling - 4e8) ** 2
        exchange = 4e7 * (self.vat - self.jacket)
        reaction = 4e8 + 8e6 * (self.vat - 293)
        self.vat += 60 * (reaction - exchange) / 2.4e10 + self.np_random.normal(0, 0.2)
        self.jacket += 60 * (exchange - cooling) / 1.2e10
        self.minutes += 1
        self.bill += cost
        return self._readings(), -cost, False, self.minutes >= 240, {"bill": self.bill}


class TwoCarts(gym.Env):
    """Bring two carts joined by a spring to rest at the origin, pushing only the first."""

    def __init__(self):
        self.dt, self.spring, self.friction, self.max_steps = 0.1, 2.0, 0.05, 200
        self.observation_space = Box(-np.inf, np.inf, (4,), np.float32)
        self.action_space = Box(-8.0, 8.0, (1,), np.float32)
        self.state = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = tuple(self.np_random.uniform(-1, 1, 4) * [1, 1, 0.5, 0.5])
        self.elapsed = 0
        return np.array(self.state, dtype=np.float32), {}

    def step(self, action):
        x1, x2, v1, v2 = self.state
        force = float(np.clip(action, -8, 8)[0])
        cost = x1**2 + x2**2 + 0.1 * (v1**2 + v2**2) + 0.2 * force**2
        pull = self.spring * (x2 - x1)
        v1 += self.dt * (force + pull - self.friction * v1)
        v2 += self.dt * (-pull - self.friction * v2)
        self.state = (x1 + self.dt * v1, x2 + self.dt * v2, v1, v2)
        self.elapsed += 1
        truncated = self.elapsed >= self.max_steps
        return np.array(self.state, dtype=np.float32), -float(cost), False, truncated, {}


class HeatedRod(gym.Env):
    """Level the temperature of 50 segments of an insulated rod with five heat pumps."""

    def __init__(self, n=50):
        self.pumps = np.arange(5, n, 10)
        self.u = np.zeros(n)
        self.observation_space = Box(-np.inf, np.inf, (n,), np.float64)
        self.action_space = Box(-3.0, 3.0, (len(self.pumps),), np.float32)
        self.rng = np.random.default_rng()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.u[:] = self.rng.uniform(-1, 1) + self.rng.uniform(-0.5, 0.5, self.u.size)
        return self.u.copy(), {}

    def step(self, action):
        heat = np.clip(action, -3, 3).astype(float)
        cost = self.u @ self.u + 2 * heat @ heat
        flux = 0.3 * np.diff(self.u)
        self.u[:-1] += flux
        self.u[1:] -= flux
        self.u[self.pumps] += heat
        self.u += 0.05 * self.rng.standard_normal(self.u.size)
        return self.u.copy(), -float(cost), False, False, {}


class Docking(gym.Env):
    """Be at the port and at rest after exactly 25 steps, on little fuel, in spite of gusts."""

    metadata = {"gamma": 1.0}

    def __init__(self):
        self.observation_space = Dict(motion=Box(-np.inf, np.inf, (2,), float), time=Discrete(26))
        self.action_space = Box(-4.0, 4.0, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.pos = self.np_random.uniform(2, 4)
        self.vel = self.np_random.uniform(-0.5, 0.5)
        self.t = 0
        return {"motion": np.array([self.pos, self.vel]), "time": self.t}, {}

    def step(self, action):
        thrust = float(np.clip(action[0], -4, 4))
        self.pos += 0.2 * self.vel + 0.02 * thrust
        self.vel += 0.2 * thrust + self.np_random.normal(0, 0.04)
        self.t += 1
        reward = -(thrust**2)
        if self.t == 25:
            reward -= 20 * self.pos**2 + 10 * self.vel**2
        observation = {"motion": np.array([self.pos, self.vel]), "time": self.t}
        return observation, reward, self.t == 25, False, {}


class Levitator(gym.Env):
    """Hold a steel ball 12 mm below a magnet, about which it is unstable. Metres and amperes."""

    def __init__(self):
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = Box(0.0, 1.6, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gap, self.speed = 0.012 + self.np_random.uniform(-5e-4, 5e-4), 0.0
        return np.array([self.gap, self.speed]), {}

    def step(self, action):
        extra, away = float(action[0]) - 0.8, self.gap - 0.012
        cost = (away / 1e-3) ** 2 + 10 * extra**2
        self.speed += 2e-3 * (1635 * away - 24.5 * extra) + self.np_random.normal(0, 2e-4)
        self.gap += 2e-3 * self.speed
        return np.array([self.gap, self.speed]), -cost, False, False, {}
