"""Simulators are driven faithfully with no flags, however they seed themselves or hold state."""

import math

import gymnasium
import numpy as np
import pytest

import rlplug
from rlplug.simulation.randomness.generators import seeded_entropy
from support import StopAt, simulator, slow, trained

SEEDING = ["SeedsNumpy", "UsesRandom", "SeedsItself", "FallsBackOnZero", "InAClosure"]
SEEDING += ["HidesItsGenerator"]
APART = ["InAModule", "Licensed", "NeverReleased"]
QUICK = {"gamma": 0.5, "eval_every": 0}


@pytest.mark.parametrize("name", [*SEEDING, *APART])
@pytest.mark.sampled
def test_the_best_policy_is_learned_and_scores_its_true_return(name):
    result = rlplug.train("q-learning", simulator(name), steps=1000, episodes=4, **QUICK)
    assert (result["return"], result["episodes"]) == (10, 4)


@pytest.mark.parametrize("name", SEEDING)
def test_episodes_are_distinct_and_the_error_is_that_of_ten_coins(name):
    result = rlplug.train(
        "constant", simulator(name), settings={"action": 0}, episodes=400, **QUICK
    )
    error = math.sqrt(10 / 4 / 400)
    assert result["return"] == pytest.approx(5, abs=4.5 * error)
    # The spread of a sample of n varies by 1/√(2n).
    assert result["return_se"] == pytest.approx(error, rel=4.5 / math.sqrt(800))


class Watcher(rlplug.Agent):
    """Keeps the coins that each of two copies shows."""

    def setup(self):
        self.batch, self.coins = self.task.make_batch(2), np.zeros((0, 2), int)

    def learn(self, budget):
        while budget.remaining:
            self.coins = np.vstack([self.coins, self.batch.observations])
            self.batch.restart(np.flatnonzero(self.batch.step(np.zeros(2, int))[1]))
            budget.spend(2)

    def policy(self, rng):
        return np.zeros_like


@pytest.mark.parametrize("name", SEEDING)
def test_the_copies_and_the_episodes_of_training_differ(name):
    coins = trained(Watcher, simulator(name), steps=120)[1].agent.coins
    assert not np.array_equal(*coins.T)
    assert len({tuple(episode) for episode in coins[:, 0].reshape(6, 10)}) > 2


@pytest.mark.parametrize("name", [*SEEDING[:-1], "Licensed"])
@pytest.mark.sampled
def test_a_seed_repeats_a_run_and_so_does_a_resume(name):
    options = {"steps": 400, "eval_every": 125, "episodes": 2}
    whole = rlplug.train("sarsa", simulator(name), **options)
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("sarsa", simulator(name), out="run", plugins=[StopAt(125)], **options)
    resumed = rlplug.resume("run")
    assert (resumed.fingerprint, resumed["resumed_exactly"]) == (whole.fingerprint, True)
    assert (
        rlplug.train("sarsa", simulator(name), seed=1, **options).fingerprint != whole.fingerprint
    )


def test_copies_that_share_state_are_kept_apart_in_a_batch():
    settings = {"n_envs": 3, "n_steps": 32}
    result = rlplug.train(
        "ppo", simulator("InAModule"), steps=1500, settings=settings, episodes=6, **QUICK
    )
    assert result["return"] == 10


@pytest.mark.parametrize("length", [10, slow(70)], ids=["the probe sees the end", "it does not"])
@pytest.mark.slow
def test_habits_that_show_only_at_the_end_of_a_slow_episode_are_met(length):
    def returns(workers, **settings):
        settings["length"] = length
        options = {"env_settings": settings, "episodes": 2, "workers": workers}
        return rlplug.train("random", simulator("PaysAtTheEnd"), **options)["return"]

    assert returns(1) == length
    assert returns(1, noisy=True) == returns(2, noisy=True)


def test_a_resume_is_not_called_exact_where_a_generator_is_out_of_reach():
    options = {"steps": 400, "eval_every": 125, "episodes": 2, "plugins": [StopAt(125)]}
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("sarsa", simulator("HidesItsGenerator"), out="run", **options)
    assert rlplug.resume("run")["resumed_exactly"] is False


def test_all_copies_are_the_problem_that_the_constructor_draws():
    result = rlplug.train("q-learning", simulator("DrawsItsProblem"), steps=3000, **QUICK)
    assert (result["return"], result["return_se"]) == (1, 0)
    assert rlplug.eval(result.run, seed=5)["return"] == 1


def test_copies_that_differ_by_the_clock_get_a_warning_and_an_error(caplog):
    result = rlplug.train("random", simulator("SeedsFromTheClock"), episodes=4)
    assert result["return_se"] > 0
    assert "each copy is another problem" in caplog.text


def test_numpy_still_lets_unseeded_generators_be_seeded():
    def draws(seed):
        with seeded_entropy(seed):
            return gymnasium.Env().np_random.random(), np.random.default_rng().random()

    assert draws(1) == draws(1) != draws(2)
    assert np.random.default_rng().random() != np.random.default_rng().random()


@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("Match", []),
        ("SeedsNumpy", ["small-seeds", "global-generator", "seeds-each-episode"]),
        ("UsesRandom", ["global-generator"]),
        ("SeedsItself", ["own-generator"]),
        ("FallsBackOnZero", ["own-generator", "seeds-each-episode"]),
        ("HidesItsGenerator", ["ignores-seed"]),
        ("InAModule", ["shared-state"]),
        ("Licensed", ["one-instance"]),
        ("NeverReleased", ["one-instance"]),
        ("Corridor", ["long-episodes"]),
    ],
)
@pytest.mark.sampled
def test_check_reports_each_trait(name, traits):
    checks = rlplug.check(simulator(name)).checks
    noted = [row["name"] for row in checks if row["status"] == "note" and row["name"] != "slow"]
    assert noted == traits
