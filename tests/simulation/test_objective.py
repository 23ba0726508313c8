"""`solve`, `train`, `eval` and `--no-optimum` count the same steps."""

import gymnasium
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
