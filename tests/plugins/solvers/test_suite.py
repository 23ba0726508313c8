"""Plain classes that offer nothing, against answers that were derived from their equations."""

from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import rlplug
from suite import deceptive
from suite.answers import DECEPTIVE, PROBLEMS, ferry, levitator, reservoir
from support import ROOT, mostly_slow, slow, write

pytestmark = pytest.mark.usefixtures("searching")
NOISY = {
    "finite.py:Gambler": "exploring",
    "linear.py:Reactor": "Riccati",
    "nonlinear.py:Thermostat": "grid",
}
"""One for each method that claims an optimum, with a word of its description."""
REFUSED = {
    "HiddenCoin": "does not tell the value of coin",
    "ClosureMaze": "some state lies outside",
    "GlobalWell": "Keep all state in attributes",
    "HiddenVelocity": "does not tell the value of v",
    "NoisySensor": "does not tell the value of level",
    "Wear": "does not tell the value of streak",
}
ONLY_ATTAINED = ["FarPrize5", "WeakThrusters"]


def place(name):
    return f"{ROOT / 'tests' / 'suite'}/{name}"


def covers(solved, low, high):
    slack = solved.optimum_error + 1e-9 * abs(low)
    return solved.optimum + slack >= low and solved.optimum - slack <= high


@pytest.mark.parametrize("name", mostly_slow(PROBLEMS, NOISY))
def test_the_optimum_is_within_one_percent(name):
    solved = rlplug.solve(place(name))
    assert solved.optimum_kind in ("exact", "estimated")
    assert solved.optimum == pytest.approx(PROBLEMS[name](), rel=0.01, abs=0)
    assert NOISY.get(name, "") in solved.method


@pytest.mark.parametrize("name", ["finite.py:DeepSea", "finite.py:KeyDoor"])
def test_a_problem_without_noise_is_solved_exactly(name):
    solved = rlplug.solve(place(name))
    assert solved.optimum_kind == "exact"
    assert solved.optimum == pytest.approx(PROBLEMS[name](), rel=1e-10)


@pytest.mark.slow
def test_the_stated_error_covers_the_truth_nine_times_in_ten():
    covered, worst = [], 0.0
    for name, answer in PROBLEMS.items():
        truth = answer()
        for seed in range(1, 6):
            solved = rlplug.solve(place(name), seed=seed)
            covered.append(covers(solved, truth, truth))
            worst = max(worst, abs(solved.optimum / truth - 1))
    print(f"covered {sum(covered)} of {len(covered)}; the worst is {worst:.2%} off")
    assert sum(covered) >= 0.9 * len(covered)


@pytest.mark.parametrize("name", mostly_slow(REFUSED, set(REFUSED) - {"NoisySensor"}))
@pytest.mark.sampled
def test_hidden_state_is_refused_by_name(name):
    with pytest.raises(rlplug.NoOptimum, match=REFUSED[name]):
        rlplug.solve(place(f"deceptive.py:{name}"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ONLY_ATTAINED)
def test_what_is_only_attained_lies_between_doing_nothing_and_the_best(name):
    solved, env = (
        rlplug.solve(place(f"deceptive.py:{name}"), seconds=40),
        place(f"deceptive.py:{name}"),
    )
    nothing = np.zeros(getattr(deceptive, name)().action_space.shape)
    idle = rlplug.train(lambda _: nothing, env, no_optimum=True)
    assert solved.optimum_kind == "attained"
    assert solved.optimum > idle.value + solved.optimum_error
    assert solved.optimum - solved.optimum_error <= DECEPTIVE[f"deceptive.py:{name}"]()[1]


@pytest.mark.parametrize(
    "name",
    mostly_slow(
        [name for name in DECEPTIVE if name.partition(":")[2] not in [*REFUSED, *ONLY_ATTAINED]],
        ["deceptive.py:RareLoss", "deceptive.py:LateSeason"],
    ),
)
def test_a_deceptive_problem_yields_no_wrong_claim(name):
    assert covers(rlplug.solve(place(name), seconds=40), *DECEPTIVE[name]())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "best"),
    # From grids of 257 to 385 points an axis on the tasks' own equations.
    [("Pendulum-v1", -121.3), ("MountainCar-v0", -62.49), ("MountainCarContinuous-v0", 47.53)],
)
def test_classic_control_is_within_one_percent(name, best):
    solved = rlplug.solve(name)
    print(name, solved.optimum, solved.optimum_error)
    assert solved.optimum_kind == "estimated"
    assert solved.optimum == pytest.approx(best, rel=0.01)


@pytest.mark.slow
def test_the_cart_pole_gets_only_what_a_planner_attains():
    solved = rlplug.solve("CartPole-v1")
    assert solved.optimum_kind == "attained"
    assert covers(solved, 0.95 / (1 - 0.99), 1 / (1 - 0.99))


def test_a_planner_attains_nearly_the_best_of_a_noisy_problem_that_no_other_method_takes():
    class Dials(gymnasium.Env):
        """Four dials are drawn anew at each of five steps. The one that is named pays."""

        observation_space, action_space = Box(0, 1, (4,), np.float64), Discrete(4)
        metadata: ClassVar = {"gamma": 1}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.dials, self.steps = self.np_random.random(4), 0
            return self.dials.copy(), {}

        def step(self, action):
            reward, self.steps = self.dials[action], self.steps + 1
            self.dials = self.np_random.random(4)
            return self.dials.copy(), reward, False, self.steps == 5, {}

    solved, best, chance = rlplug.solve(Dials, seconds=8), 5 * 4 / 5, 5 / 2
    assert solved.optimum_kind == "attained"
    assert covers(solved, best - 0.2 * (best - chance), best)


def small_problem(step, actions, steps, start="0.0"):
    """x is the state. `step` sets it, and the reward r, from the action a and the generator g."""
    source = f"""
    import gymnasium, numpy as np
    from gymnasium.spaces import Box, Discrete

    class Small(gymnasium.Env):
        observation_space, action_space = Box(-np.inf, np.inf, (2,), np.float64), {actions}
        metadata = {{"gamma": 1}}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            g = self.np_random
            self.x, self.t = {start}, 0
            return np.array([self.x, 0]), {{}}

        def step(self, a):
            x, g, over = self.x, self.np_random, False
            {step}
            self.x, self.t = float(x), self.t + 1
            return np.array([x, self.t]), float(r), over or self.t == {steps}, False, {{}}
    """
    return str(write("small.py", source))


@pytest.mark.parametrize("width", [0.2, 0.004])
def test_a_peak_between_the_tried_actions_is_found(width):
    formula = f"np.exp(-5 * (a[0] + 0.3) ** 2) + 2 / (1 + ((a[0] - 0.617) / {width}) ** 2)"
    best = eval(formula, {"np": np, "a": [np.linspace(-1, 1, 200_001)]}).max()
    solved = rlplug.solve(small_problem(f"r = {formula}", "Box(-1, 1, (1,))", 1))
    assert solved.optimum_kind == "estimated"
    assert covers(solved, best, best)


@pytest.mark.parametrize("top", [slow(1.0), 5e5])
@pytest.mark.slow
def test_an_offer_that_jumps_about_is_no_angle(top):
    """Selling within five days: waiting for n more offers is worth (1 + v²) / 2 of n − 1."""
    draw, best = f"g.uniform(0, {top})", 0.0
    for _ in range(5):
        best = (1 + best**2) / 2
    env = small_problem(f"r, over, x = x * a, bool(a), {draw}", "Discrete(2)", 5, draw)
    solved = rlplug.solve(env)
    assert solved.optimum_kind == "estimated"
    assert solved.optimum == pytest.approx(top * best, rel=0.01)


def test_a_cake_is_eaten_in_equal_parts():
    env = small_problem("r, x = np.sqrt(x * a[0]), x * (1 - a[0])", "Box(0, 1, (1,))", 10, "1.0")
    solved = rlplug.solve(env)
    assert solved.optimum_kind == "estimated"
    assert covers(solved, 10**0.5, 10**0.5)


@pytest.mark.slow
def test_a_rare_prize_that_was_seen_is_not_lost_to_another_method():
    arms = "r = [g.normal(1, 1), 3000 * (g.integers(2000) == 777)][a]"
    assert covers(rlplug.solve(small_problem(arms, "Discrete(2)", 1), seconds=8), 1.5, 1.5)


def test_an_unstable_system_is_solved_though_it_was_probed_far_out():
    solved = rlplug.solve(place("linear.py:Levitator"))
    assert solved.optimum_kind == "estimated"
    assert solved.optimum == pytest.approx(levitator(), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "answer"), [("Ferry", ferry), ("Reservoir", reservoir)])
def test_a_position_in_large_units_is_no_angle(name, answer):
    solved = rlplug.solve(place(f"later.py:{name}"), seconds=30)
    assert solved.optimum_kind == "estimated"
    assert solved.optimum == pytest.approx(answer(), rel=0.01)
