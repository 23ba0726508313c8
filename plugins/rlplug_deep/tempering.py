"""Keeps rare far-off states from dominating what is learned.

A state weighs 1 / (1 + the mean square of its first `numbers` standardised inputs). A positive
weight that depends on the state alone changes no state's best action.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer

import rlplug


def weights_of(inputs: rlplug.Array, numbers: int) -> rlplug.Array:
    return np.asarray(
        1 / (1 + np.einsum("...i,...i", inputs[..., :numbers], inputs[..., :numbers]) / numbers)
    )


class TemperedBuffer(RolloutBuffer):
    """Multiplies each advantage by its state's weight."""

    def __init__(self, *arguments: Any, numbers: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._numbers = numbers

    def weights(self) -> rlplug.Array:
        return weights_of(self.observations, self._numbers)

    def compute_returns_and_advantage(self, last_values: Any, dones: rlplug.Array) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        self.advantages *= self.weights()


class TemperedReplay(ReplayBuffer):
    """Draws each transition by the square of its state's weight, since errors are squared."""

    def __init__(self, *arguments: Any, numbers: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._numbers = numbers

    def sample(self, batch_size: int, env: Any = None) -> Any:
        drawn: Any = super().sample(2 * batch_size, env)
        weights = weights_of(drawn.observations.cpu().numpy(), self._numbers) ** 2
        kept = np.argpartition(np.random.standard_exponential(len(weights)) / weights, batch_size)[
            :batch_size
        ]
        return drawn._make(None if part is None else part[kept] for part in drawn)
