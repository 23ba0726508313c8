from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

import rlplug
from support import random_model


def long_run(transitions, rewards, policy):
    """By squaring a lazy chain, which has the same limit and no period."""
    states = np.arange(len(policy))
    limit = (np.eye(len(policy)) + transitions[states, policy]) / 2
    for _ in range(50):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    return limit @ rewards[states, policy]


@pytest.mark.parametrize("seed", range(5))
def test_the_gain_is_that_of_the_linear_programme(seed):
    transitions, rewards = random_model(seed, states=30)
    balance = np.repeat(np.eye(30), 3, axis=1) - transitions.reshape(90, 30).T
    best = linprog(-rewards.ravel(), A_eq=[*balance, np.ones(90)], b_eq=[0] * 30 + [1])
    solution = rlplug.solve_average(rlplug.FiniteModel.from_arrays(transitions, rewards))
    assert solution.optimum == pytest.approx(-best.fun, rel=1e-6)
    backed_up = (rewards + transitions @ solution.values).max(axis=1)
    assert backed_up == pytest.approx(solution.values + solution.optimum)


@pytest.mark.parametrize("seed", range(40))
def test_with_cycles_and_several_closed_classes_no_policy_gains_more(seed):
    rng = np.random.default_rng(seed)
    transitions = np.eye(6)[rng.integers(6, size=(2, 6, 2))]
    transitions = np.where(rng.random((6, 2, 1)) < 0.7, transitions[0], transitions.mean(axis=0))
    transitions[4:] = np.eye(6)[4:, None]
    rewards = rng.integers(-3, 4, (6, 2)) * 1.0
    model = rlplug.FiniteModel.from_arrays(transitions, rewards)
    gains = [long_run(transitions, rewards, list(p)) for p in product(range(2), repeat=6)]
    assert rlplug.solve_average(model).gains == pytest.approx(np.max(gains, axis=0), abs=1e-9)
    assert rlplug.policy_gains(model, [1] * 6)[0] == pytest.approx(gains[-1], abs=1e-9)


@pytest.mark.parametrize("unit", [1e-20, 1e12])
def test_units_and_states_that_are_hardly_ever_met_cost_no_digits(unit):
    """A queue that drifts right. The chance of its first state is 4 to the power of −199."""
    table = [
        [
            [
                (0.2, max(s - 1, 0), unit * (s == 199), False),
                (0.8, min(s + 1, 199), unit * (s == 199), False),
            ]
        ]
        for s in range(200)
    ]
    solution = rlplug.solve_average(rlplug.FiniteModel.from_table(table))
    assert solution.optimum == pytest.approx(0.75 * unit, rel=1e-10, abs=0)
