"""A plain Gymnasium class, which knows nothing of rlplug.

rlplug train q-learning my_env.py:MyEnv
"""

import gymnasium
from gymnasium import spaces


class MyEnv(gymnasium.Env):
    """A shop orders 0 to 3 items a day.

    A sale earns 3, an item costs 1, and a night in stock 0.2.
    """

    def __init__(self, shelf=6):
        self.shelf = shelf
        self.observation_space = spaces.Discrete(shelf + 1)
        self.action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day = 0, 0
        return self.stock, {}

    def step(self, order):
        stock = min(self.stock + int(order), self.shelf)
        sold = min(stock, int(self.np_random.integers(4)))
        self.stock, self.day = stock - sold, self.day + 1
        return self.stock, 3.0 * sold - order - 0.2 * self.stock, False, self.day == 30, {}
