"""Small problems that are drawn from a seed, and whose answers are known by construction.

In `choices`, the value of each state is drawn first. A step from s to s′ then pays V(s) − γ V(s′),
less a cost unless the action is the best one. So the best action leads by at least 1 in every
state, which any correct agent can learn. An agent that weighs the future wrongly sees that lead
drowned, because the values differ by much more.
"""

import numpy as np

from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.testing.puzzle_env import Problem

STATES, SPREAD, HORIZON = 12, 4.0, 100
GAMMAS = (0.8, 0.5, 0.9)
ENDING, SLIP, NOISE = 0.2, 0.15, 0.5
MILD, STEEP = 1.0, 5.5
"""What a wrong action costs. A learner that expects its own next action to be random shuns the
steep states. One that explores on up to half of its steps does not."""


def choices(rng: np.random.Generator, actions: int, gamma: float, ends: bool = True) -> Problem:
    """Moves and rewards are noisy, and the best action differs by state.

    A problem that never `ends` is to be judged by its reward per step.
    """
    values = rng.permutation(np.linspace(-SPREAD, SPREAD, STATES))
    best = rng.permutation(np.arange(STATES) % actions)
    costs = np.resize([MILD, MILD, STEEP], STATES)
    # The best actions lead round all the states, so that a good policy forgets none.
    following = (np.arange(STATES) + 1) % STATES
    weight, ending = (gamma, ENDING) if ends else (1.0, 0.0)

    def outcomes(state: int, action: int) -> list[tuple[float, int, float, bool]]:
        aim, slip = rng.choice(STATES, 2, replace=False).tolist()
        aim = int(following[state]) if action == best[state] else aim
        worth = values[state] - costs[state] * (action != best[state])
        moves = [
            ((1 - ending) * chance, to, worth - weight * values[to], False)
            for chance, to in ((1 - SLIP, aim), (SLIP, slip))
        ] + [(ending, STATES, worth, True)] * ends
        return [(p / 2, to, r + noise, end) for p, to, r, end in moves for noise in (-NOISE, NOISE)]

    table = [[outcomes(state, action) for action in range(actions)] for state in range(STATES)]
    # Episodes enter by a step that pays −γ V(s′). Otherwise the luck of the start would drown the
    # lead for an agent that only compares whole episodes.
    end = [[(1.0, STATES, 0.0, True)]] * actions
    entry = [[(1 / STATES, to, -weight * values[to], False) for to in range(STATES)]] * actions
    model = FiniteModel.from_table([*table, end, entry], start=STATES + 1)
    return Problem(model, gamma, HORIZON, best)


def chain(rng: np.random.Generator, gamma: float = 0.8) -> Problem:
    """Neither noise nor the actions matter, so every policy has the same values."""
    values = np.append(rng.permutation(np.linspace(-3 * SPREAD, 3 * SPREAD, STATES)), 0.0)
    rewards = values[:-1] - gamma * values[1:]
    table = [[[(1.0, s + 1, rewards[s], s + 1 == STATES)]] * 2 for s in range(STATES)]
    return Problem(_with_an_end(table), gamma, HORIZON, np.zeros(STATES, int))


def lottery(rng: np.random.Generator) -> Problem:
    """One action pays 1 three times in four, and else 0. The other pays a sure 0.002."""
    best = rng.permutation(np.arange(STATES) % 2)
    ticket = [(0.75, STATES, 1.0, True), (0.25, STATES, 0.0, True)]
    table = [[ticket if a == b else [(1.0, STATES, 0.002, True)] for a in (0, 1)] for b in best]
    return Problem(_with_an_end(table), GAMMAS[0], HORIZON, best)


def lock(rng: np.random.Generator, length: int = 18) -> Problem:
    """Only the last of a row of right choices pays, and a wrong one ends the episode.

    Episodes start anywhere in the row, so that it needs no deliberate exploration.
    """
    best = rng.permutation(np.arange(length) % 2)
    wrong = [(1.0, length, 0.0, True)]
    onward = [[(1.0, s + 1, float(s + 1 == length), s + 1 == length)] for s in range(length)]
    table = [[onward[s] if a == best[s] else wrong for a in (0, 1)] for s in range(length)]
    return Problem(_with_an_end(table), 0.95, HORIZON, best)


def coins(rng: np.random.Generator, count: int = 40) -> Problem:
    """Each state pays its value plus or minus 1, and ends the episode."""
    values: Floats = rng.uniform(-1, 1, count)
    table = [[[(0.5, count, v - 1, True), (0.5, count, v + 1, True)]] * 2 for v in values]
    return Problem(_with_an_end(table), GAMMAS[0], HORIZON, np.zeros(count, int))


def _with_an_end(table: list[list[list[tuple[float, int, float, bool]]]]) -> FiniteModel:
    """Episodes start anywhere but in one more state, which is seen only at an end."""
    count = len(table)
    end = [[(1.0, count, 0.0, True)]] * len(table[0])
    return FiniteModel.from_table([*table, end], start=np.append(np.full(count, 1 / count), 0))
