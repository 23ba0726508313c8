"""Optimal values and policies of a finite model. Sutton & Barto, chapter 4."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import ROUNDING, Floats, Ints
from rlplug.mdp.bellman import Bellman, NoValue
from rlplug.mdp.chains import Evaluation, evaluate, zeroed
from rlplug.mdp.choices import Choices
from rlplug.mdp.evaluation import in_units, mean_over
from rlplug.mdp.graph import steps_to
from rlplug.mdp.linear import UNDERFLOW
from rlplug.mdp.model import MAX_HORIZON, FiniteModel, check_discount
from rlplug.mdp.sweeps import OrderedSweeps

TOLERANCE = 1e-10
"""The default error of an iterated value, relative to the rewards that its state collects."""
MAX_ORDERED_SWEEPS, MAX_SWEEPS = 1500, 5000
"""Where sweeps have not settled by then, policy iteration finishes sooner."""
LEAP_AFTER = 8
"""Policy iteration that takes more rounds than this may be creeping along a chain."""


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
    gains: Floats | None = None
    """From `solve_average`: each state's reward per step. `values` are then relative ones."""


def solve_model(model: FiniteModel, gamma: float, horizon: int | None = None) -> Solution:
    """The optimum, by the method that suits the model."""
    if horizon is not None:
        return backward_induction(model, gamma, horizon)

    def plan(bellman: Bellman) -> Solution:
        if (ordered := OrderedSweeps.if_worthwhile(bellman)) is None:
            return _iterate_policies(bellman, bellman.heading_for_goal())
        return _iterate_values(bellman, ordered, TOLERANCE)

    return _where_finite(model, gamma, plan)


def policy_iteration(model: FiniteModel, gamma: float) -> Solution:
    """Evaluate the policy exactly and improve it, until no action gains."""
    return _where_finite(
        model, gamma, lambda bellman: _iterate_policies(bellman, bellman.heading_for_goal())
    )


def value_iteration(model: FiniteModel, gamma: float, tolerance: float = TOLERANCE) -> Solution:
    """v ← max_a [r + γ P v], until each error is within `tolerance` of its state's own rewards.

    Where sweeps cannot show that, as at γ = 1, policy iteration finishes from their result.
    """
    return _where_finite(
        model,
        gamma,
        lambda bellman: _iterate_values(bellman, OrderedSweeps.if_worthwhile(bellman), tolerance),
    )


def backward_induction(model: FiniteModel, gamma: float, horizon: int) -> Solution:
    """The best that `horizon` steps can earn, for a policy that knows how many are left."""
    check_discount(gamma)
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"the horizon must be from 1 to {MAX_HORIZON:,}, not {horizon:,}.")
    choices, unit = Choices.of(model.pairs).take(np.flatnonzero(model.pairs.legal)).rescaled()
    values = magnitudes = np.zeros(model.n_states)
    cancels, steps = _may_cancel(choices), 0
    while steps < horizon:
        action_values, steps = choices.action_values(values, gamma), steps + 1
        if cancels:
            rows = choices.argbest(action_values)
            magnitudes = (
                choices.size[rows] + gamma * np.asarray(choices.going_on @ magnitudes)[rows]
            )
        if np.array_equal(values, values := choices.best(action_values)):
            break
    errors = ROUNDING * steps * (magnitudes if cancels else np.abs(values))
    actions = choices.action[choices.argbest(action_values)].astype(np.intp)
    return replace(_solution(model, values, errors, unit, actions, horizon), horizon=horizon)


def _where_finite(
    model: FiniteModel, gamma: float, plan: Callable[[Bellman], Solution]
) -> Solution:
    bellman = Bellman(model, check_discount(gamma))
    while True:
        try:
            return plan(bellman)
        except NoValue as fault:
            bellman = bellman.without(fault)


def _iterate_policies(bellman: Bellman, policy: Ints, sweeps: int = 0) -> Solution:
    highest, idle_rounds = np.full(len(policy), -np.inf), 0
    for rounds in count(1):
        found = bellman.evaluate(policy)
        improved = bellman.improve(found, policy)
        # Changes of policy that raise no value come from rounding, and could go round forever.
        idle_rounds = 0 if (found.values > highest + found.errors).any() else idle_rounds + 1
        if np.array_equal(improved, policy) or idle_rounds == 3:
            break
        if rounds >= LEAP_AFTER and rounds % 2 == 0:
            improved = _leap(bellman, found, policy, improved)
        policy, highest = improved, np.maximum(highest, found.values)
    bellman.check_decided(found, policy)
    return _solution_of(bellman, found.values, found.errors, policy, sweeps + rounds)


def _leap(bellman: Bellman, found: Evaluation, policy: Ints, improved: Ints) -> Ints:
    """An improvement only reaches a state's neighbours, so try heading for it from everywhere.

    A policy that follows, in each state, the better of two is at least as good as both.
    """
    choices = bellman.choices
    heading = bellman.heading(steps_to(choices.graph(), improved != policy), improved)
    tried = evaluate(choices.take(heading), bellman.gamma)
    better = tried.values - tried.errors > found.values + found.errors
    return bellman.without_cycles(np.where(better, heading, improved), improved)


def _iterate_values(bellman: Bellman, ordered: OrderedSweeps | None, tolerance: float) -> Solution:
    gamma, sweep = bellman.gamma, ordered or bellman.backup
    # At γ = 1 the error has no bound, and a multiple of the last change stands for one.
    allowed = tolerance * (1 - gamma if gamma < 1 else 0.01)
    provable = gamma < 1 and allowed >= ROUNDING / 4
    values, scales = bellman.lower_bound(), None
    for sweeps in range(1, MAX_ORDERED_SWEEPS if ordered else MAX_SWEEPS):
        previous, values = values, sweep(values)
        change = np.abs(values - previous)
        if change.max() > max(allowed, ROUNDING) * np.abs(values).max():
            continue
        if not provable:
            break
        if scales is None or sweeps % 16 == 0 or (change <= allowed * scales).all():
            policy = bellman.greedy(values)
            chain = bellman.choices.take(policy)
            # No more than each state's magnitude, and not 0 where only its value is.
            scales = chain.size + gamma * (chain.going_on @ np.abs(values)) + UNDERFLOW / allowed
            if (change <= allowed * scales).all():
                unseen = (change / scales).max() * gamma * np.asarray(chain.going_on @ scales)
                errors = _summed(bellman, chain, unseen + ROUNDING * scales, ordered is not None)
                return _solution_of(bellman, values, errors, policy, sweeps)
    return _iterate_policies(bellman, bellman.greedy(values), sweeps)


def _summed(bellman: Bellman, chain: Choices, residuals: Floats, in_order: bool) -> Floats:
    """A bound on the discounted sum of `residuals` along `chain`: the error that they leave."""
    chain = replace(chain, reward=residuals, size=residuals)
    if in_order:
        sweep, sums = OrderedSweeps(chain, bellman.gamma, bellman.steps_to_goal), residuals
        for sweeps in range(1, MAX_ORDERED_SWEEPS):
            sums = sweep(sums)
            # Values that a backup does not raise lie above the solution.
            if sweeps % 4 == 0 and (chain.action_values(2 * sums, bellman.gamma) <= 2 * sums).all():
                return 2 * sums
    return evaluate(chain, bellman.gamma).values


def _may_cancel(choices: Choices) -> bool:
    return not any(np.array_equal(sign * choices.reward, choices.size) for sign in (1, -1))


def _solution_of(
    bellman: Bellman, values: Floats, errors: Floats, policy: Ints, iterations: int
) -> Solution:
    values, actions = np.where(bellman.void, np.nan, values), bellman.actions_of(policy)
    return _solution(bellman.model, values, errors, bellman.unit, actions, iterations)


def _solution(
    model: FiniteModel, values: Floats, errors: Floats, unit: float, actions: Ints, iterations: int
) -> Solution:
    optimum, error = mean_over(model.start, values) * unit, mean_over(model.start, errors) * unit
    if not np.isfinite(optimum):
        raise InputError(
            "the optimum is past the range of double precision, which ends at 1.8e308. "
            "Give the rewards in a larger unit."
        )
    values = in_units(zeroed(values, errors), unit)
    return Solution(
        values, actions, optimum if abs(optimum) > error else 0.0, iterations, None, error
    )
