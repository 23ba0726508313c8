"""Noise often has few effects, such as heads and tails. Then each is tried once, and weighed."""

import numpy as np

from rlplug import Ints
from rlplug_solvers.noise import Scenarios
from rlplug_solvers.problem import Problem, Visits

PLACES, GLANCE, PILOT, MOST_KINDS = 32, 128, 4096, 32


def strata(problem: Problem, parts: int, rng: np.random.Generator) -> list[Scenarios] | None:
    """For each part, one scenario of each kind with its weight; None if there are many kinds.

    It is drawn at random from its kind, so the sample is fair even where the kinds mean nothing.
    """
    noise, walks = problem.sim.noise, problem.walks
    # Noise may act only where a rare reward is paid, which places drawn at random would miss.
    _, firsts, counts = np.unique(walks.rewards, return_index=True, return_counts=True)
    rare = firsts[np.argsort(counts, kind="stable")[: PLACES // 4]]
    places = walks[np.append(rare, rng.integers(len(walks), size=PLACES - len(rare)))]
    if problem.sim.afford(needed := 4 * parts * PILOT, 0.15) < needed:
        return None
    glance, kinds = noise.even(GLANCE, rng, tails=True), np.zeros(GLANCE, int)
    telling: list[int] = []
    for place in range(PLACES):
        if (finer := _split(kinds, problem, places[[place]], glance)).max() > kinds.max():
            telling, kinds = [*telling, place], finer
        if kinds.max() >= MOST_KINDS or len(telling) > 8:
            return None
    pilot = Scenarios.joined(*(noise.even(PILOT, rng, tails=True) for _ in range(parts)))
    kinds = np.zeros(len(pilot), int)
    for place in telling:
        kinds = _split(kinds, problem, places[[place]], pilot)
    if kinds.max() >= 2 * MOST_KINDS:
        return None
    members = [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]
    found = []
    for part in np.split(np.arange(len(pilot)), parts):
        drawn = pilot[
            [
                rng.choice(rows, p=pilot.weights[rows] / pilot.weights[rows].sum())
                for rows in members
            ]
        ]
        weights = np.bincount(kinds[part], pilot.weights[part], len(members)).clip(1e-12)
        found.append(Scenarios(drawn.points, drawn.seeds, weights))
    return found


def _split(kinds: Ints, problem: Problem, place: Visits, chance: Scenarios) -> Ints:
    at = place[np.zeros(len(chance), int)]
    steps = problem.step(at.states[:, problem.columns], at.times, at.actions, chance)
    outcomes = np.column_stack([kinds, steps.states, steps.rewards, steps.ended])
    return np.unique(np.nan_to_num(outcomes), axis=0, return_inverse=True)[1].ravel()
