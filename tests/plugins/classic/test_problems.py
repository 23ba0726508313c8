import gymnasium
import numpy as np
import pytest

import rlplug
from rlplug_classic.gridworld import GridWorld
from support import cli, trained

POOR = {"alpha": 0.3, "beta": 0.6, "r_search": 1, "r_wait": 0.1}


@pytest.mark.parametrize(
    ("settings", "high", "low", "on_low"),
    [
        ({}, 17.567568, 16.216216, "search"),
        ({"variant": "lecture"}, 16.949153, 15.254237, "recharge"),
        (POOR, 6.134969, 5.521472, "recharge"),
        (POOR | {"variant": "lecture"}, 6.134969, 5.521472, "recharge"),
    ],
)
def test_the_robot_has_its_known_values(settings, high, low, on_low):
    solved = rlplug.solve("recycling-robot", env_settings=settings)
    assert solved["values"] == pytest.approx({"high": high, "low": low}, abs=1e-6)
    assert solved.policy == {"high": "search", "low": on_low}


def test_the_robot_cannot_recharge_on_high_and_gains_nothing_by_trying():
    env = gymnasium.make("rlplug/RecyclingRobot-v0", r_wait=-1)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0]
    assert env.step(2)[:2] == env.step(1)[:2] == (0, -1)
    assert trained("random", "recycling-robot")[0].value == pytest.approx(11.4904, abs=1e-4)


@pytest.mark.parametrize(
    ("layout", "optimum"), [("cliff", -13), ("Windy", -15), ("book-4x4", -2), ("maze", -18)]
)
def test_each_layout_has_its_known_optimum(layout, optimum):
    assert rlplug.solve("gridworld", env_settings={"layout": layout}).optimum == pytest.approx(
        optimum
    )


def test_a_slip_goes_sideways_and_a_fall_leads_to_any_start():
    model = GridWorld(layout="SC.\n...\nS.G", slip=0.2).model
    outcomes = [(round(p, 9), model.state_label(s), r) for p, s, r, _ in model.outcomes(3, 0)]
    assert sorted(outcomes) == [
        (0.1, "(1, 0)", -1),
        (0.1, "(1, 2)", -1),
        (0.4, "(0, 0)", -100),
        (0.4, "(2, 0)", -100),
    ]


def test_solve_draws_a_grid_as_a_map():
    assert (
        "→ → → → → → → → → → → ↓\n↑ C C C C C C C C C C G"
        in cli("solve gridworld --env-set layout=cliff").stdout
    )


@pytest.mark.parametrize(
    ("settings", "values"),
    [({}, np.arange(1, 6) / 6), ({"states": 19, "left": -1}, np.arange(-9, 10) / 10)],
)
def test_the_random_walk_has_its_known_values(settings, values):
    assert list(
        rlplug.solve("random-walk", env_settings=settings)["values"].values()
    ) == pytest.approx(values)


@pytest.mark.parametrize(
    ("env", "optimum"),
    [("FrozenLake-v1", 0.542026), ("CliffWalking-v1", -12.247898), ("Taxi-v4", 6.327464)],
)
def test_toy_text_tasks_have_their_known_optima(env, optimum):
    assert rlplug.solve(env).optimum == pytest.approx(optimum, abs=1e-6)


def test_taxis_mask_hides_no_good_action():
    taxi = gymnasium.make("Taxi-v4", is_rainy=True).unwrapped
    unmasked = rlplug.FiniteModel.from_table(taxi.P, start=taxi.initial_state_distrib)
    assert rlplug.solve("Taxi-v4", env_settings={"is_rainy": True}).optimum == pytest.approx(
        rlplug.solve(unmasked).optimum
    )


def test_an_undiscounted_lake_is_crossed_and_not_stood_on():
    result, _ = trained(
        "value-iteration", "FrozenLake-v1", gamma=1, env_settings={"is_slippery": False}
    )
    assert (result["return"], result.value) == (1, 1)


def doubled(parent):
    def step(self, action):
        observation, reward, *rest = parent.step(self, action)
        return observation, 2 * reward, *rest

    return type("Doubled", (parent,), {"step": step})


@pytest.mark.parametrize(
    "env",
    [
        lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
        lambda: gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: -r),
        lambda: gymnasium.wrappers.TransformReward(GridWorld(), lambda r: -r),
        doubled(type(gymnasium.make("FrozenLake-v1").unwrapped)),
        doubled(GridWorld),
    ],
)
def test_a_model_that_may_be_false_is_not_used(env):
    result, _ = trained(
        "q-learning", env, steps=100, env_settings={"max_episode_steps": 10}, gamma=0.5
    )
    assert (result.engine, result.optimum, result.exact) == ("python", None, False)


def test_batched_cart_poles_step_as_single_ones_do():
    from rlplug_classic.cartpole import CartPoles

    env = gymnasium.make("CartPole-v1").unwrapped
    env.force_mag = 7.0
    env.reset(seed=0)
    poles, terminated = CartPoles(env), False
    while not terminated:
        states, rewards, ends = poles.step(env.state[None], np.array([1]), None)
        _, reward, terminated, _, _ = env.step(1)
        np.testing.assert_allclose(states[0], env.state)
        assert (rewards[0], ends[0]) == (reward, terminated)
