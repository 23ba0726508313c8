"""The problem that is scored is the one that the user has."""

import importlib
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import SyncVectorEnv

import rlplug
from support import trained, write

TILL = """
import gymnasium
PRICE, FEES = 1.0, {"card": 0.0}

class Till(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    tip = 0.0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, action * (PRICE - FEES["card"] + self.tip), True, False, {}
"""


@pytest.fixture
def till(monkeypatch):
    write("till.py", TILL)
    monkeypatch.syspath_prepend(Path.cwd())
    yield importlib.import_module("till")
    del sys.modules["till"]


@pytest.mark.usefixtures("searching")
def test_the_search_sees_edits_that_no_file_holds(till):
    assert rlplug.solve(till.Till).optimum == 1
    till.PRICE, till.FEES["card"], till.Till.tip = 8.0, 2.0, 0.5
    assert rlplug.solve(till.Till).optimum == 6.5


def test_workers_and_comparisons_see_them_too(till):
    till.PRICE = 8.0
    assert trained("constant", till.Till, settings={"action": 1}, workers=2)[0].value == 8
    compared = rlplug.compare(["q-learning"], envs=[till.Till], seeds=1, steps=50, jobs=2)
    assert compared["results"][0]["scores"] == [8]


class Wage(gymnasium.Env):
    observation_space, action_space = Box(-9, 9, (1,)), Discrete(2)

    def __init__(self, pay=1.0, terms={"bonus": 0.0}):  # noqa: B006
        self.pay, self.terms = pay, terms

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.pay + self.terms["bonus"], True, False, {}


def test_lanes_that_differ_are_refused():
    with pytest.raises(rlplug.InputError, match="lanes"):
        rlplug.train("random", SyncVectorEnv([lambda: Wage(1.0), lambda: Wage(3.0)]))


def test_lanes_that_were_edited_are_not_taken_for_their_factory():
    (lanes := SyncVectorEnv([Wage, Wage])).set_attr("pay", 3.0)
    assert trained("random", lanes)[0].value == 3


def test_a_wrapper_with_running_statistics_is_refused_with_the_way_out():
    with pytest.raises(rlplug.InputError, match="Drop the wrapper"):
        rlplug.train("random", lambda: gymnasium.wrappers.NormalizeObservation(Wage()))


def test_what_a_training_wrapper_changes_stays_out_of_the_score():
    class Generous(gymnasium.Wrapper):
        def reset(self, **options):
            self.unwrapped.terms["bonus"] = 5.0
            return super().reset(**options)

    options = {"train_wrapper": Generous, "steps": 20, "bins": 2, "eval_every": 0}
    assert rlplug.train("q-learning", Wage, **options).value == 1


def test_a_run_holds_only_the_neighbours_that_were_imported():
    write("shop/__init__.py", "")
    write("shop/prices.py", "PRICE = 2.0")
    write("shop/local_settings.py", "PASSWORD = 'hunter2'")
    write("till.py", TILL + "from shop.prices import PRICE")
    result = rlplug.train("constant", "till.py", settings={"action": 1}, episodes=2)
    kept = {path.name for path in Path(result.run).rglob("*.py")}
    assert (result.value, kept) == (2, {"till.py", "__init__.py", "prices.py"})


def test_a_package_may_have_a_folder_without_an_init_file():
    write("market/__init__.py", "")
    write("market/envs/stall/__init__.py", "")
    write("market/envs/stall/prices.py", "PRICE = 2.0")
    path = write("market/envs/stall/till.py", TILL + "from market.envs.stall.prices import PRICE")
    assert trained("constant", path, settings={"action": 1})[0].value == 2


def test_an_object_that_answers_to_any_name_may_lie_in_the_module():
    proxy = (
        "class Any:\n    __slots__ = ()\n    def __getattr__(self, name): return self\nANY = Any()"
    )
    assert trained("constant", write("till.py", TILL + proxy), settings={"action": 1})[0].value == 1


@pytest.mark.parametrize(
    "option", [{"auth": ("bob", "hunter2x")}, {"config": '{"password": "hunter2x"}'}]
)
def test_a_login_is_not_stored(option):
    result = rlplug.train("random", lambda auth=None, config=None: Wage(), env_settings=option)
    assert "hunter2x" not in Path(result.run, "run.json").read_text()
