import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

import rlplug
from support import cli, cli_json, shell, write

HAND = """
    import numpy as np

    def always(state, action=0):
        return action

    def thrifty(state):
        return 0 if state == 0 else 2

    def first_legal(state, mask):
        return np.flatnonzero(mask)[-1]

    def coin(state, rng):
        return rng.integers(2)

    class Tiring:
        def __init__(self, after=3):
            self.left = after

        def __call__(self, state):
            self.left -= 1
            return 1 if self.left >= 0 else 2

    calls = 0

    def counting(state):
        global calls
        calls += 1
        return calls % 2

    def misfit(state):
        return "fly"

    def by_name(state, label):
        return "search" if label == "high" else "recharge"
"""


@pytest.fixture(autouse=True)
def hand(own_folders):
    write("hand.py", HAND)


def test_a_function_is_scored_exactly_and_its_run_opens_in_a_new_process():
    result = cli_json("train hand.py:thrifty recycling-robot")
    # v(high) = 2 + 0.9 (0.8 v(high) + 0.2 v(low)), and v(low) = 0.9 v(high).
    assert result["value"] == pytest.approx(2 / (1 - 0.72 - 0.162))
    assert (result["exact"], result["steps"]) == (True, 0)
    assert json.loads(shell(f"eval {result['run']} --json").stdout) == result


def test_it_may_speak_in_labels_and_is_told_of_an_illegal_action():
    by_name = cli_json("train hand.py:by_name recycling-robot")
    assert by_name["value"] == cli_json("train hand.py:thrifty recycling-robot")["value"]
    done = cli("train hand.py:always recycling-robot --set action=2 --out run")
    assert "recharge in the state high, where it is not legal" in done.stderr
    assert not rlplug.record("run").columns["legal"].any()


def test_its_keyword_parameters_are_options():
    assert cli_json("train hand.py:always recycling-robot --set action=1")[
        "value"
    ] == pytest.approx(5)
    assert "Did you mean action" in cli("train hand.py:always recycling-robot --set acton=1").stderr


def test_each_episode_has_a_memory_of_its_own():
    table = [[[(1.0, 0, reward, False)] for reward in (0.0, 1.0, 0.0)]]
    result = rlplug.train("hand.py:Tiring", rlplug.FiniteModel.from_table(table), gamma=0.5)
    assert (result["return"], result.exact) == (3, False)
    assert result.value == pytest.approx(1.75, abs=1e-3)


def test_an_instance_is_copied_and_left_as_it_was():
    class Once:
        used = False

        def __call__(self, state):
            first, self.used = not self.used, True
            return int(first)

    table, once = [[[(1.0, 0, reward, False)] for reward in (0.0, 1.0)]], Once()
    assert rlplug.train(once, rlplug.FiniteModel.from_table(table))["return"] == 1
    assert not once.used


def test_it_may_ask_for_the_mask_and_a_generator():
    assert rlplug.load(rlplug.train("hand.py:first_legal", "recycling-robot").run).predict(0) == 1
    one, again = (rlplug.train("hand.py:coin", "recycling-robot") for _ in range(2))
    assert (one.value, one.exact) == (again.value, False)


def test_a_number_serves_as_a_box_of_one_and_is_held_to_its_bounds():
    run = rlplug.load(rlplug.train(lambda seen: 50, "Pendulum-v1", episodes=1).run)
    assert run.predict(np.zeros(3)).tolist() == [2.0]


def test_it_is_compared_plotted_and_rendered():
    def push(seen, gain):
        return int(seen[2] + gain * seen[3] > 0)

    rivals = [partial(push, gain=0.5), "random"]
    compared = rlplug.compare(rivals, "CartPole-v1", episodes=2, jobs=1)
    assert compared.verdicts[0]["winner"] == "push"
    run = rlplug.train("hand.py:always", "gridworld").run
    rlplug.plot(run, "p.png", policy=True)
    rlplug.render(run, "e.gif", steps=3)
    assert Image.open("p.png").width > 600 < 10 * Image.open("e.gif").width


@pytest.mark.parametrize("env", ["trap", "qubit", "swimmer"])
def test_no_picture_calls_it_learned(env):
    run = rlplug.train(lambda seen: 0.5, env, episodes=2)
    words = " ".join(text.get_text() for text in rlplug.plot(run, policy=True).findobj(Text))
    assert ("this policy" in words, "learned" in words) == (True, False)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("counting", "write a class with __call__"),
        ("misfit", "returned fly, which is no action. The table's actions are search, wait"),
        ("thrfty", "Did you mean thrifty"),
        ("calls", "or a function from an observation"),
    ],
)
def test_what_cannot_serve_is_refused_before_a_run_is_made(name, words):
    done = cli(f"train hand.py:{name} recycling-robot --out run")
    assert (done.exit_code, words in " ".join(done.stderr.split())) == (2, True)
    assert not Path("run").exists()
