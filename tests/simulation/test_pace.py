"""Budgets are counted in steps from the cost of one, so that no result depends on a clock."""

import json
import logging
import os
from pathlib import Path

import pytest

import rlplug
from rlplug.runs.training import forecast
from rlplug.scoring import pace
from support import ROOT, shell, simulator, slow, write

SLOW = {"env_settings": {"seconds": 0, "stated": 0.01}, "gamma": 0.5}
SLOWER_CLOCK = """
import time

for name in ("perf_counter", "monotonic", "process_time", "time"):
    clock = getattr(time, name)
    setattr(time, name, lambda clock=clock, zero=clock(): zero + 10 * (clock() - zero))
"""
STATED = """
from suite.{module} import {name}

class Stated({name}):
    metadata = {{**{name}.metadata, "step_seconds": {seconds}}}
"""


@pytest.mark.parametrize(
    ("module", "name", "seconds", "steps"),
    [
        ("finite", "RiverSwim", 1e-5, "--steps 3k"),
        slow("linear", "Reactor", 1e-5, "--steps 2k"),
        slow("nonlinear", "Thermostat", 1e-5, ""),
        slow("nonlinear", "DoubleWell", 1e-2, ""),
    ],
)
def test_a_clock_that_is_ten_times_slower_changes_no_result(module, name, seconds, steps):
    write("stated.py", STATED.format(module=module, name=name, seconds=seconds))
    write("slower/sitecustomize.py", SLOWER_CLOCK)
    results = []
    for clock in ("usual", "slower"):
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(Path(clock).absolute()), str(ROOT / "tests")]),
            "XDG_CACHE_HOME": str(Path(f"cache-{clock}").absolute()),
            "RLPLUG_OPTIMUM_SECONDS": "8",
        }
        done = shell(f"train auto stated.py:Stated {steps} --out run-{clock} --json", env=env)
        results.append(json.loads(done.stdout) | {"curve": rlplug.load(f"run-{clock}").curve})
    usual, slower = results
    assert {key for key in usual if usual[key] != slower[key]} <= {"run", "train_seconds", "curve"}
    assert [row["value"] for row in usual["curve"]] == [row["value"] for row in slower["curve"]]
    assert (usual["optimum"] is None) == (seconds >= 1e-3)


def test_the_calls_of_the_simulator_are_all_reported():
    result = rlplug.train("sarsa", simulator("Slow"), steps=50, **SLOW)
    assert result.simulator_calls["training"] == 50
    assert sum(result.simulator_calls.values()) == count("steps")


def count(what):
    return len(Path(what).read_text())


@pytest.fixture
def two_seconds(monkeypatch):
    monkeypatch.setattr(pace, "MIN_SECONDS", 2.0)


def test_scoring_takes_its_share_on_a_few_instances_and_repeats(two_seconds):
    result = rlplug.train("q-learning", simulator("Slow"), steps=150, **SLOW)
    assert result.simulator_calls["scoring"] <= 2.0 / 0.01
    assert count("instances") <= 16
    assert 2 <= result["episodes"] < 20
    assert (result["return"], result["return_se"]) == (10, 0)
    again = rlplug.eval(result.run)
    assert (again["episodes"], again.value) == (result["episodes"], result.value)


@pytest.mark.slow
def test_episodes_and_points_that_are_asked_for_are_played(two_seconds):
    result = rlplug.train("sarsa", simulator("Slow"), steps=40, episodes=30, eval_every=20, **SLOW)
    assert [row["episodes"] for row in rlplug.load(result.run).curve] == [5, 30]


def test_a_quick_environment_keeps_its_hundred_episodes(monkeypatch):
    monkeypatch.setattr(pace, "MIN_SECONDS", 1e-9)
    result = rlplug.train("sarsa", "MountainCar-v0", bins=3, steps=100)
    assert (result["episodes"], len(rlplug.load(result.run).curve)) == (100, 10)


class StopWhenWarned(logging.Handler):
    def __init__(self):
        super().__init__()
        self.progress, self.warning = [], None

    def emit(self, record):
        self.warning = record.getMessage()
        raise KeyboardInterrupt

    @rlplug.hookimpl
    def rlplug_record(self, record):
        if record["event"] == "progress":
            self.progress.append(record["steps"])


@pytest.mark.slow
def test_a_long_run_says_so_and_shows_progress_within_its_first_rollout(monkeypatch):
    monkeypatch.setattr(forecast, "FIRST_SECONDS", 0.5)
    (log := logging.getLogger("rlplug")).addHandler(watcher := StopWhenWarned())
    settings = {"n_envs": 2, "n_steps": 4096}
    options = {"settings": settings, "env_settings": {"seconds": 0.01}, "gamma": 0.5}
    try:
        with pytest.raises(KeyboardInterrupt):
            rlplug.train("ppo", simulator("Slow"), steps="1M", plugins=[watcher], **options)
    finally:
        log.removeHandler(watcher)
    assert "hours. To shorten it, use --workers above 1, or --steps" in watcher.warning
    assert len({steps for steps in watcher.progress if 0 < steps < 8192}) > 1
