from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import rlplug
from support import EXAMPLES, cli, cli_json


def test_it_looks_at_the_start_at_each_multiple_and_at_the_end():
    steps = []
    rlplug.train(
        "q-learning", "gridworld", steps=1050, watch=lambda run: steps.append(run.steps), every=500
    )
    assert steps == [0, 500, 1000, 1050]


@pytest.mark.parametrize("agent", ["sarsa", "ppo"])
def test_watching_changes_no_training(agent):
    def meddle(run):
        np.random.random()
        run.agent.rng.random()
        run.predict(0)

    options = {"steps": 2000, "episodes": 1, "eval_every": 0}
    watched = rlplug.train(agent, "FrozenLake-v1", watch=meddle, **options)
    assert watched.fingerprint == rlplug.train(agent, "FrozenLake-v1", **options).fingerprint


@pytest.mark.parametrize("last", [0, 300])
def test_true_ends_the_run_with_a_result(last):
    result = rlplug.train(
        "q-learning", "gridworld", watch=lambda run: np.int64(run.steps) >= last, every=100
    )
    assert (result.steps, result.planned_steps) == (last, last)
    assert rlplug.resume(result.run).fingerprint == result.fingerprint


def test_value_iteration_shows_each_backup():
    """Along a chain, the news of the prize travels one state in each."""
    tables = []
    result = rlplug.train(
        "value-iteration",
        "chain",
        env_settings={"states": 4},
        watch=lambda run: tables.append(run.agent.v.tolist()),
    )
    assert tables[:5] == [[0] * (4 - n) + [1] * n for n in range(5)]
    assert (
        result.fingerprint
        == rlplug.train("value-iteration", "chain", env_settings={"states": 4}).fingerprint
    )


def test_policy_iteration_shows_values_that_never_fall():
    tables = []
    rlplug.train(
        "policy-iteration", "FrozenLake8x8-v1", watch=lambda run: tables.append(run.agent.v.copy())
    )
    assert len(tables) > 3
    assert (np.diff(tables, axis=0) > -1e-9).all()


def test_the_table_of_action_values_has_a_row_for_each_state():
    run = rlplug.load(rlplug.train("value-iteration", "recycling-robot").run)
    assert run.action_values()[0] == pytest.approx(
        [17.57, 0.5 + 0.9 * 17.57, np.nan], abs=0.01, nan_ok=True
    )
    assert run.action_values([1]).shape == (1, 3)
    with pytest.raises(rlplug.InputError, match="keeps no action values"):
        rlplug.load(rlplug.train("random", "recycling-robot").run).action_values()


@pytest.mark.parametrize(
    ("line", "frames"),
    [
        ("q-learning gridworld --steps 3k --every 1k", 4),
        (f"policy-iteration {EXAMPLES}/machine.csv", 3),
    ],
)
def test_a_film_has_a_frame_for_each_look(line, frames):
    cli_json(f"train {line} --watch new/film.gif")
    with Image.open("new/film.gif") as gif:
        assert gif.n_frames >= frames


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sarsa gridworld --watch film.mp4", ".gif"),
        ("sarsa gridworld --watch film.gif --every 1", "Raise --every"),
        ("sarsa gridworld --every 1", "--watch"),
        ("ppo swimmer --watch film.gif --every 0", "at least 1"),
    ],
)
def test_a_film_that_cannot_be_made_is_refused_before_training(line, words):
    done = cli(f"train {line}")
    assert (done.exit_code, words in done.stderr) == (2, True)
    assert list(Path().iterdir()) == []
