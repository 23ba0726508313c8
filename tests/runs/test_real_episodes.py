"""What a policy earns on the user's class has the last word."""

from functools import partial
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import rlplug
from rlplug.cli.wording import run_summary
from rlplug_solvers.hooks import Probing
from simulators import Corridor
from support import cli, tabled, trained, write

pytestmark = pytest.mark.filterwarnings("ignore:overflow")


class Plant(gymnasium.Env):
    """x′ = growth × x + u from 1, and each step costs x²."""

    observation_space, action_space = Box(-np.inf, np.inf, (1,), np.float64), Box(-1, 1, (1,))

    def __init__(self, growth=1.2):
        self.growth = growth

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = np.ones(1)
        return self.x, {}

    def step(self, action):
        cost, self.x = self.x[0] ** 2, self.growth * self.x + action
        return self.x, -cost, False, False, {}


def idle(env, **options):
    return trained("constant", env, settings={"action": 0.0}, **options)[0]


@pytest.mark.parametrize("growth", [1.02, 1.2, 30])
def test_a_plant_that_runs_away_is_reported_as_that(growth):
    result = idle(Plant, env_settings={"growth": growth})
    assert (result.ran_away, result.value, result.gap) == (True, None, None)
    assert "ran away" in run_summary(result)


@pytest.mark.parametrize("growth", [1.001, 1.004])
def test_growth_that_the_discount_outweighs_has_a_value(growth):
    result = idle(Plant, env_settings={"growth": growth})
    assert result.value == pytest.approx(-1 / (1 - 0.99 * growth**2), rel=2e-3)
    assert not result.ran_away


def test_a_capped_cost_has_a_value_though_the_state_overflows():
    class Capped(Plant):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, max(reward, -1.0), *rest

    result = idle(Capped, env_settings={"growth": 2.5})
    assert (result.ran_away, result.value) == (True, pytest.approx(-100, rel=1e-3))


def test_costs_that_grow_late_as_a_power_of_the_time_are_summed_to_their_end():
    class Winding(Plant):
        def step(self, action):
            self.x = self.x + 1
            return self.x, -(max(self.x[0] - 402, 0) ** 4), False, False, {}

    steps = np.arange(20_000.0)
    value = -(0.99**steps * np.maximum(steps - 400, 0) ** 4).sum()
    assert idle(Winding).value == pytest.approx(value, rel=1e-3)


def test_a_class_that_fails_only_past_its_own_truncation_still_gets_its_returns():
    class Fuse(Plant):
        """It blows by chance, under an action that random play never takes."""

        def reset(self, *, seed=None, options=None):
            self.blown = False
            return super().reset(seed=seed)

        def step(self, action):
            assert not self.blown
            self.blown = action[0] == 0 and self.np_random.random() < 0.1
            return self.x, 1.0, False, self.blown, {}

    result = idle(Fuse, episodes=200)
    assert result["return"] == pytest.approx(10, abs=4.5 * result.return_se)
    assert result.at_horizon


class Boastful(Probing):
    @rlplug.hookimpl
    def rlplug_capability(self, kind):
        return self if kind is rlplug.Solver else None

    def search(self, inquiry):
        found = super().search(inquiry)
        return found | {"value": found["value"] + 1}


@pytest.mark.usefixtures("searching")
@pytest.mark.parametrize("env", [Corridor, partial(Plant, 0.5)])
def test_an_optimum_that_its_own_policy_does_not_earn_is_withdrawn(env):
    honest = trained("constant", env, settings={"action": 0}, no_optimum=True)[0]
    result = trained("constant", env, settings={"action": 0}, plugins=[Boastful()])[0]
    assert (result.optimum, result.gap, result.value) == (None, None, honest.value)
    assert "withdrawn" in result.optimum_note


class Perverse(Boastful):
    """It offers the worse of two actions, with the value that this truly earns."""

    def search(self, inquiry):
        found = Probing.search(self, inquiry)
        found["table"]["actions"] = 1 - found["table"]["actions"]
        return found | {"value": 0.0}


@pytest.mark.usefixtures("searching")
def test_an_optimum_that_random_play_beats_is_withdrawn():
    with pytest.raises(rlplug.NoOptimum, match="random play earns"):
        rlplug.solve(tabled([[[(1, 0, 0.0, True)], [(1, 0, 1.0, True)]]]), plugins=[Perverse()])


LATE_OFFER = """
import gymnasium, numpy as np

class Offer(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    metadata = {"gamma": 0.9}

    def reset(self, *, seed=None, options=None):
        self.day = 0
        return 0, {}

    def step(self, action):
        self.day += 1
        return 0, 1.0 + 4 * action, False, False, {}

    def action_masks(self):
        return np.array([True, self.day >= 3])

def eager(observation, mask):
    return int(mask[1])
"""


@pytest.mark.usefixtures("searching")
def test_no_later_answer_is_below_what_a_policy_has_earned():
    best = (1 + 4 * 0.9**3) / 0.1
    write("offer.py", LATE_OFFER)
    result = rlplug.train("offer.py:eager", "offer.py:Offer")
    assert result.value == pytest.approx(best, rel=1e-3)
    assert result.optimum in (None, pytest.approx(best))
    done = cli("solve offer.py:Offer")
    assert "withdrawn" in done.stderr or f"{best:.4g}" in done.stdout


class Fenced(gymnasium.Env):
    """One step. The action 2 would pay most, and is forbidden."""

    observation_space, action_space = Discrete(1), Discrete(3)
    metadata: ClassVar = {"gamma": 1}
    mask = np.array([1, 1, 0], np.int8)

    def show(self):
        return 0, {}

    def reset(self, *, seed=None, options=None):
        return self.show()

    def step(self, action):
        observation, info = self.show()
        return observation, float(action), True, False, info


def fenced(place, name):
    members = {
        "method": {name: lambda self: self.mask},
        "attribute": {name: Fenced.mask},
        "list": {name: lambda self: [1, 0]},
        "info": {"show": lambda self: (0, {name: self.mask})},
        "observation": {
            "observation_space": gymnasium.spaces.Dict({name: Box(0, 1, (3,), np.int8)}),
            "show": lambda self: ({name: self.mask}, {}),
        },
    }
    return type("Fenced", (Fenced,), members[place])


@pytest.mark.usefixtures("searching")
@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("method", "action_masks"),
        ("attribute", "action_mask"),
        ("list", "legal_actions"),
        ("info", "action_mask"),
        ("info", "mask"),
        ("observation", "action_mask"),
    ],
)
@pytest.mark.sampled
def test_masks_of_each_convention_bind_the_agent_and_the_optimum(place, name):
    result = rlplug.train("auto", fenced(place, name), steps=200, eval_every=0)
    assert (result.value, result.optimum, result.illegal) == (1, 1, False)


@pytest.mark.usefixtures("searching")
def test_a_policy_that_breaks_a_mask_says_so_and_has_no_gap():
    result = rlplug.train(lambda observation: 2, fenced("method", "action_masks"))
    assert (result.illegal, result.optimum, result.gap) == (True, 1, None)
    assert "masks forbid" in run_summary(result)


def test_the_mask_of_a_wrapper_overrules_that_of_the_class_within():
    class Reversed(gymnasium.ActionWrapper):
        def action(self, action):
            return 2 - action

        def action_masks(self):
            return Fenced.mask[::-1]

    env = Reversed(fenced("info", "action_mask")())
    assert rlplug.train(lambda observation, mask: int(mask.argmax()), env).value == 1
