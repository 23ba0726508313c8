import errno
import json
import sys
import tracemalloc
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from rlplug.runs.storage.spec import sealed
from support import cli, write


class Faulty(gymnasium.Env):
    observation_space, action_space = spaces.Box(-1.0, 1.0, (2,)), spaces.Discrete(2)

    def __init__(self, fault):
        self.fault, self.steps = fault, 0

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        observation, reward = self.fault() if self.steps == 57 else (np.zeros(2, np.float32), 0.0)
        return observation, reward, self.steps % 10 == 0, False, {}


@pytest.mark.parametrize(
    ("agent", "options"), [("sarsa", {"bins": 3}), ("ppo", {"settings": {"n_envs": 1}})]
)
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(0), "SystemExit"),
        (lambda: (np.zeros(2), np.nan), "reward nan"),
        (lambda: (np.zeros(2), -np.inf), "reward -inf"),
        (lambda: (np.zeros(2), None), "reward None"),
        (lambda: (np.array([0, np.inf]), 0.0), "inf.*not finite"),
        (lambda: (np.zeros(3), 0.0), r"shape is \(3,\)"),
    ],
)
def test_a_faulty_environment_is_named_with_the_step_and_the_value(agent, options, fault, words):
    with pytest.raises(rlplug.RunError, match=f"at step 57 of training.*{words}"):
        rlplug.train(agent, lambda: Faulty(fault), steps=500, eval_every=0, **options)


class Exploding(rlplug.Agent):
    def setup(self):
        self.w = np.ones(1)

    def learn(self, budget):
        while budget.remaining:
            self.w = self.w * (2.0 if budget.spent < 5 else np.inf)
            budget.spend(1)

    def policy(self, rng):
        return np.zeros_like


def test_weights_that_are_not_finite_never_replace_a_checkpoint():
    with pytest.raises(rlplug.RunError, match=r"diverged.*w holds inf(?s:.*)step 5 is kept"):
        rlplug.train(Exploding, "gridworld", steps=10, save_every=0, out="run")
    assert rlplug.load("run").agent.w == 32


@pytest.mark.parametrize(
    ("agent", "env"), [("ddpg", "Pendulum-v1"), ("ppo", "CartPole-v1"), ("dqn", "CartPole-v1")]
)
def test_a_network_that_diverges_fails_the_run(agent, env):
    done = cli(
        f"train {agent} {env} --set learning_rate=1e38 --set activation=relu --steps 4000"
        " --eval-every 0 --out run"
    )
    assert done.exit_code == 1
    assert "diverged" in done.stderr
    assert not Path("run/result.json").exists()


def test_a_full_disk_keeps_the_last_checkpoint_and_says_so(monkeypatch):
    whole = rlplug.train("sarsa", "gridworld", steps=3000, eval_every=1000)
    real, calls = np.savez, []

    def filling_up(file, **arrays):
        calls.append(file.write(b""))
        if len(calls) == 2:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, **arrays)

    monkeypatch.setattr(np, "savez", filling_up)
    done = cli("train sarsa gridworld --steps 3000 --eval-every 1000 --save-every 0 --out run")
    assert done.exit_code == 1
    assert "No space left" in done.stderr
    assert 0 < (kept := rlplug.load("run").steps) <= 1000
    assert f"checkpoint of step {kept:,} is kept" in done.stderr
    assert not list(Path("run").glob("*.partial"))
    assert rlplug.resume("run").fingerprint == whole.fingerprint


@pytest.mark.parametrize(
    "name", ["run.json", "state.npz", "metrics.jsonl", "result.json", "inputs/1/map.txt"]
)
@pytest.mark.parametrize("damage", ["cut", "edit", "empty"])
def test_a_damaged_file_is_named(name, damage):
    cli(f"train sarsa {write('map.txt', 'S..G')} --steps 5000 --out run")
    data = bytearray((path := Path("run") / name).read_bytes())
    place = data.index(b"5000") if name.endswith("json") else len(data) // 3
    data[place] ^= 1
    path.write_bytes({"cut": path.read_bytes()[:place], "edit": data, "empty": b""}[damage])
    for command in ("eval run", "resume run --steps 6000"):
        done = cli(command)
        assert done.exit_code == 2
        assert name in done.stderr


def test_a_newer_format_is_named():
    cli("train random gridworld --out run")
    spec = json.loads(Path("run/run.json").read_text())
    write("run/run.json", sealed(spec | {"format": 99}))
    assert "run.json has format version 99" in cli("eval run").stderr


@pytest.mark.parametrize(
    ("agent", "settings", "steps"),
    [
        ("sarsa-lambda", {"engine": "python"}, 3000),
        ("dqn", {"buffer_size": 200, "batch_size": 8, "gradient_steps": 1}, 500),
    ],
)
def test_memory_stays_flat_over_a_run_ten_times_as_long(agent, settings, steps):
    def peak(steps):
        tracemalloc.start()
        rlplug.train(
            agent,
            "gridworld",
            steps=steps,
            settings=settings,
            eval_every=0,
            episodes=1,
            env_settings={"max_episode_steps": 20},
        )
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(steps)
    assert peak(10 * steps) < peak(steps) + 200_000


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"saved": ("W",)}, r"names Changed\.W, which is not set\. Did you mean w"),
        ({"setup": lambda self: setattr(self, "table", object())}, r"Changed\.table"),
    ],
)
def test_an_agent_whose_learning_would_not_be_saved_is_refused(members, message):
    with pytest.raises(rlplug.InputError, match=message):
        rlplug.train(type("Changed", (Exploding,), members), "gridworld")
