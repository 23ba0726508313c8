"""Glauber dynamics on periodic lattices. Spins are 1 for up and 0 for down."""

from typing import Any

import numpy as np
from numba import njit

import rlplug


def update(lattices: rlplug.Array, updates: int, chance_up: rlplug.Floats, seed: int) -> None:
    """In each lattice, `updates` times: set a random site up with `chance_up[up neighbours]`."""
    side = lattices.shape[1]
    bits = np.uint64(seed)
    for lattice in lattices:
        for _ in range(updates):
            # SplitMix64: passing a NumPy generator in would cost more than a small sweep.
            bits += np.uint64(0x9E3779B97F4A7C15)
            mixed = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            draw = np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53 * side
            row = int(draw)
            draw = (draw - row) * side
            column = int(draw)
            below = row + 1 if row + 1 < side else 0
            right = column + 1 if column + 1 < side else 0
            up = (
                lattice[row - 1, column]
                + lattice[below, column]
                + lattice[row, column - 1]
                + lattice[row, right]
            )
            lattice[row, column] = draw - column < chance_up[up]


compiled_update: Any
try:
    compiled_update = njit(cache=True)(update)
except RuntimeError:  # Nowhere is writable.
    compiled_update = njit(update)
