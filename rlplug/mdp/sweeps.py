"""In-place value iteration, in order of distance from the goal.

An ordinary sweep carries news of a reward one step. This one carries it across the whole model.
States at one distance are updated together, so that NumPy does the work.
"""

import numpy as np
from scipy.sparse import csr_array

from rlplug.mdp.arrays import Floats, Ints, members
from rlplug.mdp.bellman import Bellman
from rlplug.mdp.choices import Choices

MIN_LEVELS, MIN_LEVEL_SIZE = 32, 24
"""With fewer levels the order gains little. With smaller ones, Python's overhead outweighs it."""


class OrderedSweeps:
    def __init__(self, choices: Choices, gamma: float, levels: Floats) -> None:
        self.order = np.argsort(levels, kind="stable").astype(np.int32)
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(len(levels))
        ends = np.cumsum(np.unique(levels, return_counts=True)[1]).tolist()
        self._blocks = []
        for level in map(slice, [0, *ends], ends):
            rows, firsts = _layout(choices.first, self.order[level])
            block = choices.going_on[rows.ravel()]
            entries = (gamma * block.data, self.rank[block.indices], block.indptr)
            matrix = csr_array(entries, block.shape)
            self._blocks.append((level, matrix, choices.reward[rows], firsts))

    @classmethod
    def if_worthwhile(cls, bellman: Bellman) -> "OrderedSweeps | None":
        if (n_states := bellman.model.n_states) < MIN_LEVELS * MIN_LEVEL_SIZE:
            return None
        levels = bellman.steps_to_goal
        worthwhile = MIN_LEVELS <= len(np.unique(levels)) <= n_states / MIN_LEVEL_SIZE
        return cls(bellman.choices, bellman.gamma, levels) if worthwhile else None

    def __call__(self, values: Floats) -> Floats:
        ordered = values[self.order]
        for level, matrix, reward, firsts in self._blocks:
            action_values = (matrix @ ordered).reshape(reward.shape)
            action_values += reward
            if firsts is None:
                np.maximum.reduce(action_values, out=ordered[level])
            else:
                np.maximum.reduceat(action_values, firsts, out=ordered[level])
        return ordered[self.rank]


def _layout(first: Ints, states: Ints) -> tuple[Ints, Ints | None]:
    """The rows of `states`: a column for each state, or else in a line, with where each begins.

    A maximum over whole rows of a table is far quicker, so a state with fewer choices repeats its
    last one, unless that would double the work.
    """
    counts = first[states + 1] - first[states]
    if int(counts.max()) * len(states) <= 2 * counts.sum():
        return first[states] + np.minimum(np.arange(counts.max())[:, None], counts - 1), None
    rows, offsets = members(first, states)
    return rows, offsets[:-1]
