"""The exact value of a policy on a finite model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Bools, Floats, Sparse, cancelled
from rlplug.mdp.chains import evaluate, zeroed
from rlplug.mdp.choices import Choices
from rlplug.mdp.graph import may_reach, steps_from
from rlplug.mdp.model import FiniteModel, check_discount


def policy_values(
    model: FiniteModel, policy: ArrayLike, gamma: float, horizon: int | None = None
) -> Floats:
    """The value of each state under `policy`: an action per state, or their probabilities.

    With a `horizon`, that many steps count. Without one, at γ = 1, a state from which the episode
    may go on paying or costing forever has the value NaN.
    """
    return _values(chain_of(model, policy), gamma, horizon)


def start_value(
    model: FiniteModel, policy: ArrayLike, gamma: float, horizon: int | None = None
) -> float:
    """`policy_values` averaged over the start, solved only on the states that the policy visits."""
    chain, start = _visited_chain(model, policy)
    values = _values(chain, gamma, horizon)
    mean = np.array(mean_over(start, values))
    return float(cancelled(mean, np.array(mean_over(start, np.abs(values)))))


def visited_states(model: FiniteModel, policy: ArrayLike) -> Bools:
    """The states in which `policy` may have to act."""
    return np.isfinite(steps_from(chain_of(model, policy).going_on, model.start > 0))


def markov_chain(model: FiniteModel, policy: ArrayLike) -> tuple[Sparse, Floats, Bools]:
    """Under `policy`: where an episode goes on, its expected rewards, and where it may end."""
    chain = chain_of(model, policy)
    return chain.going_on, chain.reward, chain.ending > 0


def mean_over(distribution: Floats, values: Floats) -> float:
    """An expectation that ignores the values, perhaps infinite, of impossible states."""
    possible = distribution > 0
    return float(distribution[possible] @ values[possible])


@np.errstate(over="ignore")
def in_units(values: Floats, unit: float) -> Floats:
    """`values` times `unit`; NaN where that is past the range of double precision."""
    values = values * unit
    return np.where(np.isfinite(values), values, np.nan)


def chain_of(model: FiniteModel, policy: ArrayLike) -> Choices:
    pairs = model.pairs
    weights: Any = _weights(model, np.asarray(policy))
    size = weights @ pairs.reward_size
    reward = cancelled(weights @ pairs.expected_reward, size)
    first = np.arange(model.n_states + 1)
    going_on = weights @ pairs.continuation
    return Choices(first, np.zeros_like(first[1:]), going_on, weights @ pairs.ending, reward, size)


def _weights(model: FiniteModel, policy: Array) -> Sparse:
    """The chance of each listed pair (column) in each state (row)."""
    if policy.shape == (model.n_states,) and np.isin(policy, np.arange(model.n_actions)).all():
        states, actions, chances = np.arange(len(policy)), policy.astype(int), np.ones(len(policy))
    elif (
        policy.shape == model.shape
        and policy.min() >= 0
        and np.abs((totals := policy.sum(axis=1, dtype=np.float64)) - 1).max() < 1e-4
    ):
        states, actions = np.nonzero(policy)
        # Single-precision rows miss 1 by 1e-7, which a long episode would magnify.
        chances = policy[states, actions] / totals[states]
    else:
        raise InputError(
            f"a policy is an action for each of the {model.n_states} states, or an array of shape "
            f"{model.shape} whose rows are probabilities that sum to 1."
        )
    places = (states.astype(np.int32), model.pairs.find(states, actions).astype(np.int32))
    return csr_array((chances, places), shape=(model.n_states, len(model.pairs.action)))


def _visited_chain(model: FiniteModel, policy: ArrayLike) -> tuple[Choices, Floats]:
    """The chain on the states that `policy` visits, and the start's distribution over them."""
    chain = chain_of(model, policy)
    visited = np.isfinite(steps_from(chain.going_on, model.start > 0))
    return chain.among(visited), model.start[visited]


def _values(chain: Choices, gamma: float, horizon: int | None) -> Floats:
    check_discount(gamma)
    chain, unit = chain.rescaled()
    values = np.zeros(chain.n_states)
    if horizon is not None:
        for _ in range(horizon):
            values = chain.action_values(values, gamma)
        return in_units(values, unit)
    unsolved = may_reach(chain.going_on, chain.reward != 0)
    if gamma == 1:
        trapped = ~may_reach(chain.going_on, (chain.ending > 0) | ~unsolved)
        values[endless := may_reach(chain.going_on, trapped)] = np.nan
        unsolved = unsolved & ~endless
    if unsolved.any():
        found = evaluate(chain.among(unsolved), gamma)
        values[unsolved] = zeroed(found.values, found.errors)
    return in_units(values, unit)
