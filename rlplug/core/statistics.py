"""What samples show."""

import math

import numpy as np

from rlplug.mdp.arrays import Bools, Floats


def mean_and_error(samples: Floats) -> tuple[float, float | None]:
    """The mean and its standard error, which one sample does not give."""
    mean, count = float(samples.mean()), len(samples)
    if count < 2:
        return mean, None
    # Unlike a sum of squares, this neither overflows nor underflows.
    return mean, float(np.hypot.reduce(samples - mean)) / math.sqrt(count * (count - 1))


def growth_rate(rewards: Floats) -> float:
    """The rate a step at which an episode's rewards explode, or 0.

    No power of the time that physics knows grows so fast.
    """
    if (half := len(rewards) // 2) < 8:
        return 0.0
    reach = np.maximum.accumulate(np.abs(rewards - rewards[0]))
    early, middle, later, late = reach[[half // 2, half, 3 * half // 2, -1]].tolist()
    explodes = 0 < 30 * early < middle and 1000 * middle < late and 10 * later < late
    return math.log(late / middle) / half if explodes else 0.0


def diverges(quarters: Floats) -> Bools:
    """Whether a discounted sum has no limit, from the sizes of its terms in four equal spans."""
    first, second, third, last = quarters
    return np.asarray((second > 0) & (third > second) & (last > np.maximum(first, third)))
