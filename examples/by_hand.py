"""A controller and a reward for the crane, both written by hand.

rlplug train by_hand.py:damper crane.py
rlplug train auto crane.py --train-wrapper by_hand.py:Calm
"""

import gymnasium


def damper(observation, gain=1.0):
    """The textbook controller: push the trolley after the load."""
    _angle, rate = observation
    return gain * rate


class Calm(gymnasium.Wrapper):
    """Also charges for the load's speed, which tells of a swing before the angle does."""

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward - 0.01 * observation[1] ** 2, terminated, truncated, info
