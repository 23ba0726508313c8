import json
from pathlib import Path

import gymnasium
import pytest

import rlplug
from support import StopAt, cli, cli_json, shell, write

WRAPPERS = """
    import gymnasium

    class Reversed(gymnasium.RewardWrapper):
        def reward(self, reward):
            return -reward

    class Upstream(gymnasium.Wrapper):
        def step(self, action):
            state, reward, *rest = self.env.step(action)
            return state, reward + 100.0 * action, *rest

    class Stacked(gymnasium.wrappers.FrameStackObservation):
        def __init__(self, env):
            super().__init__(env, 2)

    class Needy(gymnasium.Wrapper):
        def __init__(self, env, weight):
            super().__init__(env)
"""
ARMS = "bandit --env-set means=1,4,3 --episodes 2 --eval-every 0"


@pytest.fixture(autouse=True)
def wrappers(own_folders):
    write("w.py", WRAPPERS)


@pytest.mark.parametrize(
    "agent", ["q-learning", "auto", "ppo --set keep_best=false", "dqn --set keep_best=false"]
)
def test_training_sees_the_wrapper_and_the_score_does_not(agent):
    result = cli_json(f"train {agent} {ARMS} --steps 10k --train-wrapper w.py:Reversed")
    assert (result["optimum"], result["exact"]) == (pytest.approx(4), True)
    assert result["value"] == pytest.approx(1, abs=0.2)
    assert (result["regret"], result["training_reward"]) == (None, None)


def test_shaping_finds_what_the_plain_reward_hides_and_the_run_needs_no_original_file():
    line = (
        "train q-learning river-swim --steps 20k --set alpha=0.1 --set"
        " epsilon=0.1 --set initial_value=0"
    )
    assert cli_json(line)["gap"] > 0.5
    shaped = cli_json(f"{line} --train-wrapper w.py:Upstream")
    assert (shaped["gap"], shaped["optimum"]) == (0, rlplug.solve("river-swim").optimum)
    Path("w.py").unlink()
    assert json.loads(shell(f"eval {shaped['run']} --json").stdout) == shaped


def test_a_resumed_run_goes_on_with_its_wrapper():
    def reverse(env):
        return gymnasium.wrappers.TransformReward(env, lambda reward: -reward)

    options = {"env_settings": {"means": [1, 4, 3]}, "steps": 4000, "eval_every": 10, "out": "run"}
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("q-learning", "bandit", **options, train_wrapper=reverse, plugins=[StopAt(10)])
    assert rlplug.resume("run").value == pytest.approx(1)


def test_workers_see_it_too():
    line = f"train ppo {ARMS} --steps 1k --train-wrapper w.py:Reversed --set n_envs=2"
    assert cli_json(f"{line} --workers 2")["fingerprint"] == cli_json(line)["fingerprint"]


def test_a_comparison_gives_it_to_those_that_learn():
    line = (
        "compare q-learning value-iteration --env bandit --env-set means=1,4,3 --steps 3k --seeds 1"
    )
    result = cli_json(f"{line} --train-wrapper w.py:Reversed")
    assert [row["iqm"] for row in result["results"]] == pytest.approx([0.75, 0])


@pytest.mark.parametrize(
    ("agent", "wrapper", "words"),
    [
        ("sarsa", "w.py:Stacked", "changes the observation_space"),
        ("sarsa", "w.py:Needy", "environment alone"),
        ("sarsa", "w.py:Reverse", "Did you mean Reversed"),
        ("sarsa", "Reversed", "FILE.py:Class"),
        ("value-iteration", "w.py:Reversed", "learns from no steps"),
    ],
)
def test_a_wrapper_that_cannot_serve_is_refused(agent, wrapper, words):
    done = cli(f"train {agent} gridworld --train-wrapper {wrapper}")
    assert (done.exit_code, words in done.stderr) == (2, True)
    assert not Path("runs").exists()
