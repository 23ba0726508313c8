"""Q-learning, as a student would write it."""

import numpy as np

import rlplug


class QLearning(rlplug.Agent):
    observes = acts = "discrete"
    alpha, epsilon = 0.1, 0.2

    def setup(self):
        self.q = np.zeros((self.task.observation_space.n, self.task.action_space.n))

    def explore(self, s):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.q.shape[1])
        best = np.flatnonzero(self.q[s] == self.q[s].max())
        return best[self.rng.integers(len(best))]

    def learn(self, budget):
        steps = budget.transitions(self.task.make_env(), self.explore)
        for s, a, reward, s2, terminated, truncated in steps:  # noqa: B007
            future = 0.0 if terminated else self.q[s2].max()
            target = reward + self.task.gamma * future
            self.q[s, a] += self.alpha * (target - self.q[s, a])

    def policy(self, rng):
        return lambda observations: self.q[observations].argmax(axis=1)
