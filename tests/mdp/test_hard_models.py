"""Models at the edges: huge penalties, endless cycles, long chains, rare ends and overflow."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import rlplug
from rlplug import FiniteModel
from rlplug.mdp import linear
from rlplug.mdp.bellman import Bellman
from rlplug.mdp.sweeps import OrderedSweeps
from rlplug_classic.gridworld import GridWorld
from support import write

planners = pytest.mark.parametrize("plan", [rlplug.policy_iteration, rlplug.value_iteration])


def go(state, reward=0.0):
    return [(1, state, reward, False)]


def end(reward=0.0):
    return [(1, 0, reward, True)]


def beside_a_huge_copy(model, small, huge):
    """`model` twice, in two units. Each state of the first may also enter the second."""
    n, actions = model.shape
    state, action = np.divmod(np.repeat(np.arange(n * actions), np.diff(model.offsets)), actions)
    chance, following, reward, ends = (
        model.probability,
        model.next_state,
        model.reward,
        model.terminated,
    )
    own = np.arange(n)
    parts = [
        (state, action, chance, following, small * reward, ends),
        (state + n, action, chance, following + n, huge * reward, ends),
        (own, np.full(n, actions), np.ones(n), own + n, np.full(n, -1e4 * huge), own < 0),
    ]
    columns = map(np.concatenate, zip(*parts, strict=True))
    return FiniteModel.from_outcomes(*columns, shape=(2 * n, actions + 1))


def skewed(n, seed=0):
    rng, pairs = np.random.default_rng(seed), np.repeat(np.arange(2 * n), 2)
    chances, following = rng.dirichlet([0.1, 0.1], 2 * n).ravel(), rng.integers(n, size=4 * n)
    columns = (*np.divmod(pairs, 2), chances, following, rng.normal(size=4 * n), pairs < 0)
    return FiniteModel.from_outcomes(*columns, shape=(n, 2))


@planners
@pytest.mark.parametrize("penalty", [-1e9, -1e300, -1.7e308])
def test_a_pit_that_is_avoided_changes_no_value(plan, penalty):
    table = [
        [go(2, 0.8), go(0, 0.5), go(3)],
        [go(2, 0.4), go(2, 0.2)],
        [go(0), go(1)],
        [go(3, penalty)],
    ]
    solution = plan(FiniteModel.from_table(table), 0.99)
    np.testing.assert_allclose(solution.values[:3], [50, 49.405, 49.5], rtol=1e-9)
    assert solution.policy[:3].tolist() == [1, 0, 0]


@planners
def test_an_optimum_past_the_range_of_numbers_is_refused(plan):
    with pytest.raises(rlplug.InputError, match="past the range"):
        plan(FiniteModel.from_table([[go(0, 1e308)]]), 0.99)


@planners
def test_a_small_difference_of_large_rewards_is_not_taken_for_zero(plan):
    assert plan(FiniteModel.from_table([[go(1, -1e13)], [end(1e13 + 1)]]), 1.0).optimum == 1


@planners
def test_krylov_methods_keep_scales_apart(plan, monkeypatch):
    model, gamma = skewed(1000), 0.99
    direct = rlplug.policy_iteration(model, gamma)
    real, calls = linear.by_krylov, []
    monkeypatch.setattr(linear, "by_krylov", lambda *given: calls.append(1) or real(*given))
    monkeypatch.setattr(linear, "widest_front", lambda _: 1000)
    both = beside_a_huge_copy(model, 1e-20, 1e13)
    solution = plan(both, gamma)
    for values in (solution.values, rlplug.policy_values(both, solution.policy, gamma)):
        # No magnitude is above 4 / (1 − γ), and no error above 1e-10 of one.
        in_units = values / np.repeat([1e-20, 1e13], 1000)
        np.testing.assert_allclose(in_units, np.tile(direct.values, 2), rtol=0, atol=4e-8)
    assert calls


@pytest.mark.parametrize("gamma", [0.95, 1.0])
def test_ordered_sweeps_keep_scales_apart(gamma):
    layout = write("open.txt", "S" + "\n".join(["." * 40] * 40)[1:-1] + "G")
    model = GridWorld(layout=str(layout), slip=0.2).model
    both = beside_a_huge_copy(model, 1e-20, 1e13)
    assert OrderedSweeps.if_worthwhile(Bellman(both, gamma))
    in_units = rlplug.solve_model(both, gamma).values / np.repeat([1e-20, 1e13], model.n_states)
    exact = rlplug.policy_iteration(model, gamma).values
    np.testing.assert_allclose(in_units, np.tile(exact, 2), rtol=1e-9)


@planners
def test_only_the_states_that_can_reach_a_paying_cycle_lose_their_values(plan):
    table = [
        [go(1, 1), end(2)],
        [end(3)],
        [go(3, 2), go(1)],
        [go(2, -1)],
        [go(2), end(7)],
        [go(5, 1)],  # This one has no way out.
        [go(5), end(7)],
    ]
    solution = plan(FiniteModel.from_table(table), 1.0)
    np.testing.assert_array_equal(solution.values, [4, 3, *[np.nan] * 5])
    with pytest.raises(rlplug.NoFiniteOptimum, match="state 5 reward can be collected forever"):
        plan(FiniteModel.from_table(table, start=6), 1.0)


@planners
def test_a_trap_is_avoided_if_it_loses_on_the_whole_and_refused_if_it_breaks_even(plan):
    def model(back):
        return FiniteModel.from_table([[go(1, 9), end(2)], [go(2, 1)], [go(1, back)]])

    assert plan(model(-2), 1.0).optimum == 2
    with pytest.raises(rlplug.NoFiniteOptimum):
        plan(model(-1), 1.0)


@planners
@pytest.mark.parametrize(
    "table",
    [
        [[[(0.3, 0, 7, False), (0.7, 0, -3, False)], end(-1)]],
        [[go(1, 0.1), end(0)], [go(2, 0.2)], [go(0, -0.3)]],
        [[go(1), end(-5)], [go(2, -1), go(0)], [go(0, 1)]],
    ],
)
def test_a_cycle_that_breaks_even_does_not_pay_and_the_policy_earns_the_optimum(plan, table):
    model = FiniteModel.from_table(table)
    solution = plan(model, 1.0)
    assert solution.optimum == rlplug.policy_values(model, solution.policy, 1.0)[0] == 0


def test_ties_that_differ_by_rounding_are_not_taken_for_a_cycle_that_pays():
    lake = gymnasium.make("FrozenLake-v1", desc=generate_random_map(50, 0.95, seed=1))
    model = FiniteModel.from_table(lake.unwrapped.P)
    solution = rlplug.solve_model(model, 1.0)
    np.testing.assert_allclose(rlplug.policy_values(model, solution.policy, 1.0), solution.values)
    backed_up = model.action_values(solution.values, 1.0).max(axis=1)
    np.testing.assert_allclose(backed_up, solution.values, rtol=1e-12)


def test_one_prize_in_a_cube_is_valued_without_factors_that_fill_in(monkeypatch):
    side, moves = 24, np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    cells, n = np.indices([side] * 3).reshape(3, -1, 1), side**3
    following = np.ravel_multi_index(cells + moves.T[:, None], [side] * 3, mode="clip").ravel()
    won = following == n - 1
    model = FiniteModel(
        np.arange(n + 1) * 6, np.full(6 * n, 1 / 6), following, won, won, n_actions=1
    )
    real, entries = linear.by_factors, []
    monkeypatch.setattr(linear, "widest_front", lambda _: n)
    monkeypatch.setattr(
        linear, "by_factors", lambda jumps: entries.append(jumps.nnz) or real(jumps)
    )
    values = rlplug.policy_values(model, np.zeros(n, int), 0.99)
    np.testing.assert_allclose(model.action_values(values, 0.99)[:, 0], values, rtol=1e-12)
    assert max(entries) <= n


def test_a_prize_at_the_end_of_a_long_chain_is_not_found_one_state_a_round():
    n = 3000
    table = [[end(), go(state + 1, -1)] for state in range(n)] + [[end(n + 5)]]
    solution = rlplug.policy_iteration(FiniteModel.from_table(table), 1.0)
    assert solution.optimum == 5
    assert solution.iterations < n**0.5


def test_a_choice_that_double_precision_cannot_make_is_refused():
    def round_trip(there, cost):
        return [(1, there, -cost, False), (1e-40, 0, 0, True)]

    table = [[round_trip(1, 1), round_trip(2, 2)], [round_trip(0, 7)], [round_trip(0, 3)]]
    with pytest.raises(rlplug.NoFiniteOptimum, match="too unlikely"):
        rlplug.solve_model(FiniteModel.from_table(table), 1.0)
