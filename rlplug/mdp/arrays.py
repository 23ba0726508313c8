"""Names for the array types that the solvers and the public API share, and ragged rows."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any type."""
Floats: TypeAlias = NDArray[np.float64]
"""An array of float64."""
Ints: TypeAlias = NDArray[np.integer[Any]]
"""An array of whole numbers."""
Bools: TypeAlias = NDArray[np.bool_]
"""An array of truth values."""
Sparse: TypeAlias = "csr_array[np.float64, tuple[int, int]]"

ROUNDING = 2e-15
"""What rounding may leave in a short sum, relative to the sizes of its terms."""


def cancelled(sums: Floats, sizes: Floats) -> Floats:
    """`sums`, with 0 for what is only rounding: 0.3 · 7 − 0.7 · 3 must not pay forever."""
    return np.where(np.abs(sums) <= ROUNDING * sizes, 0.0, sums)


def offsets_of(counts: Array) -> Ints:
    """Where each of consecutive groups of these sizes begins, and where the last one ends."""
    offsets = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def members(offsets: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The places of all members of `groups`, one group after another, and their new offsets."""
    counts = offsets[groups + 1] - offsets[groups]
    packed = offsets_of(counts)
    return np.repeat(offsets[groups] - packed[:-1], counts) + np.arange(packed[-1]), packed
