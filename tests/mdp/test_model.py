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
        lambda p: p.swapaxes(0, 1),
        lambda p: sparse.csr_array(p.reshape(-1, len(p))),
        lambda p: sparse.coo_matrix(p.reshape(-1, len(p))),
        lambda p: [sparse.csr_array(p[:, a]) for a in range(p.shape[1])],
    ],
)
def test_every_form_of_the_arrays_is_the_same_model(form):
    p, r = random_model(0)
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
