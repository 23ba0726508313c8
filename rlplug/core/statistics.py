"""What samples show."""

import math

import numpy as np

from rlplug.mdp.arrays import Floats


def mean_and_error(samples: Floats) -> tuple[float, float | None]:
    """The mean and its standard error, which one sample does not give."""
    mean, count = float(samples.mean()), len(samples)
    if count < 2:
        return mean, None
    # Unlike a sum of squares, this neither overflows nor underflows.
    return mean, float(np.hypot.reduce(samples - mean)) / math.sqrt(count * (count - 1))
