"""The agent that explores on purpose, on plain classes where ε-greedy finds nothing."""

import numpy as np
import pytest

import rlplug
from suite import answers, models
from suite.finite import DeepSea, RiverSwim
from support import CONTROLLERS, slow, trained


class Treasure(DeepSea):
    saved = ("_row", "_column")


def test_it_solves_a_deep_sea_of_size_20():
    result, _ = trained("mbie", DeepSea, steps="100k", episodes=2, eval_every=0)
    assert result["return"] == pytest.approx(answers.deep_sea())


@pytest.mark.parametrize("seed", range(5))
def test_it_swims_up_the_river(seed):
    _, run = trained("mbie", RiverSwim, steps="10k", seed=seed, episodes=1, eval_every=0)
    assert [run.predict(state) for state in range(6)] == [1] * 6


def test_its_values_are_those_of_the_problem_and_not_its_hopes():
    _, run = trained("mbie", "recycling-robot", eval_every=0)
    best = run.agent.action_values(np.arange(2)).max(axis=1)
    assert best == pytest.approx([17.5676, 16.2162], rel=0.02)


def test_observations_that_it_numbers_itself_survive_a_resume():
    options = {"env_settings": {"size": 6}, "episodes": 1}
    whole = rlplug.train("mbie", Treasure, steps=3000, **options)
    resumed = rlplug.resume(rlplug.train("mbie", Treasure, steps=1501, **options).run, steps=3000)
    assert (resumed.fingerprint, resumed.resumed_exactly) == (whole.fingerprint, True)
    assert rlplug.eval(resumed.run)["return"] == pytest.approx(0.99)
    with pytest.raises(rlplug.InputError, match="no table to write"):
        rlplug.export(resumed.run, "table.csv")


def test_observations_that_never_recur_are_refused_unless_they_are_cut():
    with pytest.raises(rlplug.InputError, match=r"recur.*--bins"):
        rlplug.train("mbie", "MountainCar-v0")
    assert rlplug.train("mbie", "MountainCar-v0", bins=5, steps=300, episodes=1).steps == 300


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        (agent, name) if (agent, name) == ("q-learning", "inventory") else slow(agent, name)
        for agent in [*CONTROLLERS, "mbie"]
        for name in ("inventory", "gambler", "car_rental")
    ],
)
def test_noisy_problems_with_many_actions_are_solved(agent, problem):
    model, gamma = getattr(models, problem)()
    result = rlplug.train(agent, model, gamma=gamma, eval_every=0, episodes=1)
    assert result.optimum == pytest.approx(getattr(answers, problem)())
    assert result.gap < 0.03
