"""A bonus for observations that were seldom seen, which leads a learner to rare rewards."""

import numpy as np

from rlplug.core.state import State
from rlplug.learning.scales import Moments
from rlplug.mdp.arrays import Array, Floats

SLOTS = 2**16
AXES, CELLS_A_SPREAD = 3, 4


class Novelty:
    """Counts visits to cells, and pays −log(visits), so that an even spread of visits pays best.

    Categories are their own cells. Numbers are standardised, and projected if they are many.
    """

    def __init__(self, width: int, categorical: bool) -> None:
        fixed = np.random.default_rng(0)
        self._seen = None if categorical else Moments((width,))
        self._axes = (
            fixed.standard_normal((width, AXES)) / np.sqrt(width)
            if width > AXES and not categorical
            else np.eye(width)
        )
        self._keys = fixed.integers(2**40, size=self._axes.shape[1])
        self._visits, self._paid = np.zeros(SLOTS), Moments(())

    def bonus(self, rows: Array, memory: float) -> Floats:
        """With a mean of 0 and a spread of 1, over about the last `memory` rows."""
        if seen := self._seen:
            seen.note(rows, np.inf)
            scores = (rows - seen.mean) * seen.factors()
            rows = np.floor(CELLS_A_SPREAD * scores @ self._axes).astype(np.int64)
        slots = rows @ self._keys % (SLOTS - 15)  # A prime.
        np.add.at(self._visits, slots, 1)
        self._paid.note(paid := -np.log(self._visits[slots]), memory)
        return np.asarray((paid - self._paid.mean) * self._paid.factors())

    def state_dict(self) -> State:
        moments = [vars(one) for one in (self._paid, self._seen) if one]
        return {"visits": self._visits, "moments": moments}

    def load_state_dict(self, state: State) -> None:
        self._visits = state["visits"]
        for one, stored in zip((self._paid, self._seen), state["moments"], strict=False):
            vars(one).update(stored)
