"""What an environment claims is held against the episodes of every run."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from support import Tabled, cli, failures, mostly_slow, slow


class Claim(rlplug.Optimum):
    def __init__(self, optimum, regrets):
        self.optimum, self.regrets = optimum, np.array(regrets)

    def value(self, gamma):
        return self.optimum

    def regret(self, observations, actions, gamma):
        return self.regrets[actions]


class Toll(gymnasium.Env):
    """Five steps that cost 1 or 19, and noise. The optimum is −5, and a random policy earns −50."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(2)
    metadata = {"gamma": 1.0}  # noqa: RUF012

    def __init__(self, unit=1.0, optimum=-5, regret=18, ends=True):
        self.unit, self.ends = unit, ends
        self.claim = Claim(optimum * unit, [0.0, regret * unit])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        reward = (self.np_random.normal() - 1 - 18 * action) * self.unit
        return min(self.time, 5), reward, self.ends and self.time == 5, False, {}

    def rlplug_capability(self, kind):
        return self.claim if kind is rlplug.Optimum else None


@pytest.mark.parametrize("unit", mostly_slow([1.0, 1e-21, 1e15], [1e-21]))
@pytest.mark.parametrize(
    "slip", [slow({"regret": 0}), {"regret": -18}, {"regret": 9}, slow({"optimum": 25})]
)
@pytest.mark.parametrize("episodes", [slow(1), 100])
@pytest.mark.sampled
def test_a_slip_in_an_optimum_is_reported_with_what_was_measured(unit, slip, episodes):
    result = rlplug.train("random", Toll, env_settings=slip | {"unit": unit}, episodes=episodes)
    assert (result.optimum, result.gap, result.shortfall) == (None, None, None)
    assert result.contradicted == slip.get("optimum", -5) * unit
    assert result.value == result["return"]


@pytest.mark.parametrize("unit", mostly_slow([1.0, 1e-21, 1e15], [1e-21]))
def test_check_judges_an_optimum_in_any_units(unit):
    assert failures(Toll, env_settings={"unit": unit}) == []
    assert failures(Toll, env_settings={"unit": unit, "regret": 0}) == ["optimum"]


@pytest.mark.parametrize("episodes", [1, 3, 100])
def test_a_true_optimum_stands_on_any_seed(episodes):
    for seed in range(10):
        result = rlplug.train("random", Toll, seed=seed, episodes=episodes)
        assert (result.optimum, result.contradicted) == (-5, None)


@pytest.mark.parametrize("gain", [0, 2])
def test_a_true_optimum_stands_under_fat_tails(gain):
    for seed in range(8):
        options = {"settings": {"action": gain}, "episodes": 30, "seed": seed}
        assert rlplug.train("constant", "swimmer", **options).contradicted is None


@pytest.mark.slow
def test_an_optimum_that_only_the_early_policy_refutes_stays_refuted():
    options = {"env_settings": {"regret": 0}, "steps": 2000, "eval_every": 5, "episodes": 20}
    result = rlplug.train("q-learning", Toll, **options)
    assert result.value > -6
    assert (result.gap, rlplug.eval(result.run).gap) == (None, None)


def test_an_optimum_of_the_time_limits_steps_gives_a_gap():
    options = {"env_settings": {"ends": False, "max_episode_steps": 5}, "settings": {"action": 1}}
    result = rlplug.train("constant", Toll, **options)
    assert (result.gap, result.at_horizon) == (18, True)


class Misdescribed(Tabled):
    def __init__(self):
        super().__init__([[[(1, 0, 1, False)], [(1, 0, 0, False)]]])

    def rlplug_capability(self, kind):
        table = [[[(1, 0, 3, False)], [(1, 0, 0, False)]]]
        return rlplug.FiniteModel.from_table(table) if kind is rlplug.FiniteModel else None


@pytest.mark.slow
def test_a_model_that_step_does_not_follow_is_reported_too():
    options = {"gamma": 0.5, "env_settings": {"max_episode_steps": 20}}
    result = rlplug.train("value-iteration", Misdescribed, **options)
    assert (result.value, result.gap) == (pytest.approx(2, rel=1e-4), None)
    assert "claims the optimum 6, but its episodes" in " ".join(
        cli(f"eval {result.run}").stdout.split()
    )


class Lottery(Toll):
    def __init__(self, prize, chance, offset, claim):
        self.prize, self.chance, self.offset = prize, chance, offset
        self.claim = Claim(claim, [0, 0])

    rlplug_capability = Toll.rlplug_capability

    def step(self, action):
        return (
            0,
            self.offset + self.prize * (self.np_random.random() < self.chance),
            True,
            False,
            {},
        )


@pytest.mark.parametrize(
    ("ticket", "contradicted"), [((1000, 0.001, 0, 1), None), slow((1, 0.5, 1000, 1001), 1001)]
)
def test_neither_a_rare_prize_nor_an_offset_misleads_the_test(ticket, contradicted):
    for seed in range(2):
        result = rlplug.train("random", lambda: Lottery(*ticket), seed=seed)
        assert (result.contradicted, result.optimum) == (contradicted, None if contradicted else 1)
