import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlplug
from rlplug.report.curves import Series, draw_curves
from rlplug.report.figures import new_figure
from support import ENVS, EXAMPLES, ROOT, cli, cli_json, write


def test_curves_show_the_optimum_and_the_gap_on_a_log_scale():
    run = rlplug.load(rlplug.train("q-learning", "FrozenLake-v1", steps="100k").run)
    with new_figure(8, 3) as figure:
        draw_curves(figure, "", [Series("it", [run.curve])])
    values, gaps = figure.axes
    assert values.lines[0].get_ydata().tolist() == [row["value"] for row in run.curve]
    assert values.lines[1].get_ydata()[0] == pytest.approx(0.542026)
    assert gaps.get_yscale() == "log"


def test_a_sampled_curve_has_points_in_the_first_tenth_of_training():
    result = rlplug.train("sarsa", f"{EXAMPLES}/my_env.py", steps="40k", no_optimum=True)
    steps = [row["steps"] for row in rlplug.load(result.run).curve]
    assert steps == [1000, 2000, *range(4000, 40_001, 4000)]


def test_a_final_score_from_other_episodes_is_not_joined_to_the_curve():
    result = rlplug.train("sarsa", f"{EXAMPLES}/my_env.py", steps=3000, eval_every=500)
    series = Series("it", [rlplug.load(result.run).curve])
    steps, (low, middle, high) = series.spread("return", final=True)
    assert (steps, middle) == (3000, result["return"])
    assert high - low == pytest.approx(2 * result.return_se)
    assert series.spread("return")[0].max() == 2500


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_writes_each_format_for_any_mix_of_runs(suffix, start):
    pairs = [
        ("sarsa", "gridworld"),
        ("value-iteration", "gridworld"),
        ("td-prediction", "random-walk"),
        ("random", "CartPole-v1"),
    ]
    runs = [
        rlplug.train(agent, env, steps=3000, out=f"${n}^$").run
        for n, (agent, env) in enumerate(pairs)
    ]
    rlplug.plot(runs, f"new/curves.{suffix}")
    assert Path(f"new/curves.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("agent", "env", "words"),
    [
        ("q-learning", "gridworld", "Value of each action"),
        ("value-iteration", "FrozenLake-v1", "0.542"),
        ("sarsa", "CliffWalking-v1", "Values and policy"),
        ("value-iteration", "recycling-robot", "v = 17.57"),
        ("value-iteration", f"{EXAMPLES}/machine.csv", "service"),
        ("constant", "swimmer", "optimal"),
        ("td-prediction", "random-walk", "learned"),
        ("td-prediction", "ising-game", "best function of m"),
    ],
)
def test_the_policy_is_drawn_in_the_problems_own_terms(agent, env, words):
    rlplug.plot(rlplug.train(agent, env, steps=5000, episodes=5).run, "p.svg", policy=True)
    assert words in Path("p.svg").read_text()


def test_a_third_party_can_offer_a_picture():
    run = rlplug.train("random", f"{ROOT}/tests/suite/deceptive.py:ClosureMaze").run
    assert "offers no picture" in cli(f"plot {run} --policy -o p.svg").stderr
    write(
        "picture.py",
        """
        import numpy as np
        import rlplug

        class Orders(rlplug.PolicyPicture):
            def draw(self, figure, learned):
                figure.subplots().bar(range(7), learned.act(np.arange(7)))
                figure.supxlabel("items in stock")

        @rlplug.hookimpl
        def rlplug_capability(kind):
            return Orders() if kind is rlplug.PolicyPicture else None
    """,
    )
    cli_json(f"plot {run} --policy -o p.svg --plugin picture.py")
    assert "items in stock" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    "env",
    [
        *(e for e in ENVS if e not in ("baird", "turbulence-closure")),
        "CartPole-v1",
        "FrozenLake-v1",
        f"{EXAMPLES}/machine.csv",
    ],
)
def test_an_episode_renders_with_no_display(env, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    run = rlplug.train("random", env, episodes=1).run
    rlplug.render(run, "e.gif", steps=12, seed=1)
    with Image.open("e.gif") as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(gif.n_frames - 1)
        assert gif.n_frames > 1
        assert np.ptp(first) > 100


def test_what_cannot_be_written_is_refused_and_leaves_no_file():
    run = rlplug.train("sarsa", f"{EXAMPLES}/my_env.py", steps=10).run
    for line, words in [
        ("render {} -o a.gif", "does not render"),
        ("render {} -o a.mp4", ".gif"),
        ("plot {} -o a.txt", ".png"),
        ("export {} -o a.zip", ".csv"),
    ]:
        done = cli(line.format(run))
        assert (done.exit_code, words in done.stderr) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_a_table_exports_under_the_users_labels_which_stay_text():
    write("t.csv", "s,a,s',p,r\n=A1,@go,-1,1,2\n-1,stop,end,1,3\n")
    rlplug.export(
        rlplug.train("q-learning", "t.csv", gamma=0.5, steps=5000, settings={"alpha": 1}).run,
        "q.csv",
    )
    assert cli("export runs/q-learning-t.csv-1 -o t.csv").exit_code == 2
    with Path("q.csv").open() as file:
        rows = list(csv.reader(file))
    assert rows[:3] == [
        ["state", "action", "value", "q(@go)", "q(stop)"],
        ["'=A1", "'@go", "3.5", "3.5", ""],
        ["-1", "stop", "3.0", "", "3.0"],
    ]
