"""Optimal values and policies of a finite model. Sutton & Barto, chapter 4."""

from dataclasses import dataclass

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.bellman import Bellman
from rlplug.mdp.evaluation import mean_over
from rlplug.mdp.model import FiniteModel, check_discount

TOLERANCE = 1e-10
"""The default error of iterated values, relative to the largest of them."""


@dataclass(frozen=True)
class Solution:
    """`values` is NaN for a state with no finite value. `optimum` is their mean over the start.

    With a `horizon`, values and policy are those of the first step.
    """

    values: Floats
    policy: Ints
    optimum: float
    iterations: int
    horizon: int | None = None


def solve_model(model: FiniteModel, gamma: float, horizon: int | None = None) -> Solution:
    """The optimum, by the method that suits the model."""
    if horizon is not None:
        return backward_induction(model, gamma, horizon)
    return policy_iteration(model, gamma)


def policy_iteration(model: FiniteModel, gamma: float) -> Solution:
    """Evaluate the policy exactly and improve it, until no action gains."""
    bellman = Bellman(model, check_discount(gamma))
    return _iterate_policies(bellman, bellman.first_policy)


def value_iteration(model: FiniteModel, gamma: float, tolerance: float = TOLERANCE) -> Solution:
    """v ← max_a [r + γ P v], until the error is within `tolerance` of the largest value.

    At γ = 1 there is no bound on the error, and the last change takes its place.
    """
    bellman = Bellman(model, check_discount(gamma))
    policy = bellman.first_policy
    # At γ = 1, values that start too high can sustain each other round a cycle that pays nothing.
    values = bellman.evaluate(policy) if gamma == 1 else np.zeros(model.n_states)
    error_per_change = gamma / (1 - gamma) if gamma < 1 else 100.0
    sweeps = 0
    while True:
        sweeps += 1
        previous = values
        values, policy = bellman.improve(values, policy)
        change, scale = np.abs(values - previous).max(), np.abs(values).max()
        if change * error_per_change <= tolerance * scale or change <= 1e-15 * scale:
            bellman.check_ending(policy)
            return _solution(bellman, values, policy, sweeps)
        if sweeps.bit_count() == 1:
            bellman.check_ending(policy)


def backward_induction(model: FiniteModel, gamma: float, horizon: int) -> Solution:
    """The best that `horizon` steps can earn, for a policy that knows how many are left."""
    check_discount(gamma)
    if horizon < 1:
        raise InputError(f"the horizon must be at least 1, not {horizon}.")
    reward = np.where(model.mask, model.expected_reward, -np.inf)
    values = np.zeros(model.n_states)
    for _ in range(horizon):
        action_values = reward + gamma * (model.continuation @ values).reshape(model.shape)
        values = action_values.max(axis=1)
    optimum = mean_over(model.start, values)
    return Solution(values, action_values.argmax(axis=1), optimum, horizon, horizon)


def _iterate_policies(bellman: Bellman, policy: Ints) -> Solution:
    iterations, total = 0, -np.inf
    while True:
        iterations += 1
        values = bellman.evaluate(policy)
        _, improved = bellman.improve(values, policy)
        # A change of policy that raises no value came from rounding, and could go round forever.
        if np.array_equal(improved, policy) or values.sum() <= total:
            return _solution(bellman, values, policy, iterations)
        policy, total = improved, values.sum()


def _solution(bellman: Bellman, values: Floats, policy: Ints, iterations: int) -> Solution:
    values, policy = bellman.in_model_terms(values, policy)
    return Solution(values, policy, mean_over(bellman.model.start, values), iterations)
