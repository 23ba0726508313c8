"""Holds what an environment claims, in a model or an `Optimum`, against the episodes played."""

from collections.abc import Callable
from itertools import count

import numpy as np

from rlplug.mdp.arrays import Floats
from rlplug.scoring.sampling import NEGLIGIBLE, mean_and_error

DOUBT, PROOF = 2.5, 5.5
"""Standard errors at which more episodes are played, and at which a claim is false."""
ENOUGH_EPISODES = 400
UNSEEN = 15
"""An event of the chance UNSEEN / n misses all of n episodes less than once in a million."""

More = Callable[[int, int], Floats]


class Contradicted(Exception):
    """The episodes show that the claim is false."""


def hold_regrets_against(optimum: float, values: Floats, regrets: Floats, more: More) -> None:
    """For any policy, return plus regrets averages the optimum, and no regret is negative."""
    size = max(abs(optimum), float(np.abs(values).mean()))
    if regrets.min() < -NEGLIGIBLE * size:
        raise Contradicted
    hold_against(optimum, values + regrets, more, size=size)


def hold_against(
    claim: float, samples: Floats, more: More, size: float = 0.0, reach: float = 0.0
) -> None:
    """Raise `Contradicted` unless `samples` average `claim`.

    While there is doubt, `more(turn, size)` supplies further ones. `size` is that of the terms
    that a sample sums, and `reach` how far a rare sample is known to lie from the others.
    """
    for turn in count():
        if not np.isfinite(samples).all():
            raise Contradicted
        mean, error = mean_and_error(samples)
        # What lies beyond the steps that were played, and rounding.
        excess = abs(mean - claim) - 20 * NEGLIGIBLE * max(abs(claim), np.abs(samples).mean(), size)
        if excess <= max(
            DOUBT * (error or 0.0), UNSEEN * reach / max(len(samples), ENOUGH_EPISODES)
        ):
            return
        if len(samples) >= ENOUGH_EPISODES:
            rare = UNSEEN * max(reach, float(np.ptp(samples))) / len(samples)
            if excess > PROOF * (error or 0.0) + rare:
                raise Contradicted
            return
        samples = np.append(samples, more(turn, min(len(samples), ENOUGH_EPISODES - len(samples))))
