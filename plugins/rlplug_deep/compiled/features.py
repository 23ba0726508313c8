"""From a row for each observation to a network's standardised columns."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug import Array
from rlplug_deep.compiled.compiling import kernel


class Features:
    def __init__(self, normaliser: Any) -> None:
        space = normaliser.observation_space
        categories = isinstance(space, spaces.MultiDiscrete)
        self._firsts = np.cumsum(space.nvec) - space.nvec if categories else None
        self.width = spaces.flatdim(space)
        self._scales = normaliser.scales if normaliser.norm_obs else None

    def __call__(self, inputs: Array) -> Array:
        if self._firsts is not None:
            columns = np.zeros((self.width, len(inputs)), np.float32)
            columns[(inputs + self._firsts).T, np.arange(len(inputs))] = 1
        elif self._scales is None:
            columns = inputs.T.copy()
        else:
            columns, units = np.empty((self.width, len(inputs)), np.float32), self._scales.units
            inputs = np.asarray(inputs, float)
            _standardise(inputs, units.centres, units.factors, self._scales.input_limit, columns)
        return columns


@kernel("void(f8[:, :], f8[::1], f8[::1], f8, f4[:, ::1])")
def _standardise(inputs: Any, means: Any, factors: Any, limit: float, columns: Any) -> None:
    for i in range(len(columns)):
        mean, factor = means[i], factors[i]
        for sample in range(len(inputs)):
            columns[i, sample] = min(max((inputs[sample, i] - mean) * factor, -limit), limit)
