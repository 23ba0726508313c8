"""Simulators with the habits of real ones. Tests name them by file, as users do."""

import itertools
import os
import random
import time
from functools import partial
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class Match(gymnasium.Env):
    """Ten coins are shown in turn, and naming one earns 1. The best return is 10, and chance 5."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)
    saved = ("coin", "tosses")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin, self.tosses = self.toss(), 0
        return self.coin, {}

    def step(self, action):
        reward = float(action == self.coin)
        self.coin, self.tosses = self.toss(), self.tosses + 1
        return self.coin, reward, self.tosses == 10, False, {}

    def toss(self):
        return int(self.np_random.integers(2))


class SeedsNumpy(Match):
    saved = Match.saved

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset()

    def toss(self):
        return np.random.randint(2)


class UsesRandom(Match):
    def toss(self):
        return random.randrange(2)


class SeedsItself(Match):
    def __init__(self):
        self.rng = np.random.default_rng(42)

    def toss(self):
        return int(self.rng.integers(2))


class FallsBackOnZero(SeedsItself):
    saved = Match.saved

    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed or 0)
        return super().reset()


class InAClosure(Match):
    def __init__(self):
        draw = random.Random(42).randrange
        self.toss = lambda: draw(2)


class HidesItsGenerator(Match):
    """As a C library does, whose generator has a fixed seed."""

    def __init__(self):
        self.toss = partial(next, map(random.Random(42).randrange, itertools.repeat(2)))


LIBRARY = {}


class InAModule(Match):
    saved = None
    coin = property(lambda _: LIBRARY["coin"], lambda _, coin: LIBRARY.update(coin=coin))


class PaysAtTheEnd(gymnasium.Env):
    """It is slow, and only its last step draws, and pays the count that it keeps in a module."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, length, noisy=False):
        self.length, self.noisy = length, noisy

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        time.sleep(0.02)
        self.steps += 1
        if not self.noisy:
            LIBRARY["count"] = LIBRARY.get("count", 0) * (self.steps > 1) + 1
        if self.steps < self.length:
            return 0, 0.0, False, False, {}
        return 0, np.random.random() if self.noisy else LIBRARY["count"], True, False, {}


class Licensed(Match):
    taken = False

    def __init__(self):
        if type(self).taken:
            raise RuntimeError("the solver is already running")
        type(self).taken = True

    def close(self):
        type(self).taken = False


class NeverReleased(Licensed):
    taken = False

    def close(self):
        pass


class DrawsItsProblem(gymnasium.Env):
    """One of twenty arms pays."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(20)

    def __init__(self):
        self.best = self.np_random.integers(20)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(action == self.best), True, False, {}


class SeedsFromTheClock(DrawsItsProblem):
    def __init__(self):
        self.prize = random.Random(time.time_ns()).random()

    def step(self, action):
        return 0, self.prize, True, False, {}


class Corridor(gymnasium.Env):
    """Whatever is done, the prize comes with the last step."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, length=1500):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.steps == self.length), self.steps == self.length, False, {}


class Troubled(Match):
    """While the file `trouble` exists, it does what that says at its 300th step.

    Each process that builds one leaves a file with its id.
    """

    metadata: ClassVar = {"max_step_seconds": 2}
    saved = (*Match.saved, "steps")

    def __init__(self):
        self.steps = 0
        Path(f"{os.getpid()}.pid").touch()

    def step(self, action):
        self.steps += 1
        if self.steps == 300 and Path("trouble").exists() and not self.on_trial():
            Path("reached").touch()
            exec(Path("trouble").read_text())
        return super().step(action)

    def on_trial(self):
        return not Path("run/run.json").exists()


class Slow(Match):
    """It notes each instance and each step in a file."""

    def __init__(self, seconds=0.02, stated=None):
        self.seconds, self.metadata = seconds, {"step_seconds": stated or seconds}
        self.note("instances")

    def step(self, action):
        time.sleep(self.seconds)
        self.note("steps")
        return super().step(action)

    def note(self, what):
        with Path(what).open("a") as file:
            file.write(".")


class Lanes(VectorEnv):
    """`Match` in arrays. A lane resets with the step after its end. It takes no `reset_mask`."""

    metadata: ClassVar = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    single_observation_space, single_action_space = spaces.Discrete(2), spaces.Discrete(2)
    saved = ("coins", "tosses")

    def __init__(self, num_envs=4):
        self.num_envs = num_envs
        self.observation_space = self.action_space = batch_space(spaces.Discrete(2), num_envs)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins = self.np_random.integers(2, size=self.num_envs)
        self.tosses = np.zeros(self.num_envs, int)
        return self.coins.copy(), {}

    def step(self, actions):
        with Path("lanes").open("a") as file:
            file.write(f"{self.num_envs}\n")
        over = self.tosses == 10
        rewards = (actions == self.coins) & ~over
        self.coins = self.np_random.integers(2, size=self.num_envs)
        self.tosses = np.where(over, 0, self.tosses + 1)
        never = np.zeros(self.num_envs, bool)
        return self.coins.copy(), rewards.astype(float), self.tosses == 10, never, {}
