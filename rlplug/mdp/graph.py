"""Which states lead to which, and where an episode can be sure to end."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from rlplug.mdp.arrays import Array, Bools, Floats, Ints, Sparse


def mix(by_pair: Sparse, weights: Array) -> Sparse:
    """The state-to-state matrix that weighs each pair's row by `weights[s, a]`."""
    pairs = np.flatnonzero(weights).astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(np.count_nonzero(weights, axis=1))]).astype(np.int32)
    entries = (weights.ravel()[pairs].astype(np.float64), pairs, offsets)
    return csr_array(entries, shape=(len(weights), weights.size)) @ by_pair


def steps_from(graph: Sparse, sources: Bools) -> Floats:
    """The fewest steps from any source to each state; infinite where there is no way."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    return dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)


def steps_to(graph: Sparse, targets: Bools) -> Floats:
    return steps_from(graph.T.tocsr(), targets)


def may_enter(by_pair: Sparse, states: Bools) -> Bools:
    """For each state and action, whether the episode may go on in one of `states`."""
    return (by_pair @ states.astype(np.float64) > 0).reshape(len(states), -1)


def sure_ending(by_pair: Sparse, ending: Floats, legal: Bools) -> tuple[Bools, Ints]:
    """The actions after which an end can still be made certain, and a policy that makes it so."""
    while True:
        steps = steps_to(mix(by_pair, legal), np.asarray((legal & (ending > 0)).any(axis=1)))
        trapped = np.isinf(steps)
        safe = legal & ~trapped[:, None] & ~may_enter(by_pair, trapped)
        if np.array_equal(safe, legal):
            break
        legal = safe
    # Any chance of getting closer would do. The largest keeps the expected time moderate.
    return safe, np.where(safe, ending + chance_of_nearing(by_pair, steps), -1.0).argmax(axis=1)


def chance_of_nearing(by_pair: Sparse, steps: Floats) -> Floats:
    """For each state and action, the chance of going on in a state with fewer `steps`."""
    outcomes_by_state = np.diff(by_pair.indptr[:: len(by_pair.indptr[1:]) // len(steps)])
    closer = steps[by_pair.indices] < np.repeat(steps, outcomes_by_state)
    advancing = csr_array((by_pair.data * closer, by_pair.indices, by_pair.indptr), by_pair.shape)
    return np.asarray(advancing @ np.ones(len(steps))).reshape(len(steps), -1)


def endless(by_pair: Sparse, ending: Floats, actions: Bools) -> Bools:
    """Those of `actions` with which the episode can surely go on forever, using only them."""
    actions = actions & (ending == 0)
    while (leaving := actions & may_enter(by_pair, ~actions.any(axis=1))).any():
        actions = actions & ~leaving
    return np.asarray(actions)


def closed_classes(graph: Sparse, ends: Bools) -> Ints:
    """A number for each set of states that is gone round forever, and −1 for the other states."""
    count, classes = connected_components(graph, connection="strong")
    origins = np.repeat(classes, np.diff(graph.indptr))
    left = np.zeros(count, bool)
    left[origins[origins != classes[graph.indices]]] = left[classes[ends]] = True
    return np.where(left[classes], -1, classes)
