"""Correct agents that differ from the textbook's first one, each in its own way."""

from collections import defaultdict

import numpy as np

import rlplug


class _Table(rlplug.Agent):
    observes = acts = "discrete"
    alpha, epsilon, first = 0.1, 0.1, 0.0

    def setup(self):
        self.shape = (int(self.task.observation_space.n), int(self.task.action_space.n))
        self.q = np.full(self.shape, self.first)

    def row(self, s):
        return self.q[s]

    def explore(self, s):
        if self.rng.random() < self.epsilon:
            return self.rng.integers(self.shape[1])
        return np.argmax(self.row(s) + 1e-9 * self.rng.random(self.shape[1]))

    def learn(self, budget):
        for step in budget.transitions(self.task.make_env(), self.explore):
            self.update(*step)

    def update(self, s, a, reward, s2, terminated, truncated):
        target = reward + (not terminated) * self.task.gamma * self.future(s2)
        self.q[s, a] += self.alpha * (target - self.q[s, a])

    def future(self, s):
        return self.q[s].max()

    def policy(self, rng):
        return lambda observations: np.array([self.row(s).argmax() for s in observations])


class HastySarsa(_Table):
    """The book's settings for the cliff."""

    alpha = 0.5

    def future(self, s):
        return self.q[s, self.explore(s)]


class ExpectedSarsa(_Table):
    epsilon = 0.4

    def future(self, s):
        return (1 - self.epsilon) * self.q[s].max() + self.epsilon * self.q[s].mean()


class Optimist(_Table):
    alpha, epsilon, first = 0.5, 0.0, 20.0


class RandomBehaviour(_Table):
    alpha, epsilon = 0.02, 1.0


class SoftQ(_Table):
    def explore(self, s):
        return np.argmax(self.q[s] + self.rng.gumbel(size=self.shape[1]))

    def future(self, s):
        return 0.05 * np.logaddexp.reduce(self.q[s] / 0.05)


class OwnUnits(_Table):
    def update(self, s, a, reward, *rest):
        super().update(s, a, reward / 100, *rest)


class UpperConfidence(_Table):
    def setup(self):
        super().setup()
        self.visits = np.zeros(self.shape)

    def explore(self, s):
        bonus = 3 * np.sqrt(np.log(self.visits[s].sum() + 2) / (self.visits[s] + 1e-9))
        return np.argmax(self.q[s] + bonus)

    def update(self, s, a, *rest):
        self.visits[s, a] += 1
        self.alpha = self.visits[s, a] ** -0.7
        super().update(s, a, *rest)


class DoubleQ(_Table):
    def setup(self):
        super().setup()
        self.q = np.zeros((2, *self.shape))

    def row(self, s):
        return self.q[:, s].sum(axis=0)

    def update(self, s, a, reward, s2, terminated, truncated):
        one, other = self.q[:: 1 if self.rng.random() < 0.5 else -1]
        future = 0.0 if terminated else other[s2, one[s2].argmax()]
        one[s, a] += self.alpha * (reward + self.task.gamma * future - one[s, a])


class InADictionary(_Table):
    def setup(self):
        super().setup()
        self.q = {}

    def row(self, s):
        return np.array([self.q.get((int(s), a), 0.0) for a in range(self.shape[1])])

    def update(self, s, a, reward, s2, terminated, truncated):
        target = reward + (0.0 if terminated else self.task.gamma * self.row(s2).max())
        self.q[int(s), int(a)] = 0.8 * self.row(s)[a] + 0.2 * target


class Traces(_Table):
    def setup(self):
        super().setup()
        self.trace = np.zeros(self.shape)

    def update(self, s, a, reward, s2, terminated, truncated):
        future = 0.0 if terminated else self.q[s2, self.explore(s2)]
        self.trace[s, a] = 1.0
        self.q += self.alpha * (reward + self.task.gamma * future - self.q[s, a]) * self.trace
        self.trace *= 0.0 if terminated or truncated else 0.8 * self.task.gamma


class ActorCritic(_Table):
    """Its policy is stochastic, and it has no action values."""

    def setup(self):
        shape = (self.task.observation_space.n, self.task.action_space.n)
        self.logits, self.v = np.zeros(shape), np.zeros(shape[0])

    def explore(self, s):
        return np.argmax(self.logits[s] + self.rng.gumbel(size=self.logits.shape[1]))

    def update(self, s, a, reward, s2, terminated, truncated):
        error = reward + (not terminated) * self.task.gamma * self.v[s2] - self.v[s]
        self.v[s] += 0.1 * error
        self.logits[s] -= 0.03 * error * np.exp(self.logits[s]) / np.exp(self.logits[s]).sum()
        self.logits[s, a] += 0.03 * error

    def policy(self, rng):
        def act(observations):
            logits = self.logits[observations]
            return np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)

        return act


class PlansAtTheEnd(_Table):
    """It has no policy until its last step."""

    epsilon = 1.0

    def learn(self, budget):
        rewards, visits = np.zeros(self.shape), np.full(self.shape, 1e-9)
        moves = defaultdict(float)
        for s, a, reward, s2, terminated, _ in budget.transitions(
            self.task.make_env(), self.explore
        ):
            rewards[s, a] += reward
            visits[s, a] += 1
            moves[s, a, s2] += not terminated
        counts = np.zeros((*self.shape, self.shape[0]))
        counts[tuple(zip(*moves, strict=True))] = list(moves.values())
        for _ in range(200):
            self.q = (rewards + self.task.gamma * counts @ self.q.max(axis=1)) / visits


class Differential(_Table):
    objective = "average"
    epsilon, rate = 0.2, 0.0

    def update(self, s, a, reward, s2, terminated, truncated):
        error = reward - self.rate + (not terminated) * self.q[s2].max() - self.q[s, a]
        self.q[s, a] += self.alpha * error
        self.rate += 0.001 * error


class Predictor(rlplug.Agent):
    """TD(0), of a random policy."""

    observes = acts = "discrete"

    def setup(self):
        self.v = np.zeros(self.task.observation_space.n)

    def learn(self, budget):
        def act(s):
            return self.rng.integers(self.task.action_space.n)

        for s, _, reward, s2, terminated, _ in budget.transitions(self.task.make_env(), act):
            future = 0.0 if terminated else self.v[s2]
            self.v[s] += 0.3 * (reward + self.task.gamma * future - self.v[s])

    def values(self, observations):
        return self.v[observations]

    def policy(self, rng):
        return lambda observations: rng.integers(self.task.action_space.n, size=len(observations))
