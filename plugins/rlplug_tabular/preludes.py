"""Exploring starts for any environment: a stretch of rough play that is not learned from.

An on-policy learner needs them once its exploration has faded. A state off its route is then
hardly visited, and keeps the poor value that it had while exploration was high.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from rlplug_tabular.table import Table, best_index, gather, inlined, uniform

LEFT, ELAPSED = range(2)
ROUGHNESS = 0.3
"""The chance of a random action in a prelude. Its last action is always random."""


@cache
def after_preludes(learn: Callable[..., int]) -> Callable[..., int]:
    def step(
        t: Table, memory: Any, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
    ) -> int:
        if t.prelude[LEFT]:
            t.prelude[LEFT] -= 1
            count = gather(t, t.q, s2)
            rough = not t.prelude[LEFT] or uniform(t.bits) < ROUGHNESS
            a2 = int(t.legal[s2, int(uniform(t.bits) * count) if rough else best_index(t, count)])
        else:
            a2 = learn(t, memory, s, a, r, s2, terminated, truncated)
        t.prelude[ELAPSED] += 1
        if terminated or truncated:
            # The next one may end anywhere within an episode as long as this one.
            wanted = uniform(t.bits) < t.exploring_starts
            t.prelude[LEFT] = int(uniform(t.bits) * t.prelude[ELAPSED]) if wanted else 0
            t.prelude[ELAPSED] = 0
        return a2

    step.__name__, step.__module__ = f"preluded_{learn.__name__}", learn.__module__
    return inlined(step)
