"""Which states lead to which."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from rlplug.mdp.arrays import Bools, Floats, Ints, Sparse


def mix(by_pair: Sparse, first: Ints, used: Bools) -> Sparse:
    """The state-to-state matrix that sums the rows `used`. A state's rows begin at `first`."""
    rows = np.flatnonzero(used).astype(np.int32)
    entries = (np.ones(len(rows)), rows, rows.searchsorted(first).astype(np.int32))
    return csr_array(entries, shape=(len(first) - 1, len(used))) @ by_pair


def steps_from(graph: Sparse, sources: Bools) -> Floats:
    """The fewest steps from any source to each state; infinite where there is no way."""
    if sources.all() or not sources.any():
        return np.where(sources, 0.0, np.inf)
    return dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)


def steps_to(graph: Sparse, targets: Bools) -> Floats:
    return steps_from(graph.T.tocsr(), targets)


def may_reach(graph: Sparse, targets: Bools) -> Bools:
    return np.isfinite(steps_to(graph, targets)) if targets.any() else targets


def closed_classes(graph: Sparse, ends: Bools) -> Ints:
    """A number for each set of states that is gone round forever, and −1 for the other states."""
    graph = graph.copy()
    graph.sum_duplicates()  # SciPy's search assumes that no edge is listed twice.
    count, classes = connected_components(graph, connection="strong")
    origins = np.repeat(classes, np.diff(graph.indptr))
    left = np.zeros(count, bool)
    left[origins[origins != classes[graph.indices]]] = left[classes[ends]] = True
    return np.where(left[classes], -1, classes)


def widest_front(graph: Sparse) -> int:
    """The most states at one distance from a well-connected one.

    Factorising costs about its cube.
    """
    origin = np.arange(graph.shape[0]) == np.diff(graph.indptr).argmax()
    both_ways = graph + graph.T
    parts = connected_components(both_ways, directed=False)[1]
    if not (largest := parts == np.bincount(parts).argmax())[origin].any():
        origin = np.arange(len(parts)) == largest.argmax()
    steps = steps_from(both_ways, origin)
    return int(np.bincount(steps[np.isfinite(steps)].astype(int)).max())
