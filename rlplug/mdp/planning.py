"""Optimal values and policies of a finite model. Sutton & Barto, chapter 4."""

from dataclasses import dataclass

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.bellman import Bellman
from rlplug.mdp.evaluation import mean_over, start_magnitude
from rlplug.mdp.model import MAX_HORIZON, FiniteModel, check_discount
from rlplug.mdp.sweeps import OrderedSweeps

TOLERANCE = 1e-10
"""The default error of iterated values, relative to the largest of them."""
MAX_SWEEPS = 1500
"""Where sweeps have not settled by then, policy iteration finishes sooner."""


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
    error: float = 0.0
    """A bound on the numerical error of `optimum`, which is exactly 0 if it is within this of 0."""


def solve_model(model: FiniteModel, gamma: float, horizon: int | None = None) -> Solution:
    """The optimum, by the method that suits the model."""
    if horizon is not None:
        return backward_induction(model, gamma, horizon)
    bellman = Bellman(model, check_discount(gamma))
    if (sweep := OrderedSweeps.if_worthwhile(bellman)) is None:
        return _iterate_policies(bellman, bellman.heading_for_goal())
    values = bellman.lower_bound()
    for sweeps in range(1, MAX_SWEEPS):
        previous, values = values, sweep(values)
        if _settled(previous, values, gamma, TOLERANCE):
            if gamma < 1:
                return _solution(bellman, values, bellman.greedy(values), sweeps)
            break
    return _iterate_policies(bellman, bellman.greedy(values))


def policy_iteration(model: FiniteModel, gamma: float) -> Solution:
    """Evaluate the policy exactly and improve it, until no action gains."""
    bellman = Bellman(model, check_discount(gamma))
    return _iterate_policies(bellman, bellman.heading_for_goal())


def value_iteration(model: FiniteModel, gamma: float, tolerance: float = TOLERANCE) -> Solution:
    """v ← max_a [r + γ P v], until the error is within `tolerance` of the largest value."""
    bellman = Bellman(model, check_discount(gamma))
    sweep = OrderedSweeps.if_worthwhile(bellman) if gamma < 1 else None
    values, policy, sweeps = bellman.lower_bound(), bellman.first_policy, 0
    while True:
        previous, sweeps = values, sweeps + 1
        values, policy = (sweep(values), policy) if sweep else bellman.improve(values, policy)
        settled = _settled(previous, values, gamma, tolerance)
        if settled or sweeps.bit_count() == 1:
            bellman.check_ending(policy)
        if settled:
            return _solution(bellman, values, bellman.greedy(values) if sweep else policy, sweeps)


def _settled(previous: Floats, values: Floats, gamma: float, tolerance: float) -> bool:
    """At γ = 1 the error has no bound, and a multiple of the last change stands for one."""
    change, scale = np.abs(values - previous).max(), np.abs(values).max()
    error = change * (gamma / (1 - gamma) if gamma < 1 else 100.0)
    return bool(error <= tolerance * scale or change <= 1e-15 * scale or change < 1e-200)


def backward_induction(model: FiniteModel, gamma: float, horizon: int) -> Solution:
    """The best that `horizon` steps can earn, for a policy that knows how many are left."""
    check_discount(gamma)
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon must be from 1 to {MAX_HORIZON:,}, not {horizon:,}.")
    reward = np.where(model.mask, model.expected_reward, -np.inf)
    values = np.zeros(model.n_states)
    for _ in range(horizon):
        action_values = reward + gamma * (model.continuation @ values).reshape(model.shape)
        if np.array_equal(values, values := action_values.max(axis=1)):
            break
    optimum = mean_over(model.start, values)
    policy = action_values.argmax(axis=1)
    error = 1e-12 * start_magnitude(model, policy, gamma, min(horizon, 1000))
    return Solution(
        values, policy, optimum if abs(optimum) > error else 0.0, horizon, horizon, error
    )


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
    optimum = mean_over(bellman.model.start, values)
    error = 1e-12 * float(np.nan_to_num(start_magnitude(bellman.model, policy, bellman.gamma)))
    return Solution(
        values, policy, optimum if abs(optimum) > error else 0.0, iterations, None, error
    )
