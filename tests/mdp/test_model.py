import gymnasium
import numpy as np
import pytest
from scipy import sparse

import rlplug
from rlplug import FiniteModel
from support import random_model


@pytest.mark.parametrize(
    "form",
    [
        lambda p: p,
        lambda p: p.tolist(),
        lambda p: list(p.swapaxes(0, 1)),
        lambda p: (p[:, 0], *(sparse.csr_array(p[:, a]) for a in range(1, p.shape[1]))),
        lambda p: sparse.csr_array(p.reshape(-1, len(p))),
        lambda p: sparse.coo_matrix(p.reshape(-1, len(p))),
        lambda p: [sparse.csr_array(p[:, a]) for a in range(p.shape[1])],
    ],
)
@pytest.mark.parametrize("states", [3, 12])
def test_every_form_of_the_arrays_is_the_same_model_whatever_the_sizes(form, states):
    p, r = random_model(0, states=states, actions=3)
    by_outcome = np.broadcast_to(r[..., None], p.shape).copy()
    for rewards in (r, form(by_outcome)):
        model = FiniteModel.from_arrays(form(p), rewards)
        np.testing.assert_allclose(model.continuation.toarray().reshape(p.shape), p)
        np.testing.assert_allclose(model.expected_reward, r)


def test_an_empty_row_or_a_reward_of_minus_infinity_masks_an_action():
    p, r = random_model(1)
    p[0, 1], r[2, 0] = 0, -np.inf
    assert np.argwhere(~FiniteModel.from_arrays(p, r).mask).tolist() == [[0, 1], [2, 0]]


def test_a_state_with_no_outcomes_ends_the_episode():
    model = FiniteModel.from_table([{0: [(1, 1, 5, False)]}, {}])
    assert model.outcomes(0, 0) == [(1, 1, 5, True)]
    assert model.terminal.tolist() == [False, True]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.5, 0, 0, False)], "state a, action 0 sum to 0.5"),
        ([(1.5, 0, 0, False), (-0.5, 0, 0, False)], "negative"),
        ([(1, 3, 0, False)], "next state outside"),
        ([(1, 0, np.nan, False)], "not finite"),
    ],
)
def test_a_wrong_model_is_refused_by_state(outcomes, message):
    with pytest.raises(rlplug.InputError, match=message):
        FiniteModel.from_table([[outcomes]], state_labels=["a"])


def test_a_model_past_the_limit_is_refused_before_it_is_allocated():
    FiniteModel.check_size(60_000_000)
    with pytest.raises(rlplug.InputError, match="limit is 100,000,000"):
        FiniteModel.from_outcomes([0], [0], [1], [0], [0], [False], shape=(10**9, 10**3))


def test_a_model_is_a_gymnasium_environment_that_follows_its_probabilities():
    p, r = random_model(2, states=4)
    env = rlplug.ModelEnv(FiniteModel.from_arrays(p, r))
    gymnasium.utils.env_checker.check_env(env, skip_render_check=True)
    env.reset(seed=0)
    counts = np.zeros(4)
    for _ in range(5000):
        env.reset()
        counts[env.step(1)[0]] += 1
    np.testing.assert_allclose(counts / 5000, p[0, 1], atol=0.025)


def test_a_run_on_a_model_keeps_it():
    model = FiniteModel.from_arrays(*random_model(3), action_labels=["x", "y", "z"])
    result = rlplug.train("q-learning", model, gamma=0.9, steps="500k")
    assert result.gap < 0.01
    assert rlplug.eval(result.run).value == result.value
    model.save("m.npz")
    assert rlplug.solve("m.npz", gamma=0.9).policy == rlplug.solve(model, gamma=0.9).policy


def test_an_array_is_never_turned_to_fit():
    p, r = random_model(0)
    for turned in (p.swapaxes(0, 1), p.swapaxes(0, 1).tolist()):
        with pytest.raises(rlplug.InputError, match=r"for each action, give list\("):
            FiniteModel.from_arrays(turned, r)
    with pytest.raises(rlplug.InputError, match=r"one for each state, give np.array\("):
        FiniteModel.from_arrays(list(p), r)


def test_a_list_of_reward_vectors_beside_a_list_of_matrices_is_not_guessed_at():
    p, r = random_model(0, states=3, actions=3)
    with pytest.raises(rlplug.InputError, match="column_stack"):
        FiniteModel.from_arrays(list(p.swapaxes(0, 1)), list(r.T))


@pytest.mark.parametrize("fault", ["rewards", "probabilities"])
def test_a_state_with_no_legal_action_is_refused_by_name_unless_it_is_terminal(fault):
    p, r = random_model(0, states=3)
    if fault == "rewards":
        r[2] = -np.inf
    else:
        p[2] = 0
    with pytest.raises(rlplug.InputError, match="state pit has no legal action"):
        FiniteModel.from_arrays(p, r, state_labels=["a", "b", "pit"])
    assert FiniteModel.from_arrays(p, r, terminal=[2]).terminal.tolist() == [False, False, True]


def test_one_outcome_that_pays_minus_infinity_masks_its_whole_action():
    p, _ = random_model(0)
    by_outcome = np.ones(p.shape)
    by_outcome[4, 1, p[4, 1].argmax()] = -np.inf
    assert np.argwhere(~FiniteModel.from_arrays(p, by_outcome).mask).tolist() == [[4, 1]]


@pytest.mark.parametrize(
    ("table", "details", "message"),
    [
        ([[[(1, 1, 0, False)]], [[], []]], {}, "state 1 has actions, but none has an outcome"),
        ([[[(1, 0.5, 0, False)]]], {}, "whole numbers"),
        ([[[(1, 2**32, 0, False)]]], {}, "next state outside"),
        ([[[(1, 0, 0, False)]]], {"mask": [[False]]}, "state 0 no legal action"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(table, details, message):
    with pytest.raises(rlplug.InputError, match=message):
        FiniteModel.from_table(table, **details)
