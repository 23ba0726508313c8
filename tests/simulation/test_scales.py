"""The scales of a learner, against closed forms and SB3's own."""

import numpy as np
import pytest
from stable_baselines3.common.running_mean_std import RunningMeanStd

import rlplug
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem
from suite.finite import DeepSea, Gambler, Inventory
from suite.linear import Docking, Levitator, Reactor
from suite.nonlinear import Whirlpool


def test_without_forgetting_the_moments_are_those_of_all_rows():
    rows = np.random.default_rng(0).normal([1e9, 0], [1, 1e-20], (50, 8, 2))
    scales, theirs = rlplug.Scales(2, 8, 0.9), RunningMeanStd(0, (2,))
    for batch in rows:
        scales.note_inputs(batch)
        theirs.update(batch)
    np.testing.assert_allclose(scales.seen.var, theirs.var, rtol=1e-5)
    scales.units = scales.measured()
    shown = scales.inputs(rows.reshape(-1, 2))
    np.testing.assert_allclose([shown.mean(0), shown.std(0)], [[0, 0], [1, 1]], atol=1e-5)


def test_a_number_that_never_changed_is_shown_as_zero():
    scales = rlplug.Scales(1, 3, 0.9)
    for _ in range(100):
        scales.note_inputs(np.full((3, 1), 0.1))
    scales.units = scales.measured()
    assert scales.inputs(np.array([[0.1], [5.0]])).tolist() == [[0], [0]]


@pytest.mark.parametrize("gamma", [0.8, 1.0])
def test_centring_lowers_the_return_of_any_episode_by_the_same_amount(gamma):
    rng, scales = np.random.default_rng(0), rlplug.Scales(0, 5, gamma)
    for _ in range(20):
        ends = rng.random(5) < 0.2
        scales.note_rewards(rng.normal(3, 1, 5), ends, ends)
    scales.units = units = scales.measured()
    for length in (1, 2, 7):
        rewards, weights = rng.normal(3, 1, length), gamma ** np.arange(length)
        shown = scales.rewards(rewards, np.arange(length) == length - 1) / units.factor
        assert weights @ (rewards - shown) == pytest.approx(units.each + units.last, rel=1e-5)


@pytest.mark.parametrize(
    ("env", "sparse", "length"),
    [
        (Inventory, False, None),
        (Gambler, False, None),
        (Docking, False, 25),
        ("CartPole-v1", False, None),
        (Whirlpool, True, None),
        ("MountainCarContinuous-v0", True, None),
        (DeepSea, False, 20),
    ],
)
def test_a_survey_tells_rare_prizes_and_fixed_lengths(env, sparse, length):
    survey = open_problem(discover(), env, {}).task.survey(1_000_000)
    assert (survey.sparse, survey.length) == (sparse, length)


def test_a_survey_measures_an_explosion_of_costs():
    growth = [
        open_problem(discover(), e, {}).task.survey(10**6).growth for e in (Levitator, Reactor)
    ]
    # The cost is the square of a distance that grows at the rate √1635 a second.
    assert growth == [pytest.approx(2 * 1635**0.5 * 2e-3, rel=0.02), 0]


def test_novelty_pays_more_for_what_was_seen_less():
    novelty = rlplug.Novelty(1, categorical=True)
    bonus = novelty.bonus(np.array([[0], [0], [0], [1]]), np.inf)
    assert bonus[3] > 0 > bonus[0] == bonus[1]
