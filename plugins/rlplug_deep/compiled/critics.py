"""What the algorithms with an actor and Q(s, a) share: how they explore, and how critics learn."""

from typing import Any

import numba
import numpy as np

import rlplug
from rlplug import Array
from rlplug_deep.compiled.compiling import part
from rlplug_deep.compiled.network import NETWORK, Network
from rlplug_deep.compiled.off_policy import Replaying
from rlplug_deep.compiled.replay import Batch

F = np.float32
ROW, COLUMNS, TWINS = numba.float32[::1], numba.float32[:, ::1], numba.types.UniTuple(NETWORK, 2)
BATCH = numba.types.NamedTuple((COLUMNS, COLUMNS, ROW, ROW, COLUMNS), Batch)


class ActorAndCritics(Replaying):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        critic, target = self.model.critic, self.model.critic_target
        critics = [self.network(q, optimizer=critic.optimizer) for q in critic.q_networks]
        targets = [self.network(q) for q in target.q_networks]
        # A kernel takes two, whether or not they differ.
        self.critics, self.targets = (critics[0], critics[-1]), (targets[0], targets[-1])
        self.size: int = self.model.action_space.shape[0]

    def explore(self, features: Array) -> Array:
        return self.best_actions(features)

    def start(self) -> None:
        super().start()
        if noise := self.model.action_noise:
            noise.reset()

    def collect(self, budget: rlplug.Budget) -> None:
        inputs, noise = self.current_inputs(), self.model.action_noise
        if self.warming_up:
            actions = (2 * self.rng.random((len(inputs), self.size)) - 1).astype(F)
        else:
            actions = self.explore(self.features_of(inputs))
        if noise:
            actions = np.minimum(np.maximum(actions + noise(), -1), 1)
        rewards, done, cut, reached = self.step(actions)
        self.replay.add(inputs, self.practice.played, rewards, done, cut, reached)
        if noise:
            noise.reset(done)

    def normal(self, count: int) -> Array:
        """A row for each sample, as SB3 draws them."""
        return self.rng.standard_normal((count, self.size), F)


@part
def stacked(above: Array, below: Array) -> Array:
    """np.concatenate would take seconds to compile."""
    both = np.empty((len(above) + len(below), above.shape[1]), F)
    for i in range(len(both)):
        for n in range(both.shape[1]):
            both[i, n] = above[i, n] if i < len(above) else below[i - len(above), n]
    return both


@part
def fit_critic(critic: Network, batch: Batch, later: Array, weight: float, rate: float) -> None:
    """weight × mean (Q(s, a) − (r + γ later))²."""
    misses = critic.outputs(stacked(batch.features, batch.actions))
    for n in range(len(later)):
        goal = batch.rewards[n] + batch.discounts[n] * later[n]
        misses[0, n] = (misses[0, n] - goal) * F(2 * weight / len(later))
    critic.add_slopes(misses)
    critic.weights.descend(rate, 1.0)
