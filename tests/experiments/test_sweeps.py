import shutil
from pathlib import Path

import pandas as pd
import pytest

import rlplug
from support import cli, cli_json, write

HAND = "def pull(state, arm=0):\n    return arm\n"


def texts(figure):
    from matplotlib.text import Text

    return [text.get_text() for text in figure.findobj(Text)]


def test_an_environments_option_is_a_column_and_each_value_has_its_optimum():
    line = (
        "compare value-iteration random --env recycling-robot --sweep"
        " r_wait=0.5,3,4 --seeds 1 --out e"
    )
    result = cli_json(line)
    table = pd.read_csv("e/runs.csv")
    assert table.env.unique().tolist() == ["recycling-robot"]
    optima = table.groupby("r_wait").optimum.mean().to_dict()
    assert optima == pytest.approx({0.5: 17.57, 3: 30, 4: 40}, abs=0.01)
    assert pd.read_csv("e/summary.csv").r_wait.tolist() == [0.5, 0.5, 3, 3, 4, 4]
    assert "--sweep r_wait=0.5,3,4" in result["command"]
    assert "Scores on recycling-robot against r_wait" in Path("e/report.html").read_text()
    shutil.move("e", "moved")
    dashed = [
        line for line in rlplug.plot("moved", sweep=True).axes[0].lines if line.get_ls() == "--"
    ]
    assert dashed[0].get_ydata() == pytest.approx(list(optima.values()))
    assert len(rlplug.plot("moved").axes) == 6


@pytest.mark.slow
def test_two_step_sizes_need_no_file_and_an_agent_without_one_runs_once():
    line = (
        "compare q-learning random --env gridworld --env-set slip=0.2 --steps"
        " 100k --sweep alpha=0.05,0.9"
    )
    result = cli_json(line)
    assert [row["swept"] for row in result["results"]] == [{"alpha": 0.05}, {"alpha": 0.9}, {}]
    assert result["verdicts"][0]["winner"] == "q-learning alpha=0.05"
    single = rlplug.train(
        "q-learning", "gridworld", steps="100k", settings={"alpha": 0.9}, env_settings={"slip": 0.2}
    )
    assert result["results"][1]["runs"][0]["fingerprint"] == single.fingerprint
    assert None not in result["sweep"]["points"][0]["scores"]["gap"]["ci"]
    assert "q-learning alpha=0.9 (5 seeds)" in texts(rlplug.plot(result, metric="regret"))


@pytest.mark.slow
def test_two_sweeps_give_a_heat_map():
    write("hand.py", HAND)
    result = cli_json(
        "compare hand.py:pull --env bandit --sweep arm=0,1 --sweep"
        " means=[1,2],[4,1] --seeds 1 --episodes 1"
    )
    (image,) = rlplug.plot(result["out"], sweep=True).axes[0].images
    assert image.get_array().ravel().tolist() == pytest.approx([0.5, 0, 0, 0.75])


def test_the_budget_and_the_discount_may_be_swept():
    result = rlplug.compare(
        "sarsa", "recycling-robot", seeds=1, sweep={"steps": ["1k"], "gamma": [0.5, 0.9]}
    )
    table = pd.read_csv(f"{result.out}/runs.csv")
    assert table[["sweep_steps", "steps", "gamma"]].to_numpy().tolist() == [
        [1000, 1000, 0.5],
        [1000, 1000, 0.9],
    ]
    assert table.optimum[1] == pytest.approx(17.57, abs=0.01)


def test_the_classical_methods_are_drawn_beside_the_agents():
    result = rlplug.compare(
        "random", "trap", seeds=1, episodes=5, sweep={"max_episode_steps": [200]}
    )
    assert "steady ramp" in texts(rlplug.plot(result, sweep=True))


def test_labels_stay_text():
    write(
        "e.py",
        (
            "import rlplug\ndef make(name='a'):\n    return"
            " rlplug.FiniteModel.from_table([[[(1, 0, 1, True)]]])\n"
        ),
    )
    values = ["=1+1", "<script>x</script>", r"$\frac{$"]
    result = rlplug.compare("random", "e.py:make", seeds=1, sweep={"name": values}, out="e")
    assert pd.read_csv("e/summary.csv").name[0] == "'=1+1"
    assert "<script>" not in Path("e/report.html").read_text() + result._repr_html_()
    rlplug.plot(result, sweep=True).savefig("p.svg")
    assert r"$\frac{$" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sweep alpha=0.1,0.2", "agent.alpha or env.alpha"),
        ("--sweep epsilom=0.1,0.2", "Did you mean epsilon"),
        ("--sweep epsilon=0.1,7", "at most 1"),
        ("--sweep epsilon=0.1,0.10", "twice"),
        ("--sweep epsilon=0.1,", "no empty one"),
        ("--sweep epsilon=0.1,0.2 --set epsilon=0.3", "given twice"),
        ("--sweep steps=1,2 --steps 5", "given twice"),
        ("--sweep beta=0,1 --sweep epsilon=0,1 --sweep r_wait=0,1", "two sweeps at most"),
        ("--sweep api_key=sk-4f9a0c77e1b2,sk-4f9a0c77e1b3", "secret"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(flags, words):
    done = cli(f"compare sarsa --env recycling-robot {flags}")
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert list(Path().iterdir()) == []
