"""TD3. DDPG is the case of one critic, no smoothing and no delay."""

from typing import Any

import numpy as np
from numba import float64, int64, void

from rlplug import Array
from rlplug_deep.bounds import SQUASHED_REACH
from rlplug_deep.compiled.compiling import kernel
from rlplug_deep.compiled.critics import BATCH, COLUMNS, TWINS, ActorAndCritics, fit_critic, stacked
from rlplug_deep.compiled.engine import finite
from rlplug_deep.compiled.network import NETWORK, Network
from rlplug_deep.compiled.replay import Batch

F = np.float32


class TD3(ActorAndCritics):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.actor = self.network(self.model.actor.mu, optimizer=self.model.actor.optimizer)
        self.actor_target = self.network(self.model.actor_target.mu)
        self.n_critics: int = self.model.critic.n_critics

    def best_actions(self, features: Array) -> Array:
        return np.asarray(np.tanh(finite(self.actor.outputs(features))).T)

    def update(self, batch: Batch, rate: float) -> None:
        model, following = self.model, np.tanh(self.actor_target.outputs(batch.next_features))
        if limit := model.target_noise_clip:
            following += (
                (model.target_policy_noise * self.normal(len(batch.rewards))).clip(-limit, limit).T
            )
            following = following.clip(-1, 1)
        _fit_critics(self.critics, self.targets, self.n_critics, batch, following, rate)
        if not model._n_updates % model.policy_delay:
            outputs, critic = self.actor.outputs(batch.features), self.critics[0]
            squashed = outputs, np.tanh(outputs), model.bound_penalty
            _improve_actor(self.actor, critic, batch.features, *squashed, rate)
            self.actor_target.weights.approach(self.actor.weights, model.tau)
            for k in range(self.n_critics):
                self.targets[k].weights.approach(self.critics[k].weights, model.tau)


@kernel(void(TWINS, TWINS, int64, BATCH, COLUMNS, float64), allocates=True)
def _fit_critics(
    critics: Any, targets: Any, n_critics: int, batch: Batch, following: Array, rate: float
) -> None:
    """Toward r + γ min Q′(s′, a′)."""
    pairs = stacked(batch.next_features, following)
    later = targets[0].outputs(pairs)[0]
    for k in range(1, n_critics):
        for n, value in enumerate(targets[k].outputs(pairs)[0]):
            later[n] = min(later[n], value)
    for k in range(n_critics):
        fit_critic(critics[k], batch, later, 1.0, rate)


@kernel(void(NETWORK, NETWORK, COLUMNS, COLUMNS, COLUMNS, float64, float64), allocates=True)
def _improve_actor(
    actor: Network,
    critic: Network,
    features: Array,
    outputs: Array,
    actions: Array,
    penalty: float,
    rate: float,
) -> None:
    """mean(−Q₁(s, a) + the penalty), where a is the tanh of the actor's last `outputs`."""
    by_values = critic.outputs(stacked(features, actions))
    by_values[:] = -1 / by_values.size
    by_outputs = critic.slopes_by_inputs(by_values)[len(features) :]
    for i, n in np.ndindex(actions.shape):
        by_outputs[i, n] *= F(1) - actions[i, n] * actions[i, n]
        excess = outputs[i, n] - min(max(outputs[i, n], -SQUASHED_REACH), SQUASHED_REACH)
        by_outputs[i, n] += 2 * penalty * excess / by_values.size
    actor.add_slopes(by_outputs)
    actor.weights.descend(rate, 1.0)
