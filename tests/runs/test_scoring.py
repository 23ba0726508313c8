import gymnasium
import numpy as np
import pytest

import rlplug
from support import Tabled, cli, tabled, trained

PAYS_ONE = [[[(1, 0, 1, False)]]]
CORRIDOR = [
    [[(1, 0, -1, False)], [(1, 1, -1, False)]],
    [[(1, 2, -1, False)], [(1, 0, -1, False)]],
    [[(1, 1, -1, False)], [(1, 2, -1, True)]],
]


def fixed(make_policy, **more):
    members = {
        "observes": "discrete",
        "acts": "discrete",
        "policy": lambda self, rng: make_policy(self, rng),
    }
    return type("Fixed", (rlplug.Agent,), members | more)


@pytest.mark.parametrize("offer_model", [True, False])
@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 3}])
def test_a_time_limit_cuts_returns_and_not_values(offer_model, limit):
    result, _ = trained("random", tabled(PAYS_ONE, offer_model=offer_model), env_settings=limit)
    assert result["return"] == limit.get("max_episode_steps", 1000)
    assert (result.gamma, result.exact, result.horizon_is_cap) == (0.99, offer_model, not limit)
    assert result.value == pytest.approx(100, rel=1e-3)


@pytest.mark.parametrize(("gamma", "value"), [(0.5, 2), (1, 3)])
def test_its_own_truncation_is_a_time_limit_that_counts_only_without_a_discount(gamma, value):
    class Short(Tabled):
        def reset(self, **options):
            self.time = 0
            return super().reset(**options)

        def step(self, action):
            self.time += 1
            return 0, 1.0, False, self.time >= 3, {}

    result = trained("random", lambda: Short(PAYS_ONE), gamma=gamma)[0]
    assert (result.value, result["return"]) == (pytest.approx(value, rel=1e-3), 3)
    assert result.at_horizon == (gamma == 1)


@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 3}])
def test_a_policy_that_never_ends_has_no_value_to_set_beside_the_optimum(limit):
    result, _ = trained("constant", "gridworld", settings={"action": "up"}, env_settings=limit)
    assert (result.value, result.gap, result.shortfall) == (None, None, None)
    assert (result.unfinished, result.optimum) == ("losing", -18)
    assert result["return"] == -limit.get("max_episode_steps", 1000)
    assert "may never end" in cli(f"eval {result.run}").stdout


@pytest.mark.parametrize("offer_model", [True, False])
def test_a_policy_that_comes_to_rest_is_worth_what_it_earned(offer_model):
    table = [[[(1, 1, 3, False)], [(1, 1, 5, True)]], [[(1, 1, 0, False)]] * 2]
    env = tabled(table, offer_model=offer_model)
    result, _ = trained("constant", env, gamma=1, settings={"action": 0})
    assert (result.value, result.unfinished, result.at_horizon) == (3, None, False)


def test_without_a_finite_optimum_both_sides_count_the_horizon():
    result, _ = trained("value-iteration", tabled(PAYS_ONE, offer_model=True), gamma=1)
    assert (result.value, result.optimum, result.at_horizon) == (1000, 1000, True)


def test_an_optimum_of_zero_leaves_the_gap_undefined():
    bet = [[[(0.3, 0, 7, True), (0.7, 0, -3, True)], [(1, 0, -1, True)]]]
    result, _ = trained("random", rlplug.FiniteModel.from_table(bet))
    assert (result.optimum, result.gap, result.shortfall) == (0, None, pytest.approx(0.5))
    assert "shortfall  0.5" in cli(f"eval {result.run}").stdout


def test_a_small_shortfall_shows_beside_a_large_optimum():
    model = rlplug.FiniteModel.from_table([[[(1, 0, 1e10, True)], [(1, 0, 1e10 - 2, True)]]])
    assert trained("random", model)[0].shortfall == 1


def test_a_stochastic_policy_is_scored_exactly_if_it_states_its_probabilities():
    right = 2 - 2**0.5
    model = rlplug.FiniteModel.from_table(CORRIDOR, observations=np.zeros(3, int))

    def policy(_, rng):
        return lambda seen: (rng.random(len(seen)) < right).astype(int)

    stating = fixed(
        policy, probabilities=lambda _, seen: np.tile([1 - right, right], (len(seen), 1))
    )
    exact, sampled = (rlplug.train(agent, model, gamma=1) for agent in (stating, fixed(policy)))
    assert (exact.exact, exact.value) == (True, pytest.approx(-11.656854))
    assert not sampled.exact
    assert abs(sampled.value - exact.value) < 4 * sampled.value_se < 1.5


def remembering(_, rng):
    calls = []
    return lambda seen: np.full(len(seen), int(len(calls.append(0) or calls) > 20))


@pytest.mark.parametrize(
    ("make_policy", "exact"),
    [
        (lambda _, rng: np.zeros_like, True),
        (lambda agent, _: lambda seen: (agent.rng.random(len(seen)) < 1e-9).astype(int), False),
        (lambda *_: lambda seen: (np.random.random(len(seen)) < 1e-9).astype(int), False),
        (remembering, False),
    ],
    ids=["table", "the agent's generator", "the global generator", "late memory"],
)
def test_a_policy_is_solved_for_only_if_it_is_a_table(make_policy, exact):
    assert rlplug.train(fixed(make_policy), "recycling-robot").exact is exact


def test_regrets_score_the_swimmer_far_more_precisely_than_returns():
    result = rlplug.train("constant", "swimmer", settings={"action": 1})
    assert abs(result.value + 0.426397) < 4 * result.value_se
    assert result.value_se < result.return_se


@pytest.mark.parametrize("action", [7, -1, 0.5, np.nan])
def test_a_policy_with_an_illegal_action_is_not_scored(action):
    with pytest.raises(rlplug.RunError, match="policy of Fixed"):
        rlplug.train(fixed(lambda *_: lambda seen: np.full(len(seen), action)), "gridworld")


def test_a_world_that_is_drawn_at_random_is_the_same_for_all_copies():
    result, run = trained(
        "value-iteration", "FrozenLake-v1", env_settings={"map_name": None, "is_slippery": False}
    )
    assert result["return"] == 1
    assert rlplug.eval(result.run).value == result.value
    assert len(run.spec.env_settings["desc"]) == 8


def test_python_objects_train_and_are_asked_for_again():
    from rlplug.runs.setup import references

    env = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=7)
    result = rlplug.train("value-iteration", env)
    assert (result.horizon, result.gap) == (7, 0)
    references._held.clear()
    with pytest.raises(rlplug.InputError, match=r"rlplug\.load\(run, env="):
        rlplug.load(result.run)
    assert rlplug.load(result.run, env=env).predict(14) == 2


def guessing(*estimates):
    return fixed(
        lambda *_: np.zeros_like, values=lambda _, observations: np.array(estimates)[observations]
    )


def test_without_a_model_a_predictor_is_held_against_the_returns():
    chain = [[[(1, 1, 1, False)]], [[(1, 2, 2, False)]], [[(1, 2, 4, True)]]]
    result, _ = trained(guessing(5.0, 4.0, 3.0), tabled(chain), gamma=0.5, episodes=120)
    assert (result.value, result.estimate, result.value_rmse) == (3, 5, None)
    assert result.return_rmse == pytest.approx(((2**2 + 0**2 + 1**2) / 3) ** 0.5)


def test_a_time_limit_does_not_count_against_a_predictor():
    options = {"gamma": 0.9, "env_settings": {"max_episode_steps": 3}}
    errors = [trained(guessing(v), tabled(PAYS_ONE), **options)[0].return_rmse for v in (10.0, 3.0)]
    assert errors == pytest.approx([0, 7], abs=1e-3)


def test_a_predictor_takes_a_list_of_observations():
    _, run = trained("semi-gradient-td", "CartPole-v1", steps=500)
    assert run.values([[0.1] * 4]) == run.values(np.full((1, 4), 0.1, np.float32))
    with pytest.raises(rlplug.InputError, match="is not in"):
        run.values([[0.1]])
