import numpy as np
import pytest
from quantecon.markov import DiscreteDP, backward_induction

import rlplug
from rlplug import FiniteModel
from rlplug.mdp.bellman import Bellman
from rlplug.mdp.sweeps import OrderedSweeps
from rlplug_classic.gridworld import GridWorld
from support import random_model, write

planners = pytest.mark.parametrize(
    "plan", [rlplug.policy_iteration, rlplug.value_iteration, rlplug.solve_model]
)


@planners
@pytest.mark.parametrize(("seed", "gamma"), list(enumerate([0.0, 0.5, 0.9, 0.95, 0.99])))
def test_planners_agree_with_quantecon(plan, seed, gamma):
    p, r = random_model(seed, states=25, actions=4)
    r[::3, 0] = -np.inf
    theirs, ours = DiscreteDP(r, p, gamma).solve("pi"), plan(FiniteModel.from_arrays(p, r), gamma)
    np.testing.assert_allclose(ours.values, theirs.v, atol=1e-7)
    np.testing.assert_array_equal(ours.policy, theirs.sigma)


def test_a_finite_horizon_agrees_with_quantecon():
    p, r = random_model(7)
    values, policies = backward_induction(DiscreteDP(r, p, 0.9), 6)
    ours = rlplug.solve_model(FiniteModel.from_arrays(p, r), 0.9, horizon=6)
    np.testing.assert_allclose(ours.values, values[0])
    np.testing.assert_array_equal(ours.policy, policies[0])


@planners
@pytest.mark.parametrize("seed", range(3))
def test_undiscounted_values_are_the_limit_of_long_horizons(plan, seed):
    model = FiniteModel.from_arrays(*random_model(seed, ending=0.1), terminal=[11])
    np.testing.assert_allclose(
        plan(model, 1.0).values, rlplug.backward_induction(model, 1.0, 400).values, atol=1e-7
    )


@planners
@pytest.mark.parametrize(
    ("table", "gamma", "value", "action"),
    [
        ([[[(1, 0, 1, False)]]], 0.99, 100, 0),
        ([[[(1, 0, -1, False)], [(1, 0, -1, True)]]], 1, -1, 1),
        ([[[(1, 0, 0, True)]] * 4], 1, 0, 0),
        ([[[(1, 1, 1, True)]], [[(1, 1, 100, False)]]], 0.9, 1, 0),
        # Staying put ties with the way to the prize, and would never get there.
        ([[[(1, 0, 0, False)], [(1, 0, 1, True)]]], 1, 1, 1),
        # Here staying put forever is really best.
        ([[[(1, 0, -1, True)], [(1, 0, 0, False)]]], 1, 0, 1),
        # A trap that only costs is avoided.
        ([[[(1, 1, 5, False)], [(1, 0, -2, True)]], [[(1, 1, -1, False)]] * 2], 1, -2, 1),
    ],
)
def test_small_cases_have_their_worked_answers(plan, table, gamma, value, action):
    solution = plan(FiniteModel.from_table(table), gamma)
    assert (solution.optimum, solution.policy[0]) == (pytest.approx(value), action)


@planners
@pytest.mark.parametrize(
    "table", [[[[(1, 0, 1, False)], [(1, 0, 0, True)]]], [[[(1, 0, -1, False)]]]]
)
def test_an_endless_total_is_refused(plan, table):
    with pytest.raises(rlplug.NoFiniteOptimum, match="state 0"):
        plan(FiniteModel.from_table(table), 1.0)


@pytest.mark.parametrize("gamma", [0.99, 1.0])
def test_ordered_sweeps_give_the_values_of_policy_iteration(gamma):
    cells = np.where(np.random.default_rng(0).random((70, 70)) < 0.1, "#", ".")
    cells[0, :3], cells[-1, -3:], cells[30, 30] = list("S.."), list("..G"), "C"
    model = GridWorld(layout=str(write("big.txt", "\n".join(map("".join, cells)))), slip=0.2).model
    assert OrderedSweeps.if_worthwhile(Bellman(model, gamma))
    exact = rlplug.policy_iteration(model, gamma)
    for plan in (rlplug.solve_model, rlplug.value_iteration):
        solution = plan(model, gamma)
        np.testing.assert_allclose(solution.values, exact.values, atol=1e-6)
        np.testing.assert_allclose(
            rlplug.policy_values(model, solution.policy, gamma), exact.values, atol=1e-5
        )


def test_a_policy_is_worth_what_a_dense_solve_says():
    p, r = random_model(4)
    policy = np.random.default_rng(0).dirichlet(np.ones(3), 12)
    expected = np.linalg.solve(
        np.eye(12) - 0.9 * np.einsum("sa,sat->st", policy, p), (policy * r).sum(axis=1)
    )
    np.testing.assert_allclose(
        rlplug.policy_values(FiniteModel.from_arrays(p, r), policy, 0.9), expected
    )


def test_a_policy_that_may_cost_forever_has_no_undiscounted_value():
    model = FiniteModel.from_table(
        [[[(0.5, 1, 0, False), (0.5, 0, 1, True)]], [[(1, 1, -1, False)]]]
    )
    assert np.isnan(rlplug.policy_values(model, [0, 0], 1.0)).all()
    assert rlplug.policy_values(model, [0, 0], 1.0, horizon=5)[0] == pytest.approx(0.5 - 0.5 * 4)
