"""MushroomRL's Q-learning on Gymnasium's Taxi. Prints steps per second."""

from time import perf_counter

import gymnasium
import numpy as np
from mushroom_rl.algorithms.value import QLearning
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Discrete

STEPS = 80_000


class Taxi(Environment):
    def __init__(self):
        self.env = gymnasium.make("Taxi-v4")
        super().__init__(MDPInfo(Discrete(500), Discrete(6), 0.99, 200))

    def reset(self, state=None):
        return np.array([self.env.reset()[0]])

    def step(self, action):
        s, reward, terminated, _, info = self.env.step(int(action[0]))
        return np.array([s]), reward, terminated, info


taxi = Taxi()
core = Core(QLearning(taxi.info, EpsGreedy(Parameter(0.1)), Parameter(0.1)), taxi)
started = perf_counter()
core.learn(n_steps=STEPS, n_steps_per_fit=1, quiet=True)
print(STEPS / (perf_counter() - started))
