"""bettermdptools' Q-learning on Gymnasium's Taxi. Prints steps per second."""

from time import perf_counter

import gymnasium
from bettermdptools.algorithms.rl import RL


class Counted(gymnasium.Wrapper):
    steps = 0

    def step(self, action):
        self.steps += 1
        return self.env.step(action)


env = Counted(gymnasium.make("Taxi-v4"))
rates = {"init_alpha": 0.1, "min_alpha": 0.1, "init_epsilon": 0.1, "min_epsilon": 0.1}
started = perf_counter()
RL(env).q_learning(gamma=0.99, n_episodes=2000, **rates)
print(env.steps / (perf_counter() - started))
