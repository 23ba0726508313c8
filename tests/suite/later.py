"""Plain classes that were written after the defaults were tuned. None has been tuned on."""

# Gymnasium declares `metadata` as a plain dict on the class.
# ruff: noqa: RUF012

import math

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Evaporator(gym.Env):
    """Keep a syrup's level and density with two valves, whose effects are mixed."""

    metadata = {"gamma": 0.97}
    SET_POINT = np.array([1.5, 1310.0])

    def __init__(self):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = spaces.Box(0.0, 100.0, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.error = self.np_random.uniform(-1, 1, 2) * [0.2, 15.0]
        return self.SET_POINT + self.error, {}

    def step(self, action):
        feed, steam = action[0] - 40, action[1] - 65
        level, density = self.error
        cost = 900 * level**2 + 0.2 * density**2 + 0.05 * (feed**2 + steam**2)
        level += 0.003 * feed - 0.002 * steam + self.np_random.normal(0, 0.01)
        density += -0.04 * density - 0.08 * feed + 0.15 * steam + self.np_random.normal(0, 0.8)
        self.error = np.array([level, density])
        return self.SET_POINT + self.error, -float(cost), False, False, {}


class Reservoir(gym.Env):
    """Release water for power, whose price falls with the amount. Cubic metres and money."""

    metadata = {"gamma": 0.96}

    def __init__(self):
        self.observation_space = spaces.Box(0.0, 8e7, (1,), np.float64)
        self.action_space = spaces.Box(0.0, 3e7, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.volume = 2e7
        return np.array([self.volume]), {}

    def step(self, action):
        released = min(float(action[0]), self.volume)
        income = 400 * math.sqrt(released) * (0.6 + 0.4 * self.volume / 8e7)
        self.volume = min(self.volume - released + self.np_random.gamma(2.0, 4e6), 8e7)
        return np.array([self.volume]), income, False, False, {}


class Savings(gym.Env):
    """Spend a share of one's wealth each year, for its square root. The rest earns at random."""

    metadata = {"gamma": 0.9}

    def __init__(self):
        self.observation_space = spaces.Box(0.0, 1e6, (1,), np.float32)
        self.action_space = spaces.Box(0.0, 1.0, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wealth = 30_000.0
        return np.float32([self.wealth]), {}

    def step(self, action):
        spent = float(action[0]) * self.wealth
        wage = 20_000.0 if self.np_random.random() < 0.8 else 2_000.0
        self.wealth = min(1.04 * (self.wealth - spent) + wage, 1e6)
        return np.float32([self.wealth]), math.sqrt(spent), False, False, {}


class Ferry(gym.Env):
    """Cross a river that is fastest in the middle, and land at the pier in the fewest steps."""

    observation_space = spaces.Box(np.float32([-300, 0]), np.float32([300, 200]))
    action_space = spaces.Box(0.0, 180.0, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.y = self.np_random.uniform(-40, 40), 0.0
        return np.float32([self.x, self.y]), {}

    def step(self, action):
        heading = math.radians(float(action[0]))
        current = 4.0 * math.sin(math.pi * self.y / 200)
        self.x = min(max(self.x + 5 * math.cos(heading) + current, -300), 300)
        self.y = min(self.y + 5 * math.sin(heading), 200)
        landed = math.hypot(self.x, self.y - 200) < 15
        return np.float32([self.x, self.y]), -1.0, landed, False, {}


class Server(gym.Env):
    """Choose how fast to serve a queue of at most 30 jobs. Speed costs, and so does waiting."""

    observation_space = spaces.Discrete(31)
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.jobs = 10
        return self.jobs, {}

    def step(self, action):
        cost = 0.02 * self.jobs + 0.03 * action**2
        served = self.np_random.random() < 0.1 + 0.2 * action
        arrived = self.np_random.random() < 0.45
        self.jobs = min(max(self.jobs - served, 0) + arrived, 30)
        return int(self.jobs), -float(cost), False, False, {}
