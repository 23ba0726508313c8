"""Gaps, agents and pictures that rest on what a search found."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlplug
from rlplug.report.policies import learned_by, required_picture
from rlplug_solvers.hooks import Probing
from suite.answers import PROBLEMS
from support import EXAMPLES, ROOT, cli, cli_json, slow, trained, write

pytestmark = pytest.mark.usefixtures("searching")
SHOP = str(EXAMPLES / "my_env.py")
TANK = """
import gymnasium, numpy as np

class Tank(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-9, 9, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 101.0
        return np.array([self.x]), {}

    def step(self, u):
        cost = (self.x - 100) ** 2 + u[0] ** 2
        self.x = 100 + 0.5 * (self.x - 100) + u[0] + self.np_random.normal(0, 0.3)
        return np.array([self.x]), -cost, False, False, {}
"""
GAMMA = 0.99
P = max(np.roots([GAMMA, 1 - 1.25 * GAMMA, -1]))  # p = 1 + γp/4 / (1 + γp)
GAIN = 0.5 * GAMMA * P / (1 + GAMMA * P)
IDLE = 1 / (1 - GAMMA / 4)


def tank_value(curvature, x=101.0):
    return -curvature * ((x - 100) ** 2 + 0.09 * GAMMA / (1 - GAMMA))


def shop_value(order):
    """Of a rule from the stock to the order, by the class's own docstring."""
    moves, rewards = np.zeros((7, 7)), np.zeros(7)
    for stock, demand in np.ndindex(7, 4):
        held = min(stock + order(stock), 6)
        left = held - min(held, demand)
        moves[stock, left] += 0.25
        rewards[stock] += 0.25 * (3 * (held - left) - order(stock) - 0.2 * left)
    return np.linalg.solve(np.eye(7) - GAMMA * moves, rewards)[0]


def chart_of(run):
    return required_picture(run)._chart(learned_by(run, None))


def test_a_gap_on_a_finite_class_is_that_of_its_equations():
    result, run = trained("constant", SHOP, settings={"action": 1})
    value, best = shop_value(lambda _: 1), shop_value(lambda stock: max(3 - stock, 0))
    assert result.gap == pytest.approx(1 - value / best, abs=0.003)
    chart = chart_of(run)
    assert chart.best_actions[:, 0].tolist() == [3, 2, 1, 0, 0, 0, 0]
    assert (chart.values[0], chart.losses.sum()) == pytest.approx((value, best - value), rel=0.01)


@pytest.mark.slow
def test_paired_episodes_give_a_gap_to_about_a_third_of_a_point():
    result = rlplug.train("constant", write("tank.py", TANK), settings={"action": 0.0})
    assert result.gap_se < 0.004
    assert result.gap == pytest.approx(IDLE / P - 1, abs=4 * result.gap_se)
    again = cli_json(f"eval {result.run}")
    assert (again["gap"], again["pairs"]) == (result.gap, result.pairs)
    chart = chart_of(rlplug.load(result.run))
    (x,) = chart.axes.values()
    assert chart.best_actions[:, 0] == pytest.approx(-GAIN * (x - 100), abs=1e-4)
    assert chart.values == pytest.approx(tank_value(IDLE, x), rel=0.03)


def test_value_iteration_plays_exports_and_reopens_without_the_cache(tmp_path):
    result, _ = trained("value-iteration", write("tank.py", TANK))
    assert result.optimum == pytest.approx(tank_value(P), rel=0.01)
    assert result.gap == 0
    shutil.rmtree(tmp_path / "cache")
    assert rlplug.load(result.run).predict(np.array([102.0])) == pytest.approx(-2 * GAIN, rel=1e-4)
    rlplug.export(result.run, "gains.csv")
    (row,) = csv.DictReader(Path("gains.csv").read_text("utf-8-sig").splitlines())
    assert (float(row["constant"]), float(row["x"])) == pytest.approx((100 * GAIN, -GAIN), rel=1e-4)


@pytest.mark.parametrize(
    "env", ["finite.py:KeyDoor", slow("linear.py:Docking"), slow("nonlinear.py:Thermostat")]
)
def test_the_best_policy_earns_the_known_optimum_and_can_be_exported(env):
    result, _ = trained("value-iteration", f"{ROOT}/tests/suite/{env}")
    earned = rlplug.eval(result.run, no_optimum=True, episodes=200)
    best = PROBLEMS[env]()
    assert earned.value == pytest.approx(best, abs=4 * earned.value_se + 0.01 * abs(best))
    rlplug.export(result.run, "best.csv")
    assert len(Path("best.csv").read_text("utf-8").splitlines()) > 20
    if "KeyDoor" not in env:
        rlplug.plot(result.run, "best.png", policy=True)
        assert Image.open("best.png").height > 600


def test_value_iteration_says_why_it_has_no_model():
    done = cli(f"train value-iteration {ROOT}/tests/suite/deceptive.py:Wear")
    assert (done.exit_code, "streak" in done.stderr, Path("runs").exists()) == (2, True, False)


class Modest(Probing):
    """Finds the tank's policy and then offers to do nothing, as if that were the best."""

    def search(self, inquiry):
        found = super().search(inquiry)
        found["linear"]["gains"] = found["linear"]["gains"] * 0
        return found | {"value": tank_value(IDLE)}

    @rlplug.hookimpl
    def rlplug_capability(self, kind):
        return self if kind is rlplug.Solver else None


class Theory(rlplug.Agent):
    learns = False

    def policy(self, rng):
        return lambda x: -GAIN * (x - 100)


def test_an_estimate_that_a_policy_beats_is_withdrawn():
    from rlplug.cli.wording import run_summary

    result = rlplug.train(Theory, write("tank.py", TANK), steps=1, plugins=[Modest()])
    assert result.beats_optimum
    assert (result.optimum, result.gap) == (None, None)
    assert result.value == pytest.approx(tank_value(P), abs=4 * result.value_se)
    assert "withdrawn" in run_summary(result)
    assert not rlplug.train(Theory, "tank.py", steps=1).beats_optimum


@pytest.mark.slow
def test_the_actor_physicist_learns_from_a_coarse_solution_alone(tmp_path):
    settings = {"critic": "frozen"}
    result = rlplug.train(
        "actor-physicist", write("tank.py", TANK), steps="150k", settings=settings, eval_every=0
    )
    assert result.gap < (IDLE / P - 1) / 4
    shutil.rmtree(tmp_path / "cache")
    critic = rlplug.load(result.run).agent.coarse
    assert critic.values(np.array([[101.0]]), 0) == pytest.approx(tank_value(P), rel=0.02)


@pytest.mark.slow
def test_a_class_that_truncates_by_the_length_of_its_log_gets_a_gap():
    from suite.nonlinear import Fishery

    result = rlplug.train("constant", Fishery, settings={"action": 0.2}, episodes=10, eval_every=0)
    assert (result.gap > 0, result.at_horizon) == (True, False)
