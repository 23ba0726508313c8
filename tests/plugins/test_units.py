"""No built-in learner's result depends on the problem's units."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from support import (
    CONTINUOUS,
    CONTROLLERS,
    DEEP,
    FITTED,
    PREDICTORS,
    mostly_slow,
    random_model,
    trained,
)

PLAIN = {"seen": 1.0, "far": 0.0, "acts": 1.0, "paid": 1.0, "bonus": 0.0}
OTHERS = {
    "tiny": PLAIN | {"seen": 1e-20, "acts": 1e-20, "paid": 1e-20},
    "huge and far": {"seen": 1e12, "far": 1e6, "acts": 1e12, "paid": 1e12, "bonus": -9000.0},
}


class Bowl(rlplug.Critic):
    def __init__(self, env):
        self.env = env

    def values(self, observations, gamma):
        x = observations / self.env.seen - self.env.far
        return self.env.paid * (self.env.bonus / (1 - gamma) - np.square(x).sum(axis=1))


class Cart(gymnasium.Env):
    """It never ends, so a constant in its rewards changes no policy's rank."""

    metadata = {"gamma": 0.9, "max_episode_steps": 20}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)

    def __init__(self, discrete, seen, far, acts, paid, bonus):
        self.seen, self.far, self.acts, self.paid, self.bonus = seen, far, acts, paid, bonus
        self.discrete = discrete
        self.action_space = spaces.Discrete(3) if discrete else spaces.Box(-acts, acts, (1,), float)

    def shown(self, x):
        return (x + self.far) * self.seen

    def force(self, actions):
        return np.ravel(actions) - 1.0 if self.discrete else np.ravel(actions) / self.acts

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal(size=2)
        return self.shown(self.x), {}

    def step(self, action):
        self.x = 0.9 * self.x + [0.4 * self.force(action)[0], 0.2 * self.x[0]]
        return self.shown(self.x), self.paid * (self.bonus - self.x @ self.x), False, False, {}

    def rlplug_capability(self, kind):
        return Bowl(self) if kind is rlplug.Critic else None


STATES = np.random.default_rng(0).normal(size=(200, 2))


def on_cart(agent, units, steps):
    options = {"discrete": agent not in CONTINUOUS} | units
    given = {"env_settings": options, "episodes": 1, "eval_every": 0}
    return Cart(**options), trained(agent, Cart, steps=steps, **given)[1]


@pytest.mark.parametrize("agent", mostly_slow(DEEP, ["ppo", "sac", "ddpg", "dqn", "a2c", "ars"]))
@pytest.mark.sampled
def test_a_deep_agent_learns_the_same_policy(agent):
    def forces(units):
        env, run = on_cart(agent, units, 1200)
        return env.force(run.policy(np.random.default_rng(0))(env.shown(STATES), None))

    plain = forces(PLAIN)
    assert np.mean(plain * STATES[:, 0]) < 0, "it has learned to push back"
    for units in OTHERS.values():
        # With one seed only rounding differs, which a short run does not blow up.
        assert np.abs(forces(units) - plain).mean() < 0.05 * np.abs(plain).mean()


@pytest.mark.parametrize("agent", FITTED)
def test_a_fitted_predictor_learns_the_same_values(agent):
    def values(units):
        env, run = on_cart(agent, units, 6000)
        return run.values(env.shown(STATES)) / env.paid - env.bonus / (1 - 0.9)

    plain = values(PLAIN)
    assert plain.std() > 0
    for units in OTHERS.values():
        np.testing.assert_allclose(values(units), plain, atol=0.05 * plain.std())


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize(
    "agent", mostly_slow([*CONTROLLERS, "mbie", *PREDICTORS], ["q-learning", "mbie"])
)
def test_a_tabular_agent_learns_the_same_table(agent, engine):
    moves, rewards = random_model(3, states=5, actions=3)

    def table(units):
        model = rlplug.FiniteModel.from_arrays(moves, units["paid"] * (rewards + units["bonus"]))
        options = {"steps": 5000, "gamma": 0.9, "settings": {"engine": engine}, "eval_every": 0}
        learner = trained(agent, model, **options)[1].agent
        ask = getattr(learner, "action_values", None) or learner.values
        return ask(np.arange(5)) / units["paid"] - units["bonus"] / (1 - 0.9)

    plain = table(PLAIN)
    for units in OTHERS.values():
        np.testing.assert_allclose(table(units), plain, atol=0.05 * plain.std())


def test_without_a_model_the_first_values_follow_the_rewards_too():
    def first(units):
        narrow = gymnasium.wrappers.TransformObservation
        env = lambda: narrow(Cart(True, **units), lambda x: int(x[0] > 0), spaces.Discrete(2))  # noqa: E731
        return trained("q-learning", env, steps=2000, episodes=1)[1].spec.settings["initial_value"]

    assert first(PLAIN | {"bonus": -9000.0}) == pytest.approx(first(PLAIN) - 9000 / (1 - 0.9))


@pytest.mark.parametrize(
    ("agent", "settings", "status"),
    [
        ("q-learning", {}, "pass"),
        ("q-learning", {"initial_value": 0, "alpha": 0.01}, "note"),
        ("ppo", {"scaling": "sb3"}, "note"),
    ],
)
@pytest.mark.slow
def test_the_check_notes_a_dependence_and_fails_nobody_for_it(agent, settings, status):
    result = rlplug.check(agent, settings=settings)
    assert [row["status"] for row in result.checks if row["name"] == "units"] == [status]
    assert result.ok
