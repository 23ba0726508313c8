"""Every-visit Monte Carlo control, as a student would write it."""

import numpy as np

import rlplug


class MonteCarlo(rlplug.Agent):
    observes = acts = "discrete"
    bootstraps = False
    epsilon, least_step = 0.2, 0.02

    def setup(self):
        self.q = np.zeros((self.task.observation_space.n, self.task.action_space.n))
        self.visits = np.zeros_like(self.q)

    def explore(self, s):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.q.shape[1])
        best = np.flatnonzero(self.q[s] == self.q[s].max())
        return best[self.rng.integers(len(best))]

    def learn(self, budget):
        episode = []
        steps = budget.transitions(self.task.make_env(), self.explore)
        for s, a, reward, s2, terminated, truncated in steps:  # noqa: B007
            episode.append((s, a, reward))
            if terminated or truncated:
                total = 0.0
                for state, action, paid in episode[::-1]:
                    total = paid + self.task.gamma * total
                    self.visits[state, action] += 1
                    step = max(1 / self.visits[state, action], self.least_step)
                    self.q[state, action] += step * (total - self.q[state, action])
                episode.clear()

    def policy(self, rng):
        return lambda observations: self.q[observations].argmax(axis=1)
