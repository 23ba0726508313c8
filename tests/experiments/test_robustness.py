from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import rlplug
from support import EXAMPLES, SHOP, cli, cli_json, write

SEARCHING = 17.57
"""The value of always searching, which does not depend on the reward of waiting."""


def test_a_policy_is_held_against_the_other_problems_optimum_and_the_run_stays():
    cli_json("train value-iteration recycling-robot --out run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    result = cli_json("eval run --env-set r_wait=3")
    assert (result["value"], result["optimum"]) == pytest.approx((SEARCHING, 30), abs=0.01)
    assert (result["env_settings"], result["env_changed"]) == ({"r_wait": 3}, False)
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}


def test_a_sweep_keeps_the_runs_other_options_and_writes_a_table_and_a_figure():
    cli_json("train value-iteration bandit --env-set means=1,2 --env-set noise=0 --out run")
    result = cli_json("eval run --sweep means=[1,2],[4,1] --out tried")
    assert [row["gap"] for row in result["results"]] == pytest.approx([0, 0.75])
    assert result["results"][1]["return_se"] == 0
    assert pd.read_csv("tried/summary.csv").means.tolist() == ["[1,2]", "[4,1]"]
    assert Path("tried/sweep.png").read_bytes().startswith(b"\x89PNG")
    assert cli("eval run --sweep noise=0,1 --out tried").exit_code == 2
    assert "75.00%" in cli("eval run --sweep means=[1,2],[4,1] --sweep noise=0,1").stdout


def test_another_table_is_other_physics():
    write("a.csv", "s,a,s',p,r\nx,left,end,1,2\nx,right,end,1,1\n")
    write("b.csv", "s,a,s',p,r\nx,left,end,1,2\nx,right,end,1,8\n")
    write("c.csv", "s,a,s',p,r\nx,east,end,1,8\nx,left,end,1,2\n")
    run = rlplug.train("value-iteration", "a.csv").run
    assert rlplug.eval(run, env_settings={"path": "b.csv"}).gap == 0.75
    with pytest.raises(rlplug.InputError, match="in another order"):
        rlplug.eval(run, env_settings={"path": "c.csv"})


def test_labels_that_look_like_numbers_stay_text_and_a_result_stands_for_its_run():
    write("t.csv", "s,a,s',p,r\n1.50,go,1e3,1,2\n1e3,go,end,1,1\n")
    tried = rlplug.eval(rlplug.train("random", "t.csv", gamma=1), sweep={"start": "1.50,1e3"})
    assert [(row["swept"]["start"], row["value"]) for row in tried.results] == [
        ("1.50", 3),
        ("1e3", 1),
    ]


def test_no_is_false_to_a_plain_class():
    write(
        "shop.py",
        SHOP.replace("shelf=6", "shelf=6, sells=True").replace(
            "self.shelf = shelf", "self.shelf = shelf * bool(sells)"
        ),
    )
    run = rlplug.train(lambda stock: 1, "shop.py", episodes=2).run
    assert cli_json(f"eval {run} --env-set sells=No")["return"] == -30


class Motor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))

    def __init__(self, top=1.0):
        self.action_space = gymnasium.spaces.Box(0, top, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action[0]), True, False, {}


def test_actions_keep_their_units_and_saturate_at_the_new_bounds():
    trained = rlplug.train("ppo", Motor, steps=3000, episodes=1, eval_every=0)
    assert trained.value > 0.5
    assert rlplug.eval(trained.run, env_settings={"top": 10}).value == trained.value
    assert rlplug.eval(trained.run, env_settings={"top": 0.5}).value == 0.5


@pytest.mark.usefixtures("searching")
def test_a_plain_class_gets_the_optimum_of_the_other_physics():
    write(
        "sea.py",
        SHOP.replace("shelf=6", "shelf=6, price=3.0")
        .replace("self.shelf = shelf", "self.shelf, self.price = shelf, price")
        .replace("3.0 * sold", "self.price * sold"),
    )
    run = rlplug.train(lambda stock: 0, "sea.py", episodes=5).run
    # At this price no sale pays for its item, so that ordering nothing is best.
    assert rlplug.eval(run).gap == pytest.approx(1, abs=0.01)
    assert rlplug.eval(run, env_settings={"price": 0.5}).shortfall == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--env-set shelf=9", "does not fit"),
        ("--sweep shelf=6,9", "does not fit"),
        ("--env-set shelve=9", "Did you mean shelf"),
        ("--sweep shelf=6 --env-set shelf=6", "given twice"),
        ("--out tried", "--sweep"),
    ],
)
def test_physics_that_do_not_fit_are_refused(flags, words):
    rlplug.train("sarsa", f"{EXAMPLES}/my_env.py", steps=10, episodes=1, out="run")
    done = cli(f"eval run {flags}")
    assert (done.exit_code, words in done.stderr) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["run"]
