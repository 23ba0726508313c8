"""Each state's value and action against exact fractions, in models that mix scales."""

from fractions import Fraction

import numpy as np
import pytest

import rlplug
from rlplug import FiniteModel
from rlplug.mdp.evaluation import start_value

PLANNERS = [rlplug.policy_iteration, rlplug.value_iteration]
SEEDS = range(12)


def mixed_table(seed, gamma, rare=0.0):
    """Most outcomes lead to a later state, so that scales stay apart. At γ = 1 all may end."""
    rng, n_states = np.random.default_rng(seed), 7

    def outcomes(state, scale):
        chances = rng.dirichlet(np.ones(rng.integers(1, 3))).tolist()
        lowest = 0 if rng.random() < 0.15 else state
        rows = [
            (chance, int(rng.integers(lowest, n_states)), scale * rng.normal(), rng.random() < 0.1)
            for chance in chances
        ]
        if rare:
            rows.append((rare, int(rng.integers(n_states)), scale * rng.normal(), gamma == 1))
        elif gamma == 1:
            rows = [(0.9 * chance, *rest) for chance, *rest in rows] + [(0.1, state, 0.0, True)]
        return rows

    return [
        [outcomes(state, scale) for _ in range(rng.integers(1, 4))]
        for state, scale in enumerate(10.0 ** rng.uniform(-20, 13, n_states))
    ]


def in_fractions(table):
    def exact(rows):
        total = sum(Fraction(row[0]) for row in rows)
        return [(Fraction(p) / total, s, Fraction(r), ends) for p, s, r, ends in rows]

    return [[exact(rows) for rows in actions] for actions in table]


def backup(rows, values, gamma, pay=lambda reward: reward):
    return sum(p * (pay(r) + (0 if ends else gamma * values[s])) for p, s, r, ends in rows)


def exact_values(table, policy, gamma, pay=lambda reward: reward):
    """Gauss-Jordan elimination."""
    n = len(table)
    system = [[Fraction(i == j) for j in range(n + 1)] for i in range(n)]
    for state, row in enumerate(system):
        for p, following, reward, ends in table[state][policy[state]]:
            row[following] -= 0 if ends else gamma * p
            row[n] += p * pay(reward)
    for i in range(n):
        pivot = [entry / system[i][i] for entry in system[i]]
        system = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in system]
        system[i] = pivot
    return [row[n] for row in system]


def exact_optimum(table, policy, gamma):
    while True:
        values = exact_values(table, policy, gamma)
        better = [
            max(range(len(actions)), key=lambda a: (backup(actions[a], values, gamma), a == kept))
            for actions, kept in zip(table, policy, strict=True)
        ]
        if better == policy:
            return values, exact_values(table, policy, gamma, abs)
        policy = better


def assert_within(found, exact, magnitudes, tolerance):
    for state, (ours, right, size) in enumerate(zip(found, exact, magnitudes, strict=True)):
        assert abs(Fraction(ours) - right) <= tolerance * size, (state, float(ours), float(right))


def check_planner(plan, table, gamma):
    solution = plan(FiniteModel.from_table(table), gamma)
    table, gamma, policy = in_fractions(table), Fraction(gamma), solution.policy.tolist()
    values, magnitudes = exact_optimum(table, policy, gamma)
    # Sweeps promise 1e-10 for each step's error, and a reward may lie a few steps away.
    tolerance = 1e-9 if plan is rlplug.value_iteration else 1e-12
    assert_within(solution.values, values, magnitudes, tolerance)
    assert_within(exact_values(table, policy, gamma), values, magnitudes, tolerance)
    assert abs(Fraction(solution.optimum) - values[0]) <= solution.error
    assert solution.error <= tolerance * magnitudes[0]


@pytest.mark.parametrize("plan", PLANNERS)
@pytest.mark.parametrize("gamma", [0.5, 0.95, 1.0])
def test_each_value_and_action_is_right_whatever_the_rewards_elsewhere(plan, gamma):
    for seed in SEEDS:
        check_planner(plan, mixed_table(seed, gamma), gamma)


@pytest.mark.parametrize(("gamma", "rare"), [(1 - 1e-9, 0), (1 - 2**-53, 1e-12), (1.0, 1e-18)])
def test_they_are_right_when_an_episode_is_very_long(gamma, rare):
    for seed in [*SEEDS, 113, 119]:  # These two have cycles that only the rare end leaves.
        check_planner(rlplug.solve_model, mixed_table(seed, gamma, rare), gamma)


@pytest.mark.parametrize(("gamma", "rare"), [(0.99, 0), (1.0, 0), (1.0, 1e-18), (1.0, 1e-60)])
def test_a_policy_has_its_exact_value_in_each_state(gamma, rare):
    for seed in SEEDS:
        table, policy = mixed_table(seed, gamma, rare), [0] * 7
        model, table = FiniteModel.from_table(table), in_fractions(table)
        values = exact_values(table, policy, Fraction(gamma))
        magnitudes = exact_values(table, policy, Fraction(gamma), abs)
        assert_within(rlplug.policy_values(model, policy, gamma), values, magnitudes, 1e-12)
        assert_within([start_value(model, policy, gamma)], values[:1], magnitudes[:1], 1e-12)


def test_a_horizon_has_its_exact_value_in_each_state():
    for seed in SEEDS:
        table = mixed_table(seed, 1.0)
        solution = rlplug.backward_induction(FiniteModel.from_table(table), 1.0, 6)
        values = magnitudes = [0] * 7
        for _ in range(6):
            best = [
                max(actions, key=lambda rows: backup(rows, values, 1))
                for actions in in_fractions(table)
            ]
            magnitudes = [backup(rows, magnitudes, 1, abs) for rows in best]
            values = [backup(rows, values, 1) for rows in best]
        assert_within(solution.values, values, magnitudes, 1e-13)
        assert abs(Fraction(solution.optimum) - values[0]) <= solution.error
