"""Faults that users of other frameworks report, over every agent that they apply to."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from support import CONTROLLERS, FITTED, PLANNERS, PREDICTORS, Tabled, random_model, tabled, trained

LEARNERS = CONTROLLERS + PREDICTORS
both_engines = pytest.mark.parametrize("offer_model", [True, False], ids=["compiled", "stepwise"])


def first_value(run):
    return run.values(np.zeros(1, int))[0] if hasattr(run.agent, "values") else run.agent.q[0].max()


@both_engines
@pytest.mark.parametrize("agent", CONTROLLERS)
def test_spaces_need_not_count_from_zero(agent, offer_model):
    table = [[[(1, 0, reward, True)] for reward in (1, 0, 0)]]
    _, run = trained(
        agent, tabled(table, offer_model=offer_model, first_state=5, first_action=-1), steps=500
    )
    assert run.predict(5) == -1


@pytest.mark.parametrize("agent", PLANNERS)
def test_a_planner_minds_offsets_and_needs_no_time_limit(agent):
    table = [[[(1, 0, reward, False)] for reward in (1, 0, 0)]]
    result, run = trained(agent, tabled(table, offer_model=True, first_state=5, first_action=-1))
    assert (run.predict(5), run.agent.v[0], result["return"]) == (-1, pytest.approx(100), 1000)


@both_engines
@pytest.mark.parametrize("agent", LEARNERS + FITTED)
def test_a_time_limit_is_bootstrapped_through(agent, offer_model):
    env = tabled([[[(1, 0, 1, False)]]], offer_model=offer_model)
    _, run = trained(agent, env, gamma=0.5, steps=4000, env_settings={"max_episode_steps": 1})
    assert first_value(run) == pytest.approx(2, abs=0.1 if agent == "fitted-mc" else 0.02)


@both_engines
@pytest.mark.parametrize("agent", LEARNERS + FITTED)
def test_nothing_is_bootstrapped_past_an_end(agent, offer_model):
    env = tabled([[[(1, 1, 1, True)]], [[(1, 1, 100, False)]]], offer_model=offer_model)
    settings = {"initial_value": 50} if agent not in ["batch-td", *FITTED] else {}
    assert first_value(
        trained(agent, env, gamma=0.9, steps=4000, settings=settings)[1]
    ) == pytest.approx(1, abs=0.01)


@both_engines
@pytest.mark.parametrize("agent", CONTROLLERS)
def test_ties_are_broken_at_random(agent, offer_model):
    env = tabled([[[(1, 0, 0, True)]] * 4], offer_model=offer_model, sent=(sent := []))

    class ForgetTheProbes:
        @rlplug.hookimpl
        def rlplug_record(self, record):
            if record["steps"] == 0:
                sent.clear()

    _, run = trained(
        agent,
        env,
        plugins=[ForgetTheProbes()],
        steps=4000,
        settings={
            "epsilon": 0,
            "alpha": 0.5,
            **({"planning_steps": 0} if agent == "dyna-q" else {}),
        },
    )
    counts = run.agent.visits[0] if offer_model else list(Counter(sent).values())
    np.testing.assert_allclose(counts, [1000] * 4, atol=120)


@pytest.mark.parametrize("agent", ["mc-prediction", "mc-control"])
@pytest.mark.parametrize(("visit", "value"), [("first", 3), ("every", 2)])
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_first_and_every_visit_differ_as_they_should(agent, visit, value, engine):
    table = [[[(1, min(s + 1, 2), 1, s == 2)]] for s in range(3)]
    model = rlplug.FiniteModel.from_table(table, observations=np.zeros(3, int))
    settings = {"visit": visit, "engine": engine}
    settings |= {"exploring_starts": 0} if agent == "mc-control" else {}
    _, run = trained(agent, model, gamma=1, steps=3000, settings=settings)
    assert first_value(run) == pytest.approx(value)


@pytest.mark.parametrize("agent", LEARNERS)
def test_an_overwritten_observation_array_does_no_harm(agent):
    class Reusing(Tabled):
        def __init__(self, reuse):
            super().__init__([[[(1, 1, 0, False)], [(1, 0, 1, True)]], [[(1, 0, 3, True)]] * 2])
            self.reuse, self.array = reuse, np.zeros(1, np.int64)

        def shown(self, state):
            self.array = self.array if self.reuse else self.array.copy()
            self.array[0] = state
            return self.array

    def env(reuse):
        inner = Reusing(reuse)
        return gymnasium.wrappers.TransformObservation(
            inner, inner.shown, spaces.MultiDiscrete([2])
        )

    assert (
        len(
            {
                trained(agent, lambda reuse=reuse: env(reuse), steps=300)[0].fingerprint
                for reuse in (True, False)
            }
        )
        == 1
    )


@pytest.mark.parametrize("agent", LEARNERS)
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_masked_action_is_neither_taken_nor_counted_on(agent, engine):
    model = rlplug.FiniteModel.from_table(
        [[[(1, 0, 9, False)], [(1, 0, -1, False)]]], mask=[[False, True]]
    )
    result, run = trained(
        agent,
        model,
        gamma=0.5,
        steps=20_000,
        settings={"engine": engine},
        env_settings={"max_episode_steps": 9},
    )
    assert (result.value, run.predict(0)) == (pytest.approx(-2), 1)
    value = run.values(np.zeros(1, int))[0] if agent in PREDICTORS else run.agent.q[0, 1]
    assert value == pytest.approx(-2, abs=0.01)


class ShiftingMask(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, self.drawn_mask()

    def step(self, action):
        assert self.mask[action]
        return 0, float(action), False, False, self.drawn_mask()

    def drawn_mask(self):
        self.mask = np.arange(3) != self.np_random.integers(3)
        return {"action_mask": self.mask}


def test_a_mask_that_changes_under_one_observation_is_obeyed_at_each_step():
    result = rlplug.train("q-learning", ShiftingMask, steps=3000, episodes=10, no_optimum=True)
    assert result["return"] / result.length == pytest.approx(5 / 3, abs=0.03)


@pytest.mark.parametrize("agent", LEARNERS)
def test_evaluating_changes_nothing_and_the_seed_changes_everything(agent):
    def fingerprint(**options):
        return trained(agent, "recycling-robot", steps=200, **options)[0].fingerprint

    assert fingerprint() == fingerprint(eval_every=7) != fingerprint(seed=1)


@pytest.mark.parametrize("agent", LEARNERS)
def test_both_engines_take_the_very_same_steps_in_a_deterministic_world(agent):
    results = [
        trained(
            agent,
            "gridworld",
            steps=5000,
            settings={"engine": engine},
            env_settings={"layout": "cliff", "max_episode_steps": 60},
        )[0]
        for engine in ("auto", "python")
    ]
    assert [result.engine for result in results] == ["compiled", "python"]
    assert results[0].fingerprint == results[1].fingerprint


@pytest.mark.parametrize("agent", ["q-learning", "double-q-learning", "dyna-q"])
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_off_policy_values_near_the_exact_ones_in_a_random_world(agent, engine):
    model = rlplug.FiniteModel.from_arrays(*random_model(0, states=4, actions=2))
    _, run = trained(
        agent, model, gamma=0.7, steps=40_000, settings={"engine": engine, "epsilon": 1}
    )
    exact = model.action_values(rlplug.solve_model(model, 0.7).values, 0.7)
    np.testing.assert_allclose(run.agent.q, exact, atol=0.12)


@pytest.mark.parametrize(
    "agent", ["sarsa", "expected-sarsa", "n-step-sarsa", "sarsa-lambda", "mc-control"]
)
def test_on_policy_values_are_those_of_the_policy_that_explores(agent):
    model = rlplug.FiniteModel.from_arrays(*random_model(0, states=4, actions=2))
    _, run = trained(
        agent,
        model,
        gamma=0.7,
        steps="3M",
        settings={"epsilon": 0.5, "alpha": "visits:0.8"},
        env_settings={"max_episode_steps": 20},
    )
    exploring = 0.5 * run.probabilities(np.arange(4)) + 0.25
    np.testing.assert_allclose(
        run.agent.q,
        model.action_values(rlplug.policy_values(model, exploring, 0.7), 0.7),
        atol=0.06,
    )


def test_one_step_and_no_trace_are_sarsa():
    def table(agent, **settings):
        return trained(agent, "FrozenLake-v1", steps=20_000, settings=settings)[1].agent.q

    assert table("sarsa").any()
    np.testing.assert_allclose(table("n-step-sarsa", n=1), table("sarsa"))
    np.testing.assert_allclose(table("sarsa-lambda", lam=0), table("sarsa"))


@pytest.mark.parametrize(
    ("agent", "settings", "values"),
    [
        ("td-lambda", {"lam": 0.5}, [0.125, 0.25, 0.5]),
        ("td-prediction", {"n": 2}, [0, 0.5, 0.5]),
        ("mc-prediction", {}, [0.5] * 3),
    ],
)
def test_one_episode_moves_the_values_as_worked_by_hand(agent, settings, values):
    _, run = trained(
        agent, "chain", steps=3, env_settings={"states": 3}, settings={"alpha": 0.5} | settings
    )
    assert run.values(np.arange(3)).tolist() == values


@pytest.mark.parametrize(
    "schedule", ["0.3", "visits:0.7", "linear:0.9:0.1:0.5", "geometric:0.8:0.05"]
)
def test_kernels_follow_the_schedules(schedule):
    _, run = trained(
        "q-learning", tabled([[[(1, 0, 1, True)]]]), steps=10, settings={"alpha": schedule}, gamma=0
    )
    rates = np.array([rlplug.Schedule(schedule).at(step / 10, step + 1) for step in range(10)])
    assert run.agent.q[0, 0] == pytest.approx(1 - np.prod(1 - rates))


@both_engines
def test_a_schedule_that_forgets_halves_the_visits(offer_model):
    _, run = trained(
        "td-prediction",
        tabled([[[(1, 0, 1, False)]]], offer_model=offer_model),
        steps=8,
        settings={"alpha": "visits:1:0.5", "initial_value": 0},
        gamma=0.5,
    )
    # Each step closes the share α(1 − γ) of the distance to the value 2.
    visits = np.array([1, 2, 3, 4, 3, 4, 5, 6])
    assert first_value(run) == pytest.approx(2 * (1 - np.prod(1 - 0.5 / visits)))


@pytest.mark.parametrize("agent", ["sarsa", "double-q-learning"])
def test_exploration_by_visits_counts_all_visits_to_the_state(agent):
    bandit = tabled([[[(1, 0, 1, True)], [(1, 0, 0, True)]]])
    settings = {"alpha": 0.5, "epsilon": "visits:0.5"}
    _, run = trained(agent, bandit, steps=40_000, settings=settings)
    # Half of the random actions are the worse one, and Σ n^−0.5 is about 2√N.
    assert run.agent.visits[0, 1] == pytest.approx(200, abs=45)
