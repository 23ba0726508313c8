"""Keeps rare far-off states from dominating the policy gradient."""

from typing import Any

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer

import rlplug


class TemperedBuffer(RolloutBuffer):
    """Divides each advantage by 1 + the mean square of the first `numbers` inputs.

    A positive weight that depends on the state alone changes no state's best action.
    """

    def __init__(self, *arguments: Any, numbers: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._numbers = numbers

    def weights(self) -> rlplug.Array:
        inputs = self.observations[..., : self._numbers]
        return np.asarray(1 / (1 + np.einsum("tni,tni->tn", inputs, inputs) / self._numbers))

    def compute_returns_and_advantage(self, last_values: Any, dones: rlplug.Array) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        self.advantages *= self.weights()
