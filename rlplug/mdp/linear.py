"""Three ways to solve x = b + J x, where J holds the chances of jumping to another state.

Each gives a function from b to x, or None where it fails. None of them lets the error in one state
follow the size of x in the states that it cannot reach.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import LinearOperator, bicgstab, lgmres, splu

from rlplug.mdp.arrays import Floats, Sparse
from rlplug.mdp.graph import widest_front

Solver = Callable[[Floats], Floats]

DIRECT_STATES = 1500
"""Up to this many states, factorising is quick however much it fills in."""
REDUCTION_WORK = 50_000_000
"""The entries that state reduction may visit, which takes a few seconds."""
UNDERFLOW = 1e-290
"""Below this, double precision runs out of digits."""


class NotConverged(ArithmeticError):
    """An iterative solver gave up, and the next one should try."""


def quick_solvers(jumps: Sparse, sizes: Floats) -> Iterator[Solver | None]:
    """The solvers that suit `jumps`, the quickest first. `sizes` is the scale of b by state."""
    n_states = jumps.shape[0]
    # A chain that mixes fast has factors that fill in, and a Krylov method solves it at once. One
    # that mixes slowly, like a grid, is the other way round.
    tangled = n_states > DIRECT_STATES and np.diff(jumps.indptr).max() > 1
    if tangled and widest_front(jumps) > 4 * n_states**0.5:
        yield by_krylov(jumps, sizes, partial(bicgstab, maxiter=500))
        # Slower for each step, but it cannot break down.
        yield by_krylov(jumps, sizes, partial(lgmres, maxiter=100))
    yield by_factors(jumps)


def by_factors(jumps: Sparse) -> Solver | None:
    system = (eye_array(jumps.shape[0], format="csr") - jumps).tocsc()
    try:
        # The system is diagonally dominant, so it needs no pivoting, which would spoil the order
        # and mix the equations of large values into those of small ones.
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=4)
    except RuntimeError:
        return None
    return lambda b: np.asarray(factors.solve(b), np.float64)


def by_krylov(jumps: Sparse, sizes: Floats, method: Any) -> Solver | None:
    """Each state's likeliest jump is solved for exactly, and the Krylov method does the rest.

    Those jumps make the long paths and cycles that would stall it, and factorise with no fill.
    """
    likeliest = _likeliest(jumps)
    if (follow := by_factors(likeliest)) is None:
        return None
    others: Any = jumps - likeliest
    # The method makes the residual small in norm. In units of a rough x, that is small everywhere.
    units = follow(sizes + UNDERFLOW)
    for _ in range(3000):
        previous, units = units, follow(sizes + UNDERFLOW + others @ units)
        if (units <= 1.02 * previous).all():
            break
    else:
        return None

    # From 0, a rare reward makes the first residual sparse, and BiCGSTAB breaks down on that.
    guess = 1e-3 * np.random.default_rng(0).random(len(units)) * (units > 1e20 * UNDERFLOW)

    def apply(x: Floats) -> Floats:
        return np.asarray(x - follow(others @ (units * x)) / units)

    def solve(b: Floats) -> Floats:
        target = follow(b) / units
        if (size := np.abs(target).max()) == 0:
            return target
        target /= size
        x, failed = method(
            LinearOperator(jumps.shape, apply, dtype=float), target, guess, rtol=1e-9
        )
        # The method's own idea of its residual drifts from the true one.
        if failed > 0 or not np.abs(apply(x) - target).max() < 0.1:
            raise NotConverged
        return np.asarray(size * x * units)

    return solve


def _likeliest(jumps: Sparse) -> Sparse:
    rows = np.flatnonzero(counts := np.diff(jumps.indptr))
    largest = np.maximum.reduceat(jumps.data, jumps.indptr[rows])
    places = np.flatnonzero(jumps.data == np.repeat(largest, counts[rows]))
    places = places[places.searchsorted(jumps.indptr[rows])]
    # A little less than the chance itself, so that a cycle of sure jumps is not singular.
    entries = (jumps.data[places] * (1 - 1e-9), (rows, jumps.indices[places]))
    return csr_array(entries, shape=jumps.shape)


def by_reduction(jumps: Sparse, exits: Floats) -> Solver | None:
    """State reduction; Grassmann, Taksar and Heyman, 1985. `exits` is what a row lacks of 1.

    It never subtracts, so it keeps its digits however rare an exit is. It is slow, and gives up
    on a large, tangled chain. States that are not neighbours are removed together.
    """
    stages: list[Any] = []
    work, rng = 0, np.random.default_rng(0)
    while jumps.nnz:
        if (work := work + jumps.nnz) > REDUCTION_WORK or 20 * jumps.nnz > REDUCTION_WORK:
            return None
        links = jumps.tocoo()
        rank = np.bincount(np.append(links.row, links.col), minlength=len(exits))
        rank = np.argsort(np.argsort(rank + rng.random(len(exits))))
        stays = np.zeros(len(exits), bool)
        stays[np.where(rank[links.row] > rank[links.col], links.row, links.col)] = True
        kept, gone = np.flatnonzero(stays), np.flatnonzero(~stays)
        inward, outward = jumps[kept][:, gone], jumps[gone][:, kept]
        jumps, exits, leaving = without_loops(
            jumps[kept][:, kept] + inward @ outward, exits[kept] + inward @ exits[gone]
        )
        stages.append((kept, gone, inward, outward, leaving))

    def solve(b: Floats) -> Floats:
        set_aside = []
        for kept, gone, inward, _, leaving in stages:
            set_aside.append(b[gone])
            b = (b[kept] + inward @ b[gone]) / leaving
        for kept, gone, _, outward, _ in reversed(stages):
            x = np.empty(len(kept) + len(gone))
            x[kept], x[gone] = b, set_aside.pop() + outward @ b
            b = x
        return b

    return solve


def without_loops(going_on: Sparse, exits: Floats) -> tuple[Sparse, Floats, Floats]:
    """The chances of each jump and of an exit, given that the state is left; and that it is.

    The last is a sum, since 1 less the chance of staying would lose its digits.
    """
    jumps: Any = going_on.copy()
    jumps.data[jumps.indices == np.repeat(np.arange(len(exits)), np.diff(jumps.indptr))] = 0
    jumps.sum_duplicates()
    jumps.eliminate_zeros()
    leaving = exits + jumps @ np.ones(len(exits))
    jumps.data /= np.repeat(leaving, np.diff(jumps.indptr))
    return jumps, exits / leaving, leaving
