"""Each of QuantEcon's methods on the saved model, to our accuracy.

Modified policy iteration runs to its end. The others are stopped once they have taken as long
as it did, or the seconds in argv.
"""

import json
import multiprocessing
import sys
from time import perf_counter

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

EPSILON = 2e-8
"""Its values are within half of this, and ours within about 1e-10 of each, at most 100."""

rewards, going_on = np.load("rewards.npy"), sparse.load_npz("transitions.npz")
n, actions = rewards.shape
# An episode that has ended stays in one more state.
ending = sparse.csr_array(np.maximum(1 - going_on.sum(axis=1), 0).round(12)[:, None])
transitions = sparse.csr_matrix(sparse.block_array([[going_on, ending], [None, np.ones((1, 1))]]))
pairs = np.append(np.repeat(np.arange(n), actions), n), np.append(np.tile(np.arange(actions), n), 0)
problem = DiscreteDP(np.append(rewards.ravel(), 0), transitions, 0.99, *pairs)
problem.solve("mpi", max_iter=1)  # Compiles.


def solve(method):
    started = perf_counter()
    values = problem.solve(method, epsilon=EPSILON, max_iter=10**6).v
    return {
        "seconds": perf_counter() - started,
        "error": np.abs(values[:n] - np.load("values.npy")).max(),
    }


results = {"mpi": solve("mpi")}
patience = min(float(sys.argv[1]), results["mpi"]["seconds"])
for method in ("vi", "pi"):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            results[method] = pool.apply_async(solve, [method]).get(patience)
        except multiprocessing.TimeoutError:
            results[method] = {"seconds": patience, "error": None}
print(json.dumps(results))
