"""The search ranks actions by the task's value."""

import pytest

import rlplug
from support import Tabled, tabled, trained


def best(table, gamma, limit=20, **options):
    options = {"steps": 20_000, "env_settings": {"max_episode_steps": limit}} | options
    return trained("constant", tabled(table), gamma=gamma, **options)[1].predict(0)


@pytest.mark.parametrize(
    ("each_step", "at_the_end", "waits"),
    [(-1, -2000, False), (-1e-20, -1e13, False), (1, 2000, True), (0, -1, True), (0, 1, False)],
)
def test_without_a_discount_an_endless_cost_loses_and_an_endless_gain_wins(
    each_step, at_the_end, waits
):
    wait, finish = [(1, 0, each_step, False)], [(1, 0, at_the_end, True)]
    assert best([[wait, finish]], 1) == (0 if waits else 1)
    assert best([[finish, wait]], 1) == (1 if waits else 0)


def test_of_two_endless_costs_the_smaller_wins():
    assert best([[[(1, 0, -2, False)], [(1, 0, -1, False)]]], 1) == 1


@pytest.mark.parametrize(("price", "action"), [(-50, 1), (-400, 0)])
def test_an_action_that_ends_late_costs_what_it_is_expected_to(price, action):
    slowly = [(0.99, 0, -1, False), (0.01, 0, -1, True)]
    assert best([[slowly, [(1, 0, price, True)]]], 1, limit=5) == action


@pytest.mark.parametrize(("gamma", "action"), [(0.9, 0), (0.99, 1)])
def test_a_prize_beyond_the_time_limit_counts_with_its_discount(gamma, action):
    table = [[[(1, 0, 1, True)], [(1, s + 1, 0, False)]] for s in range(30)]
    table.append([[(1, 0, 2, True)]] * 2)
    assert best(table, gamma) == action


def test_a_discount_near_1_counts_the_steps_that_are_not_played():
    assert best([[[(1, 0, -1, False)], [(1, 0, -50_000, True)]]], 0.99999) == 1


def test_an_environment_may_fail_past_its_time_limit():
    class Short(Tabled):
        def reset(self, **options):
            self.left = 5
            return super().reset(**options)

        def step(self, action):
            self.left -= 1
            assert self.left >= 0
            return super().step(action)

    table = [[[(1, 0, -2, False)], [(1, 0, -1, False)]]]
    limit = {"max_episode_steps": 5}
    assert (
        trained("constant", lambda: Short(table), steps=200, env_settings=limit)[1].predict(0) == 1
    )


def test_a_search_that_runs_out_keeps_the_best_so_far_and_says_so(caplog):
    table = [[[(1, 0, reward, True)] for reward in (0, 5, 1, 9)]]
    assert rlplug.train("constant", tabled(table), steps=3)["action"] == 1
    assert "tried only 3 of 4 actions" in caplog.text
