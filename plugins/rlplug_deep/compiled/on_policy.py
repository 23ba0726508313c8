"""PPO and the vanilla policy gradient. Each states a loss, and hands its slopes to the networks."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug import Array
from rlplug_deep.compiled.engine import Engine, finite
from rlplug_deep.compiled.heads import Categorical, Gaussian
from rlplug_deep.compiled.network import descend_together
from rlplug_deep.masking import ILLEGAL
from rlplug_deep.tempering import weights_of

CHUNK = 1024
"""A large batch is learned from in pieces, which fit the processor's cache."""


class Rollout(NamedTuple):
    """The last index counts the copies of the first step, then those of the second, and so on."""

    features: Array
    outputs: Array
    """With `ILLEGAL` for each action that was masked."""
    actions: Array
    rewards: Array
    """Scaled, and with the value of what follows a truncation."""
    discounts: Array
    """γ, or 0 where the episode is over."""


class OnPolicy(Engine):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        policy, space = self.model.policy, self.model.action_space
        hidden, adam = policy.mlp_extractor, policy.optimizer
        self.actor = self.network(hidden.policy_net, policy.action_net, optimizer=adam)
        self.critic = self.network(hidden.value_net, policy.value_net, optimizer=adam)
        self.continuous = isinstance(space, spaces.Box)
        counts = None if self.continuous else getattr(space, "nvec", None)
        self.head: Gaussian | Categorical = (
            Gaussian(policy, learns_spread=not self.config.spread)
            if self.continuous
            else Categorical(np.array([space.n]) if counts is None else counts)
        )

    @abstractmethod
    def learn_from(self, rollout: Rollout, rate: float) -> None: ...

    def best_actions(self, features: Array) -> Array:
        return self.head.mode(self.actor.outputs(features)).T

    def drawn_actions(self, features: Array, rng: np.random.Generator) -> Array:
        return self.head.draw(self.actor.outputs(features), rng).T

    def round(self, budget: rlplug.Budget) -> None:
        steps = [self._collect() for _ in range(self.config.n_steps)]
        self.learn_from(
            Rollout(*(np.concatenate(x, axis=-1) for x in zip(*steps, strict=True))), self.rate
        )

    def _collect(self) -> Rollout:
        features, gamma = self.features_of(self.current_inputs()), self.model.gamma
        outputs = finite(self.actor.outputs(features))
        if self.practice.masked:
            outputs = np.where(self.practice.masks.T, outputs, ILLEGAL)
        actions = self.head.draw(outputs, self.rng)
        # `Outputs` clips a continuous action to its bounds.
        rewards, done, cut, reached = self.step(actions.T)
        rewards = self.normaliser.shown_rewards(rewards, done & ~cut, done, self.current_inputs())
        if gamma and np.count_nonzero(cut):
            rewards[cut] += gamma * self.critic.outputs(self.features_of(reached[cut]))[0]
        return Rollout(features, outputs, actions, rewards, np.float32(gamma) * ~done)

    def outputs_now(self, features: Array, then: Array | None = None) -> Array:
        """The actor's, under the masks of those that it gave `then`."""
        outputs = self.actor.outputs(features)
        return outputs if then is None else np.where(then == ILLEGAL, ILLEGAL, outputs)

    def last_values(self) -> Array:
        return np.asarray(self.critic.outputs(self.features_of(self.current_inputs()))[0])

    def advantages(self, rollout: Rollout) -> tuple[Array, Array]:
        """Σ (γλ)ᵏ δ of Schulman et al., 2016, and the returns that they imply."""
        values, last = self.critic.outputs(rollout.features)[0], self.last_values()
        later = np.concatenate((values[len(last) :], last))
        surprises = rollout.rewards + rollout.discounts * later - values
        sums = summed_onward(surprises, self.config.gae_lambda * rollout.discounts, 0 * last)
        return self.tempered(sums, rollout), sums + values

    def bounded(self, slopes: Array, outputs: Array, count: int) -> Array:
        """With those of the penalty: the mean square of the mean action's excess over ±1."""
        if weight := self.model.bound_penalty:
            slopes += (outputs - np.minimum(np.maximum(outputs, -1), 1)) * (2 * weight / count)
        return slopes

    def tempered(self, advantages: Array, rollout: Rollout) -> Array:
        if not self.config.temper:
            return advantages
        return np.asarray(advantages * weights_of(rollout.features.T, self.numbers))


class PPO(OnPolicy):
    @property
    def batch_size(self) -> int:
        return int(min(self.config.batch_size, self.config.n_steps * self.config.n_envs))

    def learn_from(self, rollout: Rollout, rate: float) -> None:
        before = self.head.log_chances(rollout.outputs, rollout.actions)
        columns = [rollout.features, rollout.actions, before, *self.advantages(rollout)]
        columns += [rollout.outputs] * self.practice.masked
        size = self.config.batch_size
        for _ in range(self.config.n_epochs):
            order = self.rng.permutation(len(before))
            for first in range(0, len(order), size):
                self._update(rate, *(x.take(order[first : first + size], -1) for x in columns))
            self.model._n_updates += 1

    def _update(
        self,
        rate: float,
        features: Array,
        actions: Array,
        before: Array,
        advantages: Array,
        returns: Array,
        then: Array | None = None,
    ) -> None:
        """mean(−min(ρA, clip(ρ)A) − c entropy + c′ (V − return)²), where ρ = π / π_before."""
        model, count, reach = self.model, len(before), self.config.clip_range
        advantages = standardised(advantages) if count > 1 else advantages
        outputs = self.outputs_now(features, then)
        ratios = np.exp(self.head.log_chances(outputs, actions) - before)
        gains, allowed = advantages * ratios, np.minimum(np.maximum(ratios, 1 - reach), 1 + reach)
        gains[gains > advantages * allowed] = 0
        slopes = self.head.slopes(gains / -count, -model.ent_coef / count)
        self.actor.add_slopes(self.bounded(slopes, outputs, count))
        self.critic.add_slopes(
            (self.critic.outputs(features) - returns) * (2 * model.vf_coef / count)
        )
        descend_together(
            [self.actor.weights, self.critic.weights, *self.head.weights], rate, model.max_grad_norm
        )


class VPG(OnPolicy):
    @property
    def batch_size(self) -> int:
        return int(
            min(max(CHUNK, self.config.value_batch_size), self.config.n_steps * self.config.n_envs)
        )

    def learn_from(self, rollout: Rollout, rate: float) -> None:
        if self.model.value_steps:
            returns = summed_onward(rollout.rewards, rollout.discounts, self.last_values())
            self._improve_policy(rollout, self.advantages(rollout)[0], rate)
            self._fit_value(rollout.features, returns)
        else:
            self._improve_policy(rollout, self.tempered(rollout.rewards, rollout), rate)
        self.model._n_updates += 1

    def _improve_policy(self, rollout: Rollout, advantages: Array, rate: float) -> None:
        """mean(−A log π − c entropy + the square of the mean action's excess over its bounds)."""
        count, by_log_chances = len(advantages), standardised(advantages) / -len(advantages)
        for first in range(0, count, CHUNK):
            some = slice(first, first + CHUNK)
            then = rollout.outputs[:, some] if self.practice.masked else None
            outputs = self.outputs_now(rollout.features[:, some], then)
            self.head.log_chances(outputs, rollout.actions[:, some])
            slopes = self.head.slopes(by_log_chances[some], -self.model.ent_coef / count)
            self.actor.add_slopes(self.bounded(slopes, outputs, count))
        descend_together([self.actor.weights, *self.head.weights], rate, self.model.max_grad_norm)

    def _fit_value(self, features: Array, returns: Array) -> None:
        """mean (V − reward-to-go)²."""
        model, size = self.model, min(self.model.value_batch_size, len(returns))
        for _ in range(model.value_steps):
            some = (self.rng.random(size) * len(returns)).astype(np.intp)
            self.critic.add_slopes(
                (self.critic.outputs(features.take(some, 1)) - returns[some]) * (2 / size)
            )
            descend_together([self.critic.weights], model.value_learning_rate, model.max_grad_norm)


def summed_onward(terms: Array, factors: Array, last: Array) -> Array:
    """sum[t] = term[t] + factor[t] × sum[t + 1], for each copy, ending in `last`."""
    sums, factors = terms.reshape(-1, len(last)).copy(), factors.reshape(-1, len(last))
    for step in reversed(range(len(sums))):
        last = sums[step] = sums[step] + factors[step] * last
    return sums.ravel()


def standardised(advantages: Array) -> Array:
    centred = advantages - np.add.reduce(advantages) / len(advantages)
    spread = np.sqrt(np.add.reduce(centred * centred) / (len(advantages) - 1))
    return np.asarray(centred / (spread + 1e-8))
