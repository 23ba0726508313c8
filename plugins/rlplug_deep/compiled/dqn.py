"""Deep Q-learning."""

from typing import Any

import numpy as np

import rlplug
from rlplug import Array
from rlplug_deep.compiled.engine import finite
from rlplug_deep.compiled.network import descend_together
from rlplug_deep.compiled.off_policy import Replaying
from rlplug_deep.compiled.replay import Batch
from rlplug_deep.masking import ILLEGAL


class DQN(Replaying):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.q = self.network(self.model.q_net.q_net, optimizer=self.model.policy.optimizer)
        self.target = self.network(self.model.q_net_target.q_net)

    def best_actions(self, features: Array, masks: rlplug.Bools | None = None) -> Array:
        values = finite(self.q.outputs(features))
        return np.asarray(
            (values if masks is None else np.where(masks.T, values, -np.inf)).argmax(0)
        )

    def collect(self, budget: rlplug.Budget) -> None:
        model, inputs = self.model, self.current_inputs()
        masks = self.practice.masks if self.practice.masked else None
        if not (self.warming_up or self.rng.random() < model.exploration_rate):
            actions = self.best_actions(self.features_of(inputs), masks)
        elif masks is None:
            actions = (self.rng.random(len(inputs)) * model.action_space.n).astype(np.int64)
        else:
            actions = rlplug.draw_actions(masks.astype(float), self.rng)
        outcome = self.step(actions)
        if masks is not None:
            model.replay_buffer.next_masks[model.replay_buffer.pos] = self.practice.reached_masks
        self.replay.add(inputs, np.reshape(self.practice.played, (-1, 1)), *outcome)
        model._n_calls += 1
        if not model._n_calls % (model.target_update_interval // len(inputs)):
            self.target.weights.approach(self.q.weights, model.tau)
        model.exploration_rate = model.exploration_schedule(1 - self.practice.steps / budget.total)

    def update(self, batch: Batch, rate: float) -> None:
        """Huber's loss of Q(s, a) − (r + γ max Q′(s′, ·)), over the legal actions."""
        later = self.target.outputs(batch.next_features)
        if self.practice.masked:
            later = np.where(self.replay.next_masks(), later, ILLEGAL)
        targets = batch.rewards + batch.discounts * later.max(axis=0)
        values, taken = self.q.outputs(batch.features), (batch.actions[0], np.arange(len(targets)))
        slopes = np.zeros_like(values)
        slopes[taken] = (values[taken] - targets).clip(-1, 1) / len(targets)
        self.q.add_slopes(slopes)
        descend_together([self.q.weights], rate, self.model.max_grad_norm)
