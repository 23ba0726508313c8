import numpy as np
import pytest

import rlplug
from support import ROOT, StopAt, cli, tabled

ARMS = {"means": (1.0, 4.0, 3.0), "noise": 0}


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("q-learning", {}),
        ("sarsa", {"engine": "python"}),
        ("mbie", {}),
        ("ppo", {"hold": 2}),
        ("dqn", {}),
        ("fitted-mc", {}),
    ],
)
def test_on_sure_arms_regret_and_reward_add_up_to_the_best_arms(agent, settings):
    result = rlplug.train(
        agent, "bandit", steps=3000, settings=settings, env_settings=ARMS, episodes=1, eval_every=0
    )
    assert result.regret > 0
    assert result.regret + result.training_reward == pytest.approx(4 * result.steps)
    assert rlplug.eval(result.run).regret == result.regret


def test_random_pulls_lose_the_mean_distance_from_the_best_arm():
    result = rlplug.train(
        "q-learning",
        "bandit",
        steps="1M",
        settings={"epsilon": 1},
        env_settings=ARMS | {"noise": 1},
    )
    assert result.regret / 1e6 == pytest.approx(4 / 3, abs=5 * 1.25e-3)
    assert result.training_reward / 1e6 == pytest.approx(8 / 3, abs=5 * 1.6e-3)


def test_regret_counts_what_is_lost_later_too():
    """Waiting is free, but puts off a prize of 8 by a step, at γ = 0.5."""
    table, sent = [[[(1.0, 0, 0.0, False)], [(1.0, 0, 8.0, True)]]], []
    env = tabled(table, offer_model=True, first_state=3, first_action=-1, sent=sent)
    counts = []
    result = rlplug.train(
        "q-learning",
        env,
        gamma=0.5,
        steps=500,
        settings={"engine": "python"},
        eval_every=0,
        watch=lambda run: counts.append(len(sent)),
        every=500,
    )
    assert result.regret == pytest.approx(4 * sent[counts[0] : counts[1]].count(-1))


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_the_curve_holds_both_sums_and_a_resume_changes_neither(engine):
    options = {"steps": 4000, "eval_every": 500, "settings": {"engine": engine}, "episodes": 2}
    whole = rlplug.load(rlplug.train("sarsa", "FrozenLake-v1", **options).run).curve
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("sarsa", "FrozenLake-v1", **options, plugins=[StopAt(1500)], out="cut")
    assert rlplug.resume("cut").regret == whole[-1]["regret"]
    assert (np.diff([row["regret"] for row in whole]) > 0).all()


def test_an_offered_formula_gives_the_regret_of_continuous_steps():
    result = rlplug.train("vpg", "trap", steps=5000, episodes=5, eval_every=0, no_preset=True)
    assert result.regret > 0


def test_with_no_optimum_there_is_a_reward_and_no_regret():
    result = rlplug.train("ppo", "CartPole-v1", steps=1000, episodes=1, eval_every=0)
    assert (result.regret, result.training_reward) == (None, result.steps)


def test_an_agent_whose_steps_the_host_does_not_see_has_neither():
    class Dreamer(rlplug.Agent):
        def learn(self, budget):
            budget.spend(budget.total)

        def policy(self, rng):
            return lambda observations: 0 * observations

    result = rlplug.train(Dreamer, "bandit", steps=10)
    assert (result.regret, result.training_reward) == (None, None)


@pytest.mark.usefixtures("searching")
def test_a_plain_finite_class_has_the_regret_of_its_twin_with_a_model():
    options = {"steps": "100k", "settings": {"epsilon": 1}, "eval_every": 0, "episodes": 5}
    plain = rlplug.train("q-learning", f"{ROOT}/tests/suite/finite.py:RiverSwim", **options)
    assert plain.regret == pytest.approx(
        rlplug.train("q-learning", "river-swim", **options).regret, rel=0.05
    )
    assert "lost while training" in cli(f"eval {plain.run}").stdout


@pytest.mark.usefixtures("searching")
@pytest.mark.slow
def test_a_plain_continuous_class_has_the_regret_that_its_shortfall_implies():
    """Episodes that are cut with the chance 1 − γ weigh their steps as the value does."""

    class Idle(rlplug.Agent):
        def learn(self, budget):
            batch = self.task.make_batch(50)
            while budget.remaining:
                batch.step(self.policy(None)(batch.observations))
                batch.restart(np.flatnonzero(self.rng.random(50) < 1 - self.task.gamma))
                budget.spend(50)

        def policy(self, rng):
            return lambda observations: np.tile([40.0, 65.0], (len(observations), 1))

    env = f"{ROOT}/tests/suite/later.py:Evaporator"
    result = rlplug.train(Idle, env, steps="100k", eval_every=0, episodes=400)
    assert result.regret / result.steps / 0.03 == pytest.approx(result.shortfall, rel=0.15)
