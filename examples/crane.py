"""A plain Gymnasium class in SI units, which knows nothing of rlplug.

rlplug train ppo crane.py
"""

import math

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Crane(gymnasium.Env):
    """A load swings on a rope in gusts. Calm it by accelerating the trolley, which costs."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(-1.0, 1.0, (1,), np.float64)

    def __init__(self, rope=5.0):
        self.rope = rope

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.rate = self.np_random.uniform(-1, 1), 0.0
        return np.array([self.angle, self.rate]), {}

    def step(self, action):
        push, dt = float(action[0]), 0.2
        pull = -(9.81 * math.sin(self.angle) + push * math.cos(self.angle)) / self.rope
        self.rate += dt * pull + self.np_random.normal(0, 0.01)
        self.angle += dt * self.rate
        cost = dt * (self.angle**2 + 0.05 * push**2)
        return np.array([self.angle, self.rate]), -cost, False, False, {}
