"""The values of a Markov chain, each with a bound on its own error."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from rlplug.mdp.arrays import ROUNDING, Bools, Floats, Ints
from rlplug.mdp.choices import Choices
from rlplug.mdp.graph import may_reach
from rlplug.mdp.linear import (
    UNDERFLOW,
    NotConverged,
    Solver,
    by_reduction,
    quick_solvers,
    without_loops,
)

ACCEPTED = 1e-8
"""The largest bound on an error, relative to the magnitude, with which a solver has succeeded."""
RESOLVED_STEPS = ACCEPTED / ROUNDING**2
"""In a longer episode, one step's reward is lost even in a value with twice the usual digits."""
REDUCTION_ERROR = 1e-13
SETTLED = 1e-14
MAX_REFINEMENTS = 10


@dataclass(frozen=True)
class Evaluation:
    """By state. A value is NaN where no solver could find it."""

    values: Floats
    fine: Floats
    """The digits that come after those of `values`."""
    magnitudes: Floats
    """The values that |reward| would have."""
    errors: Floats
    residuals: Floats
    """The values are exact for rewards that differ from the true ones by no more than this."""
    blurred: Bools
    """Where an end is so rare that the differences between states are lost, but not the values."""


@np.errstate(all="ignore")
def evaluate(chain: Choices, gamma: float) -> Evaluation:
    """Solve v = r + γ P v. At γ = 1 the chain must surely end."""
    leak = 1 - gamma + gamma * chain.ending
    jumps, exits, leaving = without_loops(gamma * chain.going_on, leak)
    nothing = np.full(chain.n_states, np.nan)
    found = Evaluation(nothing, nothing, nothing, nothing, nothing, np.isnan(nothing))
    for solver in filter(None, quick_solvers(jumps, chain.size / leaving)):
        with suppress(NotConverged):
            found, settled = _refined(chain, gamma, solver, leaving)
            if settled and not found.blurred.any():
                if leak[leak > 0].min() * RESOLVED_STEPS > 1:
                    return found
                return replace(found, blurred=solver(1 / leaving) > RESOLVED_STEPS)
    if (reduction := by_reduction(jumps, exits)) is None:
        return replace(
            found, values=np.where(may_reach(jumps, found.blurred), np.nan, found.values)
        )
    found, _ = _refined(chain, gamma, reduction, leaving)
    blurred, rough = found.blurred, REDUCTION_ERROR * found.magnitudes
    values = np.where(blurred, reduction(chain.reward / leaving), found.values)
    return replace(
        found,
        values=np.where(np.isfinite(rough), values, np.nan),
        fine=np.where(blurred, 0.0, found.fine),
        errors=np.where(blurred, rough, found.errors),
        blurred=blurred | (reduction(1 / leaving) > RESOLVED_STEPS),
    )


def _refined(
    chain: Choices, gamma: float, solver: Solver, leaving: Floats
) -> tuple[Evaluation, bool]:
    """Iterative refinement, and whether only each state's own rounding was left."""
    values, fine = solver(chain.reward / leaving), np.zeros(chain.n_states)
    one_signed = np.array_equal(chain.size, chain.reward) or np.array_equal(
        -chain.size, chain.reward
    )
    magnitudes = np.abs(values if one_signed else solver(chain.size / leaving))
    floor = (ROUNDING**2 * magnitudes + UNDERFLOW) * leaving
    residual, terms = chain.advantages(values, fine, gamma)
    for _ in range(MAX_REFINEMENTS):
        correction = fine + (step := solver(residual / leaving))
        corrected = values + correction
        values, fine = corrected, correction - (corrected - values)
        residual, terms = chain.advantages(values, fine, gamma)
        # Where values are level the terms vanish, and only the step shows that nothing is left.
        settled = not (np.abs(residual) > ROUNDING * terms + floor).any()
        if settled := settled or not (np.abs(step) > SETTLED * magnitudes + UNDERFLOW).any():
            break
    unexplained = np.abs(residual) + ROUNDING * terms
    errors = np.abs(solver(unexplained / leaving)) + ROUNDING * magnitudes
    blurred = ~(errors <= ACCEPTED * magnitudes + UNDERFLOW / ACCEPTED) | np.isinf(errors)
    residuals = 2 * np.abs(residual) + floor
    return Evaluation(values, fine, magnitudes, errors, residuals, blurred), settled


def drifts(chain: Choices, classes: Ints) -> Floats:
    """By state, the sign of the mean reward per step in its closed class; NaN if it is unknown."""
    inside, count = classes >= 0, classes.max() + 2
    pays, costs = (
        inside & (np.bincount(classes[inside & rows], minlength=count) > 0)[classes]
        for rows in (chain.reward > 0, chain.reward < 0)
    )
    signs = pays.astype(np.float64) - costs
    if (mixed := pays & costs).any():
        # The mean has the sign of what is earned between two visits to one state.
        tours = chain.among(mixed)
        _, homes, class_of = np.unique(classes[mixed], return_index=True, return_inverse=True)
        home = np.isin(np.arange(tours.n_states), homes).astype(np.float64)
        going_on = tours.going_on.copy()
        going_on.data *= 1 - home[going_on.indices]
        going_on.eliminate_zeros()
        found = evaluate(
            replace(tours, going_on=going_on, ending=np.asarray(tours.going_on @ home)), 1.0
        )
        signs[mixed] = np.sign(zeroed(found.values, found.errors))[homes][class_of]
    return signs


def zeroed(values: Floats, errors: Floats) -> Floats:
    """`values`, with exactly 0 for those that are 0 within their error."""
    return np.where(np.abs(values) <= errors, 0.0, values)
