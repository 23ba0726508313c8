"""REINFORCE with a baseline in torch, as a student would write it."""

import numpy as np
import torch

import rlplug


class Reinforce(rlplug.Agent):
    observes = acts = "discrete"
    bootstraps = False
    batch, bonus = 200, 0.02

    def setup(self):
        shape = (self.task.observation_space.n, self.task.action_space.n)
        self.logits = torch.nn.Parameter(torch.zeros(shape))
        self.baseline = torch.nn.Parameter(torch.zeros(shape[0]))
        self.optimizer = torch.optim.Adam([self.logits, self.baseline], lr=0.05)

    def explore(self, s):
        logits = self.logits.detach().numpy()[s]
        return np.argmax(logits + self.rng.gumbel(size=len(logits)))

    def learn(self, budget):
        episode, batch = [], []
        steps = budget.transitions(self.task.make_env(), self.explore)
        for s, a, reward, s2, terminated, truncated in steps:  # noqa: B007
            episode.append((s, a, reward))
            if terminated or truncated:
                total = 0.0
                for state, action, paid in episode[::-1]:
                    total = paid + self.task.gamma * total
                    batch.append((state, action, total))
                episode.clear()
                if len(batch) > self.batch:
                    self.update(*(torch.tensor(np.array(c)) for c in zip(*batch, strict=True)))
                    batch.clear()

    def update(self, states, actions, returns):
        choice = torch.distributions.Categorical(logits=self.logits[states])
        advantages = returns - self.baseline[states]
        gain = choice.log_prob(actions) * advantages.detach() + self.bonus * choice.entropy()
        self.optimizer.zero_grad()
        (advantages**2 - gain).mean().backward()
        self.optimizer.step()

    def policy(self, rng):
        return lambda observations: self.logits.detach().numpy()[observations].argmax(axis=1)
