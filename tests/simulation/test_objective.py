"""`solve`, `train`, `eval` and `--no-optimum` count the same steps."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete

import rlplug

pytestmark = pytest.mark.usefixtures("searching")


class Shift(gymnasium.Env):
    """The action 1 pays 1. It truncates itself after four steps."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, self.pay() * action, False, self.steps >= 4, {}

    def pay(self):
        return 1.0


class Tariff(Shift):
    """It cannot run on, since its data end."""

    observation_space = Discrete(5)

    def step(self, action):
        return self.steps + 1, *super().step(action)[1:]

    def pay(self):
        return (1.0, 1.0, 1.0, 1.0)[self.steps - 1]


class Bonus(Tariff):
    """It would run on, but not unchanged."""

    observation_space = Discrete(10**4)

    def pay(self):
        return 1.0 if self.steps <= 4 else 50.0


@pytest.mark.parametrize(
    ("env", "gamma", "value"),
    [(Shift, 0.9, 10), (Shift, 1, 4), (Tariff, 0.5, 1.875), (Bonus, 0.5, 1.875)],
)
def test_one_policy_has_one_value_with_a_search_and_without(env, gamma, value):
    options = {"gamma": gamma, "settings": {"action": 1}, "episodes": 3}
    alone, beside = (rlplug.train("constant", env, no_optimum=x, **options) for x in (True, False))
    again = rlplug.eval(beside.run, env=env, no_optimum=True)
    values = [alone.value, beside.value, again.value, rlplug.solve(env, gamma=gamma).optimum]
    assert values == pytest.approx([value] * 4, rel=1e-3)
    assert beside.gap == pytest.approx(0, abs=1e-9)


class Streak(Shift):
    """A prize at the truncation for twenty good steps, which random play never makes."""

    def reset(self, *, seed=None, options=None):
        self.good = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.steps, self.good = self.steps + 1, self.good + action
        late, reward = self.steps >= 20, 0.0
        if self.good >= 20 and late:
            reward += 1
        return 0, reward, False, late, {}


class Settled(Streak):
    def step(self, action):
        self.steps, self.good, self.prize = self.steps + 1, self.good + action, 0.0
        if self.is_late():
            self.settle()
        return 0, self.prize, False, self.is_late(), {}

    def is_late(self):
        return self.steps >= 20

    def settle(self):
        self.prize = float(self.good >= 20)


class Returned(Streak):
    def step(self, action):
        self.steps, self.good = self.steps + 1, self.good + action
        if self.steps >= 20:
            return 0, float(self.good >= 20), False, True, {}
        return 0, 0.0, False, False, {}


def alone(env, action=1, **options):
    return rlplug.train("constant", env, settings={"action": action}, no_optimum=True, **options)


@pytest.mark.parametrize("env", [Streak, Settled, Returned])
def test_a_prize_at_the_truncation_is_paid_once_though_random_play_never_wins_it(env):
    result = alone(env, episodes=2)
    assert (result.value, result.at_horizon) == (pytest.approx(0.99**19), True)


class Branching(Shift):
    def step(self, action):
        self.steps += 1
        if self.steps >= 4:
            return 0, float(action), False, True, {"steps": self.steps}
        return 0, float(action), False, False, {}


class InArray(Shift):
    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(2)
        return 0, {}

    def step(self, action):
        self.state[1] += 1
        return 0, self.state[0] + action, False, bool(self.state[1] >= 4), {}


class Unstable(Shift):
    """Random play wrecks it within a few hundred steps."""

    def reset(self, *, seed=None, options=None):
        self.heat = 1.0
        return super().reset(seed=seed)

    def step(self, action):
        self.heat *= 1 if action else 1000
        return 0, self.heat, *super().step(action)[2:]


@pytest.mark.parametrize("env", [Branching, InArray, Unstable])
def test_a_class_runs_on_however_it_counts_its_steps(env):
    assert alone(env, episodes=2).value == pytest.approx(100, rel=1e-3)


def test_without_a_discount_a_shorter_time_limit_counts():
    options = {"gamma": 1, "env_settings": {"max_episode_steps": 3}}
    assert (alone(Shift, **options).value, rlplug.solve(Shift, **options).optimum) == (3, 3)
