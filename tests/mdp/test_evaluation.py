import numpy as np
import pytest

import rlplug
from rlplug import FiniteModel
from rlplug.mdp.evaluation import start_value

FAIR_BET = [[[(0.3, 0, 7, True), (0.7, 0, -3, True)], [(1, 0, -1, True)]]]


@pytest.mark.parametrize("horizon", [None, 5])
def test_an_optimum_within_its_error_of_zero_is_zero(horizon):
    solution = rlplug.solve_model(FiniteModel.from_table(FAIR_BET), 0.99, horizon)
    assert solution.optimum == 0
    assert 0 < solution.error < 1e-11


def test_going_on_forever_for_nothing_leaves_a_finite_total():
    table = [[[(0.5, 1, 3, False), (0.5, 0, 1, True)]], [[(1, 1, 0, False)]]]
    model = FiniteModel.from_table(table)
    assert rlplug.policy_values(model, [0, 0], 1.0).tolist() == [2, 0]
    assert start_value(model, [0, 0], 1.0) == 2


@pytest.mark.parametrize(
    ("there", "back", "alone"), [(1, -2, -1), (1, -2, 0), (3, -2, 1e-20), (3, -2, -1), (2, -2, 0)]
)
def test_rewards_that_never_end_leave_no_total(there, back, alone):
    table = [
        [[(0.5, 1, 9, False), (0.5, 3, 9, False)]],
        [[(1, 2, there, False)]],
        [[(1, 1, back, False)]],
        [[(1, 3, alone, False)]],
        [[(1, 4, 5, False)]],  # Out of reach.
    ]
    model, policy = FiniteModel.from_table(table), np.zeros(5, int)
    assert np.isnan(start_value(model, policy, 1.0))
