"""`auto` picks a learner by what the problem is like, and the run is that learner's."""

from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

import rlplug
from rlplug.runs.setup.request import Request, plan
from rlplug.runs.storage.folder import RunFolder
from suite.finite import DeepSea, Inventory
from suite.nonlinear import DoubleWell, Parking
from support import cli, cli_json


class SlowWell(DoubleWell):
    metadata: ClassVar = {"step_seconds": 0.01}


class MaskedParking(Parking):
    def action_masks(self):
        return [True, False, True]


@pytest.mark.parametrize(
    ("env", "steps", "agent", "cause"),
    [
        ("gridworld", None, "mbie", "fit in a table"),
        (Inventory, None, "mbie", "861 pairs"),
        (DeepSea, None, "mbie", "again and again"),
        (DoubleWell, None, "ppo", "actions are continuous"),
        (Parking, None, "ppo", "too many states"),
        (MaskedParking, None, "ppo", "too many states"),
        (DoubleWell, "20k", "sac", "budget is short"),
        (Parking, "20k", "dqn", "budget is short"),
        (SlowWell, None, "sac", "simulator is slow"),
    ],
)
def test_it_picks_by_what_the_problem_is_like(env, steps, agent, cause):
    run = plan(Request("auto", env, steps=steps), RunFolder("."))
    run.task.close()
    assert run.spec.agent == agent
    assert cause in run.spec.chosen_because
    assert (run.spec.steps == 10_000) == (env is SlowWell)


def test_it_learns_where_the_actions_have_no_bounds():
    class Order(gymnasium.Env):
        observation_space, action_space = Box(0, 1, (1,)), Box(0, np.inf, (1,))

        def reset(self, *, seed=None, options=None):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            return np.zeros(1, np.float32), -abs(float(action[0]) - 7), True, False, {}

    # A policy that has learned nothing orders 5, the middle of its reach, and so loses 2.
    assert rlplug.train("auto", Order, steps=2000, eval_every=0).value > -0.5


def test_the_run_is_that_of_the_chosen_agent_and_says_why():
    done = cli("train auto recycling-robot --steps 5k --set confidence=1 --out run")
    assert "mbie, because 6 pairs" in done.stdout
    direct = cli_json("train mbie recycling-robot --steps 5k --set confidence=1")
    again = rlplug.eval("run")
    assert (again.agent, again.fingerprint) == ("mbie", direct["fingerprint"])
    assert (direct["chosen_because"], "fit in a table" in again.chosen_because) == (None, True)
    assert rlplug.resume("run", steps="6k").steps == 6000


def test_it_takes_part_in_a_comparison_under_its_own_name():
    rows = cli_json("compare auto random --env recycling-robot --steps 2k --seeds 2")["results"]
    assert [(row["agent"], row["runs"][0]["agent"]) for row in rows] == [
        ("auto", "mbie"),
        ("random", "random"),
    ]


def test_a_third_party_may_choose_too():
    class Always(rlplug.Chooser):
        @classmethod
        def choose(cls, task, steps):
            return rlplug.Choice("sarsa", "I like it", 700)

    result = rlplug.train(Always, "recycling-robot")
    assert (result.agent, result.chosen_because, result.steps) == ("sarsa", "I like it", 700)
