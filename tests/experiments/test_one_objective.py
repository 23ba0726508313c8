"""`compare`, `tune` and the curves rank policies by the task's value."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import rlplug
from rlplug.report.curves import Series, draw_curves
from rlplug.report.figures import new_figure
from support import cli, tabled

WAIT_OR_FINISH = [[[(1, 0, -1, False)], [(1, 0, -2000, True)]]]
NOW_OR_LATER = [
    [[(1, 0, 1, True)], [(1, 1, 0, False)]],
    *([[(1, s + 1, 0, False)]] * 2 for s in range(1, 200)),
    [[(1, 0, 2, True)]] * 2,
]
ACTIONS = [{"agent": "constant", "label": f"a{a}", "settings": {"action": a}} for a in (0, 1)]
SMALL = {"episodes": 2, "env_settings": {"max_episode_steps": 300}}


@pytest.mark.parametrize("offer_model", [True, False])
@pytest.mark.sampled
def test_waiting_for_ever_loses_to_an_end_that_costs_more_than_the_time_limit(offer_model):
    result = rlplug.compare(
        ACTIONS, tabled(WAIT_OR_FINISH, offer_model=offer_model), gamma=1, **SMALL
    )
    assert result.verdicts[0]["winner"] == "a1"
    assert [row["iqm"] for row in result.results] == [None, 0 if offer_model else -2000]
    assert "endless" in Path(result.report).read_text("utf-8")


def test_earning_for_ever_beats_any_end():
    table = [[[(1, 0, 1, False)], [(1, 0, 5000, True)]]]
    assert rlplug.compare(ACTIONS, tabled(table), gamma=1, **SMALL).verdicts[0]["winner"] == "a0"


def test_where_no_policy_ends_the_time_limit_counts_for_all():
    table = [[[(1, 0, -1, False)], [(1, 0, -2, False)]]]
    result = rlplug.compare(ACTIONS, tabled(table), gamma=1, seeds=1, **SMALL)
    assert [row["iqm"] for row in result.results] == [-300, -600]


@pytest.mark.slow
def test_no_winner_is_named_over_a_value_that_is_unknown():
    options = SMALL | {"gamma": 0.999999, "episodes": 1}
    (verdict,) = rlplug.compare(ACTIONS, tabled(WAIT_OR_FINISH), **options).verdicts
    assert (verdict["winner"], "cannot be ranked" in verdict["text"]) == (None, True)


def test_compare_ranks_by_the_discounted_value():
    result = rlplug.compare(ACTIONS, tabled(NOW_OR_LATER), **SMALL)
    assert [row["iqm"] for row in result.results] == pytest.approx([1, 2 * 0.99**200])
    assert result.verdicts[0]["winner"] == "a0"


def test_an_optimum_of_zero_is_ranked_by_the_shortfall():
    model = rlplug.FiniteModel.from_table([[[(1, 0, 0, True)], [(1, 0, -3, True)]]])
    model.save("zero.npz")
    done = cli("compare value-iteration random --env zero.npz --seeds 1")
    assert "shortfall" in done.stdout
    assert done.stdout.split("random")[1].split()[0] == "1.5"


@pytest.mark.parametrize(
    ("env", "gamma", "best"),
    [
        (tabled(NOW_OR_LATER), 0.99, 0),
        (tabled(WAIT_OR_FINISH), 1, 1),
        (tabled(WAIT_OR_FINISH, offer_model=True), 1, 1),
    ],
)
@pytest.mark.sampled
def test_tune_writes_the_policy_of_the_higher_value(env, gamma, best):
    ranges = {"action": [0, 1]}
    result = rlplug.tune(
        "constant", env, gamma=gamma, ranges=ranges, trials=4, seeds=1, steps=600, **SMALL
    )
    assert {trial["settings"]["action"] for trial in result.trials} == {0, 1}
    assert tomllib.loads(Path(result.config).read_text())["action"] == best


class Impatient(rlplug.Agent):
    """Waits in the first half of its budget, and then finishes."""

    def setup(self):
        self.action = 0

    def learn(self, budget):
        while budget.remaining:
            self.action = int(budget.progress >= 0.5)
            budget.spend(1)

    def policy(self, rng):
        return lambda seen: np.full(len(seen), self.action)


@pytest.mark.parametrize("offer_model", [True, False])
def test_a_curve_joins_no_cut_return_to_whole_ones(offer_model):
    env = tabled(WAIT_OR_FINISH, offer_model=offer_model)
    run = rlplug.load(rlplug.train(Impatient, env, gamma=1, steps=4, eval_every=1, **SMALL).run)
    with new_figure(8, 3) as figure:
        draw_curves(figure, "", [Series("it", [run.curve])])
    crosses, line = figure.axes[0].lines[:2]
    assert (crosses.get_marker(), crosses.get_xdata().tolist()) == ("x", [1, 2])
    np.testing.assert_array_equal(line.get_ydata(), [np.nan, np.nan, -2000, -2000])


def test_tune_names_no_best_trial_over_a_value_that_is_unknown():
    options = SMALL | {"gamma": 0.999999, "episodes": 1, "trials": 4, "seeds": 1, "steps": 300}
    with pytest.raises(rlplug.RunError, match="cannot be ranked"):
        rlplug.tune("constant", tabled(WAIT_OR_FINISH), ranges={"action": [0, 1]}, **options)
