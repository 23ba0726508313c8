"""A slow simulator is scored in proportion. The limits are scaled down, and steps are counted."""

import logging
from pathlib import Path

import pytest

import rlplug
from rlplug.runs.training import timing
from rlplug.scoring import pace
from support import simulator

SLOW = {"env_settings": {"seconds": 0.01}, "gamma": 0.5}


def count(what):
    return len(Path(what).read_text())


@pytest.fixture
def two_seconds(monkeypatch):
    monkeypatch.setattr(pace, "MIN_SECONDS", 2.0)


def test_scoring_takes_its_share_on_a_few_instances_and_repeats(two_seconds):
    result = rlplug.train("q-learning", simulator("Slow"), steps=150, **SLOW)
    # A step takes at least 10 ms, so no more than 200 fit into 2 s. The probes take up to 100.
    assert count("steps") <= 150 + 200 + 100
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
    monkeypatch.setattr(timing, "FIRST_SECONDS", 0.5)
    (log := logging.getLogger("rlplug")).addHandler(watcher := StopWhenWarned())
    settings = {"n_envs": 2, "n_steps": 4096}
    try:
        with pytest.raises(KeyboardInterrupt):
            rlplug.train(
                "ppo", simulator("Slow"), steps="1M", settings=settings, plugins=[watcher], **SLOW
            )
    finally:
        log.removeHandler(watcher)
    assert "hours. To shorten it, use --workers above 1, or --steps" in watcher.warning
    assert len({steps for steps in watcher.progress if 0 < steps < 8192}) > 1
