"""rlplug train hysteretic gridworld --plugin hysteretic.py"""

import numpy as np

import rlplug


class Hysteretic(rlplug.Agent):
    """Q-learning that believes good news faster than bad."""

    class Config(rlplug.Config):
        up: float = 0.5
        down: float = 0.05

    saved = ("q",)

    def setup(self):
        self.q = np.zeros((self.task.observation_space.n, self.task.action_space.n))

    def learn(self, budget):
        def act(s):
            explore = self.rng.random() < 0.2
            return self.rng.integers(self.q.shape[1]) if explore else self.q[s].argmax()

        for s, a, r, s2, terminated, _ in budget.transitions(self.task.make_env(), act):
            error = r + (not terminated) * self.task.gamma * self.q[s2].max() - self.q[s, a]
            self.q[s, a] += error * (self.config.up if error > 0 else self.config.down)

    def policy(self, rng):
        return lambda observations: self.q[observations].argmax(axis=1)


@rlplug.hookimpl
def rlplug_register(registry):
    registry.agent("hysteretic", Hysteretic, observes="discrete", acts="discrete")
