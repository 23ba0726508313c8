"""With no settings, the agents reach the optimum."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from rlplug_tabular import TDAgent
from suite import models
from support import (
    CONTROLLERS,
    FITTED,
    OFF_POLICY,
    PREDICTORS,
    cli_json,
    mostly_slow,
    random_model,
    slow,
    trained,
)

TASKS = {
    name: (name, {})
    for name in (
        "recycling-robot",
        "gridworld",
        "FrozenLake-v1",
        "FrozenLake8x8-v1",
        "Taxi-v4",
        "CliffWalking-v1",
        "CliffWalkingSlippery-v1",
    )
} | {
    "rainy Taxi": ("Taxi-v4", {"is_rainy": True}),
    "dry lake": ("FrozenLake8x8-v1", {"is_slippery": False}),
}
QUICK = [("q-learning", task) for task in TASKS] + [
    (agent, task) for agent in CONTROLLERS for task in ["gridworld"]
]
QUICK += [("sarsa", "CliffWalking-v1")]


@pytest.mark.parametrize(
    ("agent", "task"),
    [(a, t) if (a, t) in QUICK else slow(a, t) for a in CONTROLLERS for t in TASKS],
)
def test_a_controller_ends_near_the_optimum(agent, task):
    env, settings = TASKS[task]
    result = rlplug.train(agent, env, env_settings=settings, eval_every=0)
    assert (result.engine, result.exact) == ("compiled", True)
    assert result.gap <= (0.01 if agent in OFF_POLICY else 0.03)


@pytest.mark.slow
def test_q_learning_reverses_the_magnet():
    assert rlplug.train("q-learning", "ising", eval_every=0).gap < 0.03


@pytest.mark.parametrize("agent", mostly_slow(CONTROLLERS, ["q-learning"]))
def test_the_defaults_suit_problems_that_they_were_not_tuned_on(agent):
    p, r = random_model(11, states=30, actions=4)
    assert trained(agent, rlplug.FiniteModel.from_arrays(p, 1000 * r), gamma=0.95)[0].gap < 0.02
    windy, _ = trained(agent, "gridworld", env_settings={"layout": "windy", "slip": 0.1})
    assert windy.gap < 0.01


@pytest.mark.parametrize("agent", PREDICTORS + FITTED)
def test_a_predictor_learns_the_random_walk(agent):
    assert rlplug.train(agent, "random-walk", eval_every=0).value_rmse < 0.02


@pytest.mark.parametrize("agent", PREDICTORS)
def test_a_predictor_evaluates_a_saved_policy_and_keeps_it(agent):
    import shutil

    rlplug.train("value-iteration", "recycling-robot", out="best")
    result = cli_json(f"train {agent} recycling-robot --set policy=best --steps 2M --out values")
    shutil.rmtree("best")
    assert result["value_rmse"] < 0.15
    assert rlplug.load("values").values(np.arange(2)) == pytest.approx([17.5676, 16.2162], abs=0.2)


@pytest.mark.slow
def test_blackjack_is_learned_without_a_model():
    result, run = trained("mc-control", "Blackjack-v1", steps="100k", gamma=1, episodes=4000)
    assert result.engine == "python"
    assert result["return"] > -0.12
    assert [run.predict(hand) for hand in [(20, 10, 0), (9, 10, 0)]] == [0, 1]


@pytest.mark.slow
def test_bins_let_a_table_climb_the_mountain():
    assert (
        trained(
            "sarsa-lambda",
            "MountainCar-v0",
            bins=20,
            steps="200k",
            settings={"epsilon": 0, "alpha": 0.2},
        )[0]["return"]
        > -190
    )


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([2, 3], start=[-1, 4]),
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)]),
        spaces.Dict(b=spaces.Discrete(2, start=3), a=spaces.Box(0, 1, (1,), int)),
    ],
    ids=lambda space: type(space).__name__,
)
@pytest.mark.parametrize("agent", CONTROLLERS)
@pytest.mark.sampled
def test_any_finite_space_is_observed_and_acted_in(agent, space):
    class Echo(gymnasium.Env):
        observation_space = action_space = space

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.shown = rlplug.Codec.of(space).decode(self.np_random.integers(4))
            return self.shown, {}

        def step(self, action):
            assert action in space
            return (
                self.shown,
                float(np.array_equal(*(spaces.flatten(space, x) for x in (action, self.shown)))),
                True,
                False,
                {},
            )

    assert trained(agent, Echo, steps=600, episodes=20)[0]["return"] == 1


class MyExpectedSarsa(TDAgent):
    @staticmethod
    def target(reward, discount, q_next, pi_next):
        return reward + discount * (pi_next @ q_next)


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_third_party_rule_runs_as_ours_do(engine):
    options = {"steps": 3000, "settings": {"alpha": 0.3, "epsilon": 0.2, "engine": engine}}
    theirs, ours = (
        trained(agent, "recycling-robot", **options)[1].agent.q
        for agent in (MyExpectedSarsa, "expected-sarsa")
    )
    np.testing.assert_allclose(theirs, ours)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda self, reward, discount, q_next: 0.0, "staticmethod"),
        (staticmethod(lambda reward, discount, q_next: rlplug.info("x")), "numba cannot compile"),
    ],
)
def test_a_rule_that_cannot_run_is_refused(target, message):
    with pytest.raises(rlplug.InputError, match=message):
        rlplug.train(type("Rule", (TDAgent,), {"target": target}), "gridworld")


@pytest.mark.parametrize("agent", mostly_slow(["q-learning", "sarsa", "mbie"], ["q-learning"]))
def test_ten_times_the_steps_are_not_markedly_worse(agent):
    """Markedly is by more than the gap of 1% that the defaults aim at."""
    model, gamma = models.inventory()
    options = {"gamma": gamma, "episodes": 1, "eval_every": 0}
    gaps = [rlplug.train(agent, model, steps=n, **options).gap for n in ("200k", "2M", "20M")]
    assert np.diff(gaps).max() < 0.01
