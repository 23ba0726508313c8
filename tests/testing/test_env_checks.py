"""Each fault is planted in a correct environment, and must be caught under its own name."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rlplug
from rlplug.testing import assert_conforms
from rlplug_physics.swimmer import Swimmer
from rlplug_physics.swimmer_flows import BatchelorKraichnan
from rlplug_physics.swimmer_theory import SwimmerCritic, SwimmerOptimum
from support import ENVS, EXAMPLES, failures, slow, write

CORRECT = """
import gymnasium
import numpy as np
import rlplug

class Drift(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    saved = ("x", "t")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = np.zeros(1, np.float32), 0
        return self.x.copy(), {}

    def step(self, action):
        self.t += 1
        noise = self.np_random.normal()
        self.x[0] = np.clip(self.x[0] + 0.1 * (action - 0.5 + noise), -1, 1)
        return self.x.copy(), 1.0, self.t == 90, False, {}
"""
FAULTS = {
    "finite": ("1.0, self.t", "np.nan if self.t > 21 else 1.0, self.t"),
    "long-rollout": ("self.t += 1", "self.t += 1 if self.t < 70 else None"),
    "observation-space": ("-1, 1)\n", "-1, 1 + (self.t > 30))\n"),
    "seeding": (
        "self.np_random.normal()",
        "(np.random if self.t > 21 else self.np_random).normal()",
    ),
    "reused-array": (
        "return self.x.copy(), 1.0",
        "return self.x if self.t > 9 else self.x.copy(), 1.0",
    ),
    "episodes-end": ("self.t == 90", "False"),
    "saved-state": ('("x", "t")', '("x",)'),
    "gymnasium": (
        "return self.x.copy(), 1.0, self.t == 90, False, {}",
        (
            "return self.x.copy(), 1.0, self.t == 90, False, {} if self.t > 1 else type('Info', (),"
            " {'__contains__': lambda *_: False})()"
        ),
    ),
}


@pytest.fixture
def short_rollouts(monkeypatch):
    monkeypatch.setattr("rlplug.testing.rollouts.STEPS", 2_000)
    monkeypatch.setattr("rlplug.testing.rollouts.SECONDS", 1.0)


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_a_planted_fault_fails_its_own_check_and_no_other(fault, short_rollouts):
    old, new = FAULTS.get(fault, ("", ""))
    assert old in CORRECT
    assert failures(write("planted.py", CORRECT.replace(old, new))) == [fault] * bool(fault)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (
            "self.np_random.random() < self.slip",
            "self.np_random.random() < 1.5 * self.slip",
            "model",
        ),
        ("return self.position, reward,", "return self.position, 2 * reward,", "model"),
        ("start=0", "start=1", "model"),
        ("return self.position, {}", "return self.position, {'action_mask': [0, 1]}", "masks"),
        ("max_episode_steps=200", "max_episode_steps=200, observes='continuous'", "declarations"),
        (
            "max_episode_steps=200",
            "max_episode_steps=200, offers=['model', 'critic']",
            "declarations",
        ),
        ('return "".join(', "return list(", "rendering"),
    ],
)
@pytest.mark.sampled
def test_a_false_claim_is_caught(old, new, fault):
    code = rlplug.new("env", "corridor", file=True).path
    text = open(code).read()  # noqa: PTH123, SIM115
    assert old in text
    assert failures(write(code, text.replace(old, new))) == [fault]


def misstating(kind, make):
    def offer(self, asked):
        return make(self.physics) if asked is kind else Swimmer.rlplug_capability(self, asked)

    return type("Misstating", (Swimmer,), {"rlplug_capability": offer})


def changed(physics, **changes):
    return type(physics)(**vars(physics) | changes)


@pytest.mark.parametrize(
    ("kind", "make", "fault"),
    [
        (rlplug.Critic, lambda p: SwimmerCritic(changed(p, beta=0.2), exact=True), ["critic"]),
        (rlplug.Critic, lambda p: SwimmerCritic(changed(p, beta=0.2), exact=False), []),
        (rlplug.Optimum, lambda p: SwimmerOptimum(changed(p, kappa=0.013)), ["optimum"]),
        (rlplug.Dynamics, lambda p: BatchelorKraichnan(changed(p, beta=0.11), False), ["vector"]),
    ],
)
@pytest.mark.sampled
def test_a_wrong_capability_is_caught(kind, make, fault, short_rollouts):
    found = failures(misstating(kind, make))
    assert found[-1:] == fault


@pytest.mark.parametrize("env", [env for env in ENVS if env != "turbulence-closure"])
@pytest.mark.sampled
def test_every_quick_environment_passes_a_short_check(env, short_rollouts):
    assert assert_conforms(env).ok


@pytest.mark.slow
@pytest.mark.parametrize("env", ENVS)
@pytest.mark.parametrize("seed", [1, 2])
def test_every_built_in_environment_passes(env, seed):
    assert assert_conforms(env, seed=seed).ok


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("gridworld", {"layout": "cliff", "slip": 0.3}),
        ("Taxi-v4", {"is_rainy": True}),
        ("CartPole-v1", {}),
        slow("ising", {"size": 4}),
        slow("ising", {"size": 32}),
        slow("swimmer", {"dim": 3}),
        slow("swimmer", {"flow": "abc"}),
        slow("swimmer", {"variant": "koh2025"}),
        (f"{EXAMPLES}/my_env.py", {}),
        (f"{EXAMPLES}/machine.csv", {}),
        (f"{EXAMPLES}/rlplug-example/rlplug_example/__init__.py", {}),
    ],
)
@pytest.mark.sampled
def test_variants_and_examples_pass(env, settings, short_rollouts):
    assert assert_conforms(env, env_settings=settings).ok


@pytest.mark.parametrize("env", ENVS)
def test_gymnasiums_checker_warns_only_of_physical_ranges(env):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        made = gymnasium.make(rlplug.info(env)["id"], render_mode="rgb_array").unwrapped
        check_env(made)
    allowed = (
        ("infinity", "symmetric and normalized")
        if env in ("swimmer", "error-correction", "turbulence-closure", "trap", "qubit", "zermelo")
        else ()
    )
    assert [
        str(w.message) for w in caught if not any(words in str(w.message) for words in allowed)
    ] == []
    assert np.ptp(made.render()) > 0
