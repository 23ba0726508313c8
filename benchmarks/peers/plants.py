"""Plain classes whose step sleeps, computes, or is quick."""

import time

import gymnasium
import numpy as np
from gymnasium import spaces


class Quick(gymnasium.Env):
    """A damped chain of masses, pushed at one end. A step takes about 20 µs."""

    observation_space = spaces.Box(-np.inf, np.inf, (8,), np.float32)
    action_space = spaces.Box(-1.0, 1.0, (1,), np.float32)
    coupling = np.eye(4, k=1) + np.eye(4, k=-1) - 2 * np.eye(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.v, self.steps = self.np_random.normal(size=4), np.zeros(4), 0
        return self.observe(), {}

    def step(self, action):
        for _ in range(3):
            self.v += 0.05 * (self.coupling @ self.x - 0.1 * self.v)
            self.v[0] += 0.05 * action[0]
            self.x += 0.05 * self.v
        self.steps += 1
        return self.observe(), -float(self.x @ self.x), self.steps == 100, False, {}

    def observe(self):
        return np.concatenate([self.x, self.v]).astype(np.float32)


class Sleeping(Quick):
    def step(self, action):
        time.sleep(0.005)
        return super().step(action)


class Computing(Quick):
    def step(self, action):
        until = time.thread_time() + 0.005
        while time.thread_time() < until:
            pass
        return super().step(action)
