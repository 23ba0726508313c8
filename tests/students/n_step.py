"""Three-step Sarsa, as a student would write it."""

import numpy as np

import rlplug


class NStepSarsa(rlplug.Agent):
    observes = acts = "discrete"
    alpha, epsilon, n = 0.1, 0.15, 3

    def setup(self):
        self.q = np.zeros((self.task.observation_space.n, self.task.action_space.n))

    def explore(self, s):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.q.shape[1])
        best = np.flatnonzero(self.q[s] == self.q[s].max())
        return best[self.rng.integers(len(best))]

    def learn(self, budget):
        gamma, waiting = self.task.gamma, []
        steps = budget.transitions(self.task.make_env(), self.explore)
        for s, a, reward, s2, terminated, truncated in steps:
            waiting.append((s, a, reward))
            future = 0.0 if terminated else self.q[s2, self.explore(s2)]
            over = terminated or truncated
            for _ in range(len(waiting) if over else len(waiting) - self.n + 1):
                paid = sum(gamma**k * step[2] for k, step in enumerate(waiting))
                target = paid + gamma ** len(waiting) * future
                state, action, _ = waiting.pop(0)
                self.q[state, action] += self.alpha * (target - self.q[state, action])

    def policy(self, rng):
        return lambda observations: self.q[observations].argmax(axis=1)
