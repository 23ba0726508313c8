"""A run whose learning collapses returns an earlier policy, and says so."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from rlplug.cli.wording import run_summary
from rlplug_deep.off_policy import DDPG


class Aim(gymnasium.Env):
    metadata = {"gamma": 0.5, "max_episode_steps": 4}  # noqa: RUF012
    observation_space = action_space = spaces.Box(-1.0, 1.0, (1,))
    saved = ("x",)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.x, {}

    def step(self, action):
        return self.x, -float((action - self.x / 2)[0] ** 2), False, False, {}


@pytest.fixture
def collapse(monkeypatch):
    """From step 1,600 to 2,000, the actor is held at its upper bound."""
    report = DDPG.report

    def collapsing(self, budget):
        if 1600 < self.practice.steps <= 2000 == budget.total:
            self.model.actor.mu[-2].bias.data.fill_(30)
        report(self, budget)

    monkeypatch.setattr(DDPG, "report", collapsing)


def train(**settings):
    return rlplug.train("ddpg", Aim, steps=2000, settings=settings | {"n_envs": 4}, eval_every=0)


@pytest.mark.usefixtures("collapse")
def test_the_best_policy_is_scored_stored_and_named():
    kept, last = train(), train(keep_best=False)
    # Doing nothing costs 1/12 a step.
    assert last["return"] < -4 / 12 < kept["return"]
    assert (last.policy_step, 0 < kept.policy_step < 1600) == (None, True)
    assert f"policy of step {kept.policy_step:,}" in run_summary(kept)
    again = rlplug.eval(kept.run)
    assert (again["return"], again.policy_step) == (kept["return"], kept.policy_step)


@pytest.mark.usefixtures("collapse")
def test_a_resumed_run_learns_on_from_its_last_weights(monkeypatch):
    run, biases, follow = train().run, [], DDPG.follow_schedules

    def noting(self, budget):
        biases.append(self.model.actor.mu[-2].bias.item())
        follow(self, budget)

    monkeypatch.setattr(DDPG, "follow_schedules", noting)
    rlplug.resume(run, steps=2100)
    assert biases[0] == 30


def test_without_a_collapse_the_trials_change_nothing():
    kept, last = train(), train(keep_best=False)
    assert (kept.policy_step, kept.fingerprint) == (None, last.fingerprint)
