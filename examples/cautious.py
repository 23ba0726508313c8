"""A new TD rule, which runs compiled: rlplug train cautious.py:Cautious gridworld"""

from rlplug_tabular import TDAgent


class Cautious(TDAgent):
    """Q-learning that expects one action in a hundred to go as badly as it can."""

    @staticmethod
    def target(reward, discount, q_next):
        return reward + discount * (0.99 * q_next.max() + 0.01 * q_next.min())
