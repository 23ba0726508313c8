"""The baseline that every other agent should beat."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector.utils import batch_space

import rlplug


class RandomAgent(rlplug.Agent):
    """Picks uniformly among the legal actions, and learns nothing."""

    uses_masks = True
    learns = False
    saved = ()

    def default_steps(self) -> int:
        return 0

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        legal = (
            np.ones((rlplug.batch_size(observations), self.task.n_actions))
            if masks is None
            else masks
        )
        return np.asarray(legal / legal.sum(axis=1, keepdims=True))

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        codec, spaces = rlplug.Codec.of(self.task.action_space), {}

        def act(observations: Any, masks: rlplug.Bools | None = None) -> Any:
            count = rlplug.batch_size(observations)
            if codec and masks is not None:
                return codec.decode_batch(
                    rlplug.draw_actions(self.probabilities(observations, masks), rng)
                )
            if count not in spaces:
                spaces[count] = batch_space(copy.deepcopy(self.task.action_space), count)
                spaces[count].seed(int(rng.integers(2**31)))
            return spaces[count].sample()

        return act
