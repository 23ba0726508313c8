from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import rlplug
from support import cli, cli_json, write


class Counter(gymnasium.Env):
    observation_space = spaces.Dict({"x": spaces.Box(0, 9, (2,)), "mode": spaces.Discrete(2)})
    action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.x, self.info = np.zeros(2, np.float32), {}
        return {"x": self.x, "mode": 0}, {}

    def step(self, action):
        self.x += [1, action[0]]
        self.info |= {"heat": {"in": 2.0 * self.x[0]}, "word": "text", "pair": np.array([1, 2])}
        self.info |= {"total": 7} if (over := self.x[0] == 3) else {}
        return {"x": self.x, "mode": 1}, float(self.x[1]), over, False, self.info


@pytest.mark.parametrize("suffix", ["csv", "npz", None])
def test_each_step_is_a_row_that_pandas_reads(suffix):
    run = rlplug.train(lambda seen: 0.5, Counter, episodes=1).run
    done = rlplug.record(run, suffix and f"steps.{suffix}", episodes=2)
    table = (
        pd.read_csv("steps.csv")
        if suffix == "csv"
        else pd.DataFrame(dict(np.load("steps.npz")) if suffix else done.columns)
    )
    assert table.episode.tolist() == [0, 0, 0, 1, 1, 1]
    first = table[:3].to_dict("list")
    assert first.pop("info_total") == pytest.approx([np.nan, np.nan, 7], nan_ok=True)
    assert first == {
        "episode": [0, 0, 0],
        "step": [0, 1, 2],
        "observation_mode": [0, 1, 1],
        "observation_x_0": [0, 1, 2],
        "observation_x_1": [0, 0.5, 1],
        "action_0": [0.5] * 3,
        "reward": [0.5, 1, 1.5],
        "terminated": [False, False, True],
        "truncated": [False] * 3,
        "next_observation_mode": [1, 1, 1],
        "next_observation_x_0": [1, 2, 3],
        "next_observation_x_1": [0.5, 1, 1.5],
        "info_heat_in": [2, 4, 6],
        "info_pair_0": [1] * 3,
        "info_pair_1": [2] * 3,
    }


def test_episodes_differ_and_a_seed_repeats_them():
    run = rlplug.train("random", "CartPole-v1", episodes=1).run
    one, again, other = (pd.DataFrame(rlplug.record(run, seed=seed).columns) for seed in (0, 0, 1))
    assert one.equals(again)
    assert not one.equals(other)
    assert one[one.step == 0].observation_0.nunique() == 10


def test_a_tables_labels_come_along_as_text_and_no_file_of_the_users_is_lost():
    table = write("t.csv", "s,a,s',p,r\n=A1,@go,b,1,2\nb,stop,end,1,3\n").read_text()
    write("mine.csv", "measured,by hand\n")
    run = rlplug.train("value-iteration", "t.csv").run
    for _ in range(2):
        cli_json(f"record {run} -o steps.csv --episodes 1")
    assert pd.read_csv("steps.csv").state_label.tolist() == ["'=A1", "b"]
    for name in ("t.csv", "mine.csv", f"{run}/state.npz", "steps.txt"):
        assert cli(f"record {run} -o {name}").exit_code == 2
    assert [cli(f"export {run} -o {name}.csv").exit_code for name in ("mine", "q", "q")] == [
        2,
        0,
        0,
    ]
    assert (Path("t.csv").read_text(), Path("mine.csv").read_text()) == (
        table,
        "measured,by hand\n",
    )
    assert cli(f"eval {run}").exit_code == 0
