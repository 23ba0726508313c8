"""In-place value iteration, in order of distance from the goal.

An ordinary sweep carries news of a reward one step. This one carries it across the whole model.
States at one distance are updated together, so that NumPy does the work.
"""

import numpy as np
from scipy.sparse import csr_array

from rlplug.mdp.arrays import Floats
from rlplug.mdp.bellman import Bellman

MIN_LEVELS, MIN_LEVEL_SIZE = 32, 24
"""With fewer levels the order gains little. With smaller ones, Python's overhead outweighs it."""


class OrderedSweeps:
    def __init__(self, bellman: Bellman, levels: Floats) -> None:
        self.order = np.argsort(levels, kind="stable").astype(np.int32)
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(len(levels))
        ends = np.cumsum(np.unique(levels, return_counts=True)[1]).tolist()
        n_actions = bellman.reward.shape[1]
        self._blocks = []
        for rows in map(slice, [0, *ends], ends):
            states = self.order[rows]
            # An action to a row, so that the maximum runs over whole rows.
            block = bellman.by_pair[(states * n_actions + np.arange(n_actions)[:, None]).ravel()]
            entries = (bellman.gamma * block.data, self.rank[block.indices], block.indptr)
            self._blocks.append(
                (rows, csr_array(entries, block.shape), bellman.reward[states].T.copy())
            )

    @classmethod
    def if_worthwhile(cls, bellman: Bellman) -> "OrderedSweeps | None":
        if (n_states := bellman.model.n_states) < MIN_LEVELS * MIN_LEVEL_SIZE:
            return None
        levels = bellman.steps_to_goal
        worthwhile = MIN_LEVELS <= len(np.unique(levels)) <= n_states / MIN_LEVEL_SIZE
        return cls(bellman, levels) if worthwhile else None

    def __call__(self, values: Floats) -> Floats:
        ordered = values[self.order]
        for rows, block, reward in self._blocks:
            action_values = (block @ ordered).reshape(reward.shape)
            action_values += reward
            np.maximum.reduce(action_values, out=ordered[rows])
        return ordered[self.rank]
