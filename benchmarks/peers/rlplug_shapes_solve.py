"""Builds and solves the model in argv (shape, states, γ), in a process of its own."""

import json
import resource
import sys
from time import process_time

import numpy as np

import rlplug

ACTIONS = 4


def skewed(n, rng):
    """Two random successors with Dirichlet(0.1) chances: nearly sure jumps, in long cycles."""
    pairs = np.repeat(np.arange(n * ACTIONS), 2)
    chances = rng.dirichlet([0.1, 0.1], n * ACTIONS).ravel()
    rewards = rng.normal(size=n * ACTIONS)[pairs]
    return *np.divmod(pairs, ACTIONS), chances, rng.integers(n, size=len(pairs)), rewards


def sticky(n, rng):
    """Each action stays put with a chance from 0.9 to 0.9999, or goes to one of three states."""
    pairs = np.repeat(np.arange(n * ACTIONS), 4)
    state, action = np.divmod(pairs, ACTIONS)
    leaving = 10 ** rng.uniform(-4, -1, (n * ACTIONS, 1))
    chances = np.hstack([1 - leaving, leaving * rng.dirichlet(np.ones(3), n * ACTIONS)]).ravel()
    following = np.where(np.arange(len(pairs)) % 4, rng.integers(n, size=len(pairs)), state)
    return state, action, chances, following, rng.normal(size=n * ACTIONS)[pairs]


def route(n, rng):
    """Each action names the town that it goes to: one of the next three, or any from the hub."""
    towns = np.repeat(np.arange(1, n - 1), 3)
    state = np.append(np.zeros(n - 1, int), towns)
    following = np.append(np.arange(1, n), (towns + np.resize([1, 2, 3], len(towns))) % n)
    costs = rng.uniform(1, 2, len(state)) * np.where(state, 1, following)
    return state, following, np.ones(len(state)), following, -costs


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


shape, n, gamma = globals()[sys.argv[1]], int(sys.argv[2]), float(sys.argv[3])
rlplug.solve("gridworld")
idle, columns = megabytes(), shape(n, np.random.default_rng(0))
started = process_time()
model = rlplug.FiniteModel.from_outcomes(
    *columns, np.zeros(len(columns[0]), bool), shape=(n, columns[1].max() + 1)
)
solution = rlplug.solve_model(model, gamma)
seconds = process_time() - started
print(
    json.dumps({"seconds": seconds, "megabytes": megabytes() - idle, "rounds": solution.iterations})
)
