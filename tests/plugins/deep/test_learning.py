"""Each compiled agent learns a problem whose optimum has a closed form.

The policies are valued here, without rlplug's scorer.
"""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy.stats import mannwhitneyu

import rlplug
from support import trained

GAMMA = 0.9
BEST_COST = (2 * GAMMA - 1 + (4 * GAMMA**2 + 1) ** 0.5) / (2 * GAMMA)
"""Of x², by Riccati's equation P = 1 + γP / (1 + γP)."""
DEADBEAT_COST = 2.0
"""Of going to 0 at once. Standing still, which is best for a single step, costs 10."""
RUNGS, CONSOLATION = 4, 0.3


class Rough(rlplug.Critic):
    """Well below the true cost, so that the residual has to be learned."""

    def values(self, observations, gamma):
        return -0.3 * observations[:, 0] ** 2


class Slider(gymnasium.Env):
    """x′ = x + a, at the cost x² + a². The time limit is short, so that bootstrapping counts."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Box(-1.0, 1.0, (1,))
    metadata = {"gamma": GAMMA, "max_episode_steps": 3}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self.x, {}

    def step(self, action):
        push = self.push(action)
        reward, self.x = -float(self.x[0] ** 2 + push[0] ** 2), self.x + push
        return self.x, reward, False, False, {}

    def rlplug_capability(self, kind):
        return Rough() if kind is rlplug.Critic else None

    @staticmethod
    def push(action):
        return action

    @classmethod
    def shortfall(cls, run):
        """0 for the optimum, and 1 for the deadbeat controller."""
        act, starts = run.policy(np.random.default_rng(0)), np.linspace(-1, 1, 41)[:, None]
        x, cost = starts, 0.0
        for step in range(100):
            a = cls.push(act(x, None))
            x, cost = x + a, cost + GAMMA**step * (x**2 + a**2).sum()
        return (cost / (starts**2).sum() - BEST_COST) / (DEADBEAT_COST - BEST_COST)


class Notched(Slider):
    action_space = spaces.Discrete(9)

    @staticmethod
    def push(action):
        return np.asarray(action)[..., None] / 6 - 2 / 3


class Ladder(gymnasium.Env):
    """On each rung one action climbs, and the other leaves with a consolation. The top pays 1."""

    observation_space, action_space = spaces.Discrete(RUNGS), spaces.Discrete(2)
    metadata = {"gamma": GAMMA}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = 0
        return 0, {}

    def step(self, action):
        if action != self.rung % 2:
            return self.rung, CONSOLATION, True, False, {}
        if self.rung == RUNGS - 1:
            return self.rung, 1.0, True, False, {}
        self.rung += 1
        return self.rung, 0.0, False, False, {}

    @staticmethod
    def shortfall(run):
        """0 for climbing to the top, and 1 for leaving at once."""
        rungs, ahead = np.arange(RUNGS), 1.0
        for climbs in run.probabilities(rungs)[rungs, rungs % 2][::-1]:
            value = climbs * ahead + (1 - climbs) * CONSOLATION
            ahead = GAMMA * value
        best = GAMMA ** (RUNGS - 1)
        return (best - value) / (best - CONSOLATION)


def shortfall(agent, env, steps, seed=0, engine="auto"):
    settings = {"engine": engine, "keep_best": False}
    result, run = trained(agent, env, steps=steps, seed=seed, episodes=1, settings=settings)
    assert result.engine == {"auto": "compiled", "torch": "torch"}[engine]
    return env.shortfall(run)


@pytest.mark.parametrize(
    ("agent", "env", "steps"),
    [
        ("ppo", Slider, 50_000),
        ("vpg", Slider, 60_000),
        ("actor-physicist", Slider, 60_000),
        ("ddpg", Slider, 14_000),
        ("td3", Slider, 20_000),
        ("sac", Slider, 14_000),
        ("ppo", Ladder, 20_000),
        ("vpg", Ladder, 40_000),
        ("dqn", Ladder, 16_000),
    ],
)
def test_it_goes_nine_tenths_of_the_way_from_a_simple_rule_to_the_optimum(agent, env, steps):
    assert -1e-6 < shortfall(agent, env, steps) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "env", "steps"),
    [
        ("ppo", Slider, 1536),
        ("vpg", Slider, 1024),
        ("ddpg", Slider, 400),
        ("sac", Slider, 256),
        ("dqn", Notched, 800),
    ],
)
def test_neither_engine_needs_twice_the_steps_of_the_other(agent, env, steps):
    """Each must beat the other's run of half the length, so too few seeds would fail too.

    Here each engine draws its own random numbers, which test_engines.py replaces.
    """
    found = {
        (engine, budget): [shortfall(agent, env, budget, seed, engine) for seed in range(40)]
        for engine in ("auto", "torch")
        for budget in (steps, steps // 2)
    }
    for one, other in ("auto", "torch"), ("torch", "auto"):
        ranked = mannwhitneyu(found[one, steps], found[other, steps // 2], alternative="less")
        assert ranked.pvalue < 0.01
