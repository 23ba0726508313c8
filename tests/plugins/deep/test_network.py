"""The compiled network core, against torch's autograd."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from rlplug_deep.compiled.network import SLOPES, VALUES, Network
from support import python

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU}


@given(
    sizes=st.lists(st.integers(1, 37), min_size=2, max_size=5),
    count=st.sampled_from([1, 15, 16, 17, 100, 530]),
    activation=st.sampled_from(list(ACTIVATIONS)),
)
def test_outputs_and_slopes_are_those_of_autograd(sizes, count, activation):
    torch.manual_seed(0)
    layers = [nn.Linear(a, b) for a, b in zip(sizes, sizes[1:], strict=False)]  # noqa: RUF007
    hidden = [one for layer in layers[:-1] for one in (layer, ACTIVATIONS[activation]())]
    plain = nn.Sequential(*hidden, layers[-1])
    network = Network.of(plain, activation=activation, batch_size=count)
    inputs, weighed = torch.randn(count, sizes[0]).requires_grad_(), torch.randn(count, sizes[-1])
    (plain(inputs) * weighed).sum().backward()
    network.outputs(np.ones((sizes[0], 600), np.float32))  # What this leaves must not count.
    close = {"rtol": 1e-4, "atol": 1e-5}
    outputs = network.outputs(inputs.detach().numpy().T)
    np.testing.assert_allclose(outputs.T, plain(inputs).detach(), **close)
    np.testing.assert_allclose(network.slopes_by_inputs(weighed.numpy().T).T, inputs.grad, **close)
    network.add_slopes(weighed.numpy().T)
    slopes = torch.cat([one.grad.ravel() for one in plain.parameters()])
    np.testing.assert_allclose(
        network.weights.numbers[SLOPES], slopes, rtol=1e-4, atol=1e-5 * count**0.5
    )


def test_tanh_is_right_to_a_few_units_of_rounding_and_keeps_a_nan():
    plain = nn.Sequential(nn.Linear(1, 1), nn.Tanh(), nn.Linear(1, 1))
    network, sizes = Network.of(plain, activation="tanh"), np.geomspace(1e-30, 1e30, 100_000)
    network.weights.numbers[VALUES] = 1, 0, 1, 0
    inputs = np.concatenate([-sizes, sizes, [np.nan]]).astype(np.float32)
    exact = np.tanh(inputs.astype(float))
    np.testing.assert_allclose(network.outputs(inputs[None])[0], exact, rtol=5 * 2.0**-23)


def test_elu_is_right_to_a_few_units_of_rounding():
    plain = nn.Sequential(nn.Linear(1, 1), nn.ELU(), nn.Linear(1, 1))
    network, sizes = Network.of(plain, activation="elu"), np.geomspace(1e-30, 1e30, 100_000)
    network.weights.numbers[VALUES] = 1, 0, 1, 0
    inputs = np.concatenate([-sizes, sizes]).astype(np.float32)
    exact = np.where(inputs > 0, inputs, np.expm1(np.minimum(inputs.astype(float), 0)))
    np.testing.assert_allclose(network.outputs(inputs[None])[0], exact, rtol=5 * 2.0**-23)


def test_arrays_that_do_not_fit_are_never_read():
    network = Network.of([nn.Linear(3, 1)], activation="relu", batch_size=16)
    for method, shape in [("outputs", (4, 1)), ("add_slopes", (2, 1)), ("add_slopes", (1, 17))]:
        with pytest.raises(AssertionError):
            getattr(network, method)(np.zeros(shape, np.float32))


def test_the_named_tuples_of_a_users_own_kernels_keep_their_fields():
    code = """
    import collections, numba, rlplug_deep.compiled.network
    pair = collections.namedtuple("Pair", "outputs backward")(1, 2)
    print(numba.njit(lambda given: given.outputs + given.backward)(pair))
    """
    assert python(code) == "3"


def test_a_predictors_first_weights_follow_the_seed_whether_or_not_torch_was_loaded():
    code = """
        import rlplug
        options = {"steps": 16, "episodes": 1, "settings": {"function": "network"}}
        print(*(rlplug.train("fitted-mc", "chain", **options).fingerprint for _ in range(2)))
    """
    first, second = python(code).split()
    assert first == second
