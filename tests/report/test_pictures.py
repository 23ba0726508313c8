from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from matplotlib.text import Text

import rlplug
from rlplug.report.curves import Series, draw_curves
from rlplug.report.figures import new_figure
from rlplug.scoring.score import Score
from suite import models
from support import EXAMPLES, cli, write


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def test_seeds_are_pooled_and_labels_name_only_what_differs():
    for seed in range(3):
        for alpha in (0.1, 0.5):
            rlplug.train(
                "sarsa",
                f"{EXAMPLES}/machine.csv",
                steps=2000,
                seed=seed,
                settings={"alpha": alpha},
                episodes=1,
            )
    figure = rlplug.plot("runs")
    labels = [text.get_text() for text in figure.subfigs[0].legends[0].texts]
    assert labels == ["sarsa alpha=0.1 (3 seeds)", "sarsa alpha=0.5 (3 seeds)", "optimum"]
    assert "machine.csv, γ = 0.99" in texts(figure)
    runs = [rlplug.load(run) for run in Path("runs").iterdir()]
    finals = [run.curve[-1]["value"] for run in runs if run.spec.settings["alpha"] == 0.1]
    assert figure.axes[0].lines[0].get_ydata()[-1] == np.median(finals)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_any_recorded_number_is_drawn_and_another_is_refused_by_name():
    result = rlplug.train("q-learning", "gridworld", steps=5000, plugins=f"{EXAMPLES}/tracking.py")
    figure, curve = rlplug.plot(result, metric=["tried", "regret"]), rlplug.load(result.run).curve
    for axes, name in zip(figure.axes, ["tried", "regret"], strict=True):
        assert axes.lines[0].get_ydata().tolist() == [row[name] for row in curve]
    done = cli(f"plot {result.run} --metric regrets -o p.png")
    assert (done.exit_code, "Did you mean regret?" in done.stderr) == (2, True)


@pytest.mark.parametrize(("first", "lowest"), [(-1e6, -100), (-12.0, -13)])
def test_an_early_spike_leaves_the_axes_and_an_ordinary_start_does_not(first, lowest):
    values = [first, -9, -6, -4, -3, -2.5, -2.2, -2.1]
    curve = [
        Score().as_dict() | {"steps": n + 1, "value": v, "return": v, "exact": True}
        for n, v in enumerate(values)
    ]
    with new_figure(8, 3) as figure:
        draw_curves(figure, "", [Series("it", [curve])])
    assert lowest < figure.axes[0].get_ylim()[0] < max(first, -9)


def test_a_walled_off_cell_has_no_value_and_the_start_is_marked():
    write("map.txt", "S..G\n####\n....\n")
    figure = rlplug.plot(rlplug.train("q-learning", "map.txt", steps=5000), policy=True)
    values, action_values = figure.axes[:2]
    assert np.isfinite(values.images[1].get_array().filled(np.nan)).sum(axis=1).tolist() == [
        3,
        0,
        0,
    ]
    assert len(action_values.collections[0].get_array()) == 3 * 4
    assert values.patches[0].get_xy() == (-0.5, -0.5)
    assert {"start", "cannot be reached", "Value of each action (learned)"} <= set(texts(figure))
    assert "exact" in values.get_title()


def test_the_gamblers_policy_is_drawn_among_all_the_best_stakes():
    model, gamma = models.gambler()
    figure = rlplug.plot(
        rlplug.train("value-iteration", model, gamma=gamma, episodes=1), policy=True
    )
    best = {tuple(point) for point in figure.axes[1].lines[0].get_xydata()}
    taken = {tuple(point) for point in figure.axes[1].collections[0].get_offsets().tolist()}
    assert len(taken) == 99
    assert taken < best


@pytest.mark.parametrize("states", [20, 1000])
def test_a_large_table_has_labels_that_do_not_overlap(states):
    rows = [
        f"room ${s}$,{a},room ${(s + n) % states}$,1,{s % 3}"
        for s in range(states)
        for n, a in enumerate(["stay", "go"])
    ]
    write("t.csv", "\n".join(["s,a,s',p,r", *rows]))
    figure = rlplug.plot(rlplug.train("q-learning", "t.csv", steps=1000, episodes=1), policy=True)
    figure.savefig("p.png", dpi=figure.dpi)
    boxes = [label.get_window_extent() for label in figure.axes[1].get_xticklabels()]
    assert len(boxes) >= 20
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    assert {"learned", "exact: this policy", "start", "room $0$"} <= set(texts(figure))


def test_results_show_themselves_as_tables_in_which_labels_stay_text():
    write("t.csv", "s,a,s',p,r\n<b>x</b>,a&b,end,1,2\n<b>x</b>,no,end,1,0\n")
    assert (
        "<td>&lt;b&gt;x&lt;/b&gt;</td><td>2</td><td>a&amp;b</td>"
        in rlplug.solve("t.csv")._repr_html_()
    )
    assert "<td>gap</td><td>50.00%</td>" in rlplug.train("random", "t.csv")._repr_html_()
