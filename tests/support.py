"""What several test files share."""

import json
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces

import rlplug
from rlplug.cli import main
from rlplug.registry.discovery import discover

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SHOP = (EXAMPLES / "my_env.py").read_text()
RLPLUG = [sys.executable, "-m", "rlplug"]
_REGISTRY = discover()


def _agents(*modules):
    return [
        name for name, entry in _REGISTRY.agents.items() if str(entry.target).startswith(modules)
    ]


AGENTS = [name for name in _agents("rlplug_") if name != "auto"]
ENVS = [name for name in _REGISTRY.envs if _REGISTRY.origins["envs", name] == "rlplug"]
DEEP = _agents("rlplug_deep.on_policy", "rlplug_deep.off_policy", "rlplug_deep.vpg")
CONTINUOUS = [name for name in DEEP if _REGISTRY.agents[name].acts != "discrete"]
DISCRETE = [name for name in DEEP if _REGISTRY.agents[name].acts != "continuous"]
FITTED = _agents("rlplug_deep.predictors")
PLANNERS = _agents("rlplug_tabular.planners")
PREDICTORS = ["mc-prediction", "td-prediction", "td-lambda", "batch-td"]
OFF_POLICY = ["q-learning", "double-q-learning", "dyna-q"]
ON_POLICY = ["sarsa", "expected-sarsa", "n-step-sarsa", "sarsa-lambda", "mc-control"]
CONTROLLERS = OFF_POLICY + ON_POLICY


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def mostly_slow(names, quick):
    return [name if name in quick else slow(name) for name in names]


def cli(line):
    """Run a command in this process."""
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def cli_json(line, status=0):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    done = cli(f"{line} --json")
    assert done.exit_code == status, done.stderr
    return json.loads(done.stdout, parse_constant=refuse)


def failures(target, **options):
    return [
        row["name"] for row in rlplug.check(target, **options).checks if row["status"] == "fail"
    ]


def shell(line, **options):
    """Run a command in a new process."""
    return subprocess.run([*RLPLUG, *shlex.split(line)], capture_output=True, text=True, **options)


def python(code, **env):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        env=os.environ | env,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def launch(line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*RLPLUG, *shlex.split(line)], text=True, **pipes)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def write(name, text):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return path


def install_by_hand(folder, name, code):
    """A package with an entry point, as pip would leave it."""
    write(f"{folder}/{name}.py", code)
    write(f"{folder}/{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0\n")
    write(f"{folder}/{name}-1.0.dist-info/entry_points.txt", f"[rlplug]\n{name} = {name}\n")


class StopAt:
    """A plugin that presses Ctrl-C at the first evaluation from a step on."""

    def __init__(self, step):
        self.step = step

    @rlplug.hookimpl
    def rlplug_record(self, record):
        if record["event"] == "evaluation" and self.step <= record["steps"] < record["total"]:
            signal.raise_signal(signal.SIGINT)


class Tabled(gymnasium.Env):
    """Steps `table[s][a] = [(probability, next, reward, terminated), ...]` by itself."""

    def __init__(self, table, offer_model=False, first_state=0, first_action=0, sent=None):
        self.table, self.offer_model, self.sent = table, offer_model, sent
        self.observation_space = spaces.Discrete(len(table), start=first_state)
        self.action_space = spaces.Discrete(len(table[0]), start=first_action)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 0
        return int(self.observation_space.start), {}

    def step(self, action):
        assert action in self.action_space, f"{action} is illegal"
        if self.sent is not None:
            self.sent.append(action)
        outcomes = self.table[self.s][action - self.action_space.start]
        row = np.searchsorted(np.cumsum([o[0] for o in outcomes]), self.np_random.random())
        _, self.s, reward, terminated = outcomes[row]
        return int(self.s + self.observation_space.start), reward, terminated, False, {}

    def rlplug_capability(self, kind):
        if kind is rlplug.FiniteModel and self.offer_model:
            return rlplug.FiniteModel.from_table(self.table)
        return None


def tabled(table, **options):
    return lambda: Tabled(table, **options)


def trained(agent, env, **options):
    """The result, and the run as it loads again."""
    result = rlplug.train(agent, env, **{"episodes": 5, "eval_every": 0} | options)
    return result, rlplug.load(result.run)


def random_model(seed, states=12, actions=3, ending=0.0):
    """Dense P[s, a, s'] and R[s, a]. With `ending`, the last state is terminal."""
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.3), (states, actions))
    transitions = (1 - ending) * transitions + ending * (np.arange(states) == states - 1)
    return transitions, rng.normal(size=(states, actions))


def mean_within(samples, expected, errors=4.5):
    samples = np.asarray(samples, float)
    return abs(samples.mean() - expected) <= errors * samples.std() / len(samples) ** 0.5


def simulator(name):
    return f"{ROOT / 'tests' / 'simulators.py'}:{name}"
