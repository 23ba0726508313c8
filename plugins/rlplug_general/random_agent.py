"""The baseline that every other agent should beat."""

from typing import Any

import numpy as np

import rlplug


class RandomAgent(rlplug.Agent):
    """Picks uniformly among the legal actions, and learns nothing."""

    uses_masks = True
    learns = False
    saved = ()

    def default_steps(self) -> int:
        return 0

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        return rlplug.uniform_probabilities(self.task, observations, masks)

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return rlplug.uniform_policy(self.task, rng)
