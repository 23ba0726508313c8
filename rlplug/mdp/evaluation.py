"""The exact value of a policy on a finite model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import eye_array
from scipy.sparse.linalg import bicgstab, lgmres, splu

from rlplug.errors import InputError
from rlplug.mdp.arrays import Bools, Floats, Sparse
from rlplug.mdp.graph import closed_classes, mix, steps_from, steps_to
from rlplug.mdp.model import FiniteModel

DIRECT_STATES = 1500
"""Up to this many states, factorising is quick however much it fills in."""

DIRECT_FRONT = 4500
"""That of the largest grid. Only models of more dimensions exceed it."""

ENDLESS_STEPS = 1e10
"""An episode this long on average cannot be told from an endless one in double precision."""


def policy_values(
    model: FiniteModel, policy: ArrayLike, gamma: float, horizon: int | None = None
) -> Floats:
    """The value of each state under `policy`: an action per state, or their probabilities.

    With a `horizon`, that many steps count. Without one, at γ = 1, a state from which the episode
    may go on paying or costing forever has the value NaN.
    """
    chain, reward, ends = markov_chain(model, policy)
    return _chain_values(chain, reward, ends, gamma, horizon)


def start_value(
    model: FiniteModel, policy: ArrayLike, gamma: float, horizon: int | None = None
) -> float:
    """`policy_values` averaged over the start, solved only on the states that the policy visits."""
    chain, reward, ends = markov_chain(model, policy)
    visited = np.flatnonzero(np.isfinite(steps_from(chain, model.start > 0)))
    chain = chain[visited][:, visited]
    values = _chain_values(chain, reward[visited], ends[visited], gamma, horizon)
    return mean_over(model.start[visited], values)


def start_magnitude(
    model: FiniteModel, policy: ArrayLike, gamma: float, horizon: int | None = None
) -> float:
    """`start_value` if each outcome paid |reward|: the scale of the rounding in that value."""
    columns = (model.probability, model.next_state, np.abs(model.reward), model.terminated)
    sizes = FiniteModel(model.offsets, *columns, n_actions=model.n_actions, start=model.start)
    return start_value(sizes, policy, gamma, horizon)


def endless_drift(model: FiniteModel, policy: ArrayLike) -> int:
    """−1 if the total reward from the start is −∞, +1 if it is +∞, and otherwise 0."""
    chain, reward, ends = markov_chain(model, policy)
    classes = np.where(visited_states(model, policy), closed_classes(chain, ends), -1)
    inside = np.flatnonzero((classes >= 0) & np.isin(classes, classes[reward != 0]))
    if not len(inside):
        return 0
    # The mean reward has the sign of what is earned between two visits to one state.
    home = np.zeros(len(inside), bool)
    home[np.unique(classes[inside], return_index=True)[1]] = True
    tour: Any = chain[inside][:, inside].multiply(~home).tocsr()
    earned, size = solve_chain(tour, 1.0, np.stack([reward[inside], np.abs(reward[inside])]))
    return int((earned > 1e-12 * size)[home].all()) - int((earned < -1e-12 * size)[home].all())


def visited_states(model: FiniteModel, policy: ArrayLike) -> Bools:
    """The states in which `policy` may have to act."""
    return np.isfinite(steps_from(markov_chain(model, policy)[0], model.start > 0))


def mean_over(distribution: Floats, values: Floats) -> float:
    """An expectation that ignores the values, perhaps infinite, of impossible states."""
    possible = distribution > 0
    return float(distribution[possible] @ values[possible])


def solve_chain(chain: Sparse, gamma: float, rewards: Floats) -> Floats:
    """Solve v = r + γ P v for each row r of `rewards`. NaN if the system is singular."""
    system = eye_array(chain.shape[0], format="csr") - gamma * chain
    # A chain that mixes fast has factors that fill in, and a Krylov method solves it at once. One
    # that mixes slowly, like a grid, is the other way round.
    if chain.shape[0] > DIRECT_STATES:
        found = _by_krylov(bicgstab, system, rewards, 150)
        if found is None and _widest_front(chain) > DIRECT_FRONT:
            # Slower for each step, but it cannot break down.
            found = _by_krylov(lgmres, system, rewards, 1000)
        if found is not None:
            return found
    try:
        # The system is diagonally dominant, so it needs no pivoting, which would spoil the order.
        factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=4)
    except RuntimeError:
        return np.full(rewards.shape, np.nan)
    return np.asarray(factors.solve(rewards.T).T, np.float64)


def _by_krylov(method: Any, system: Any, rewards: Floats, iterations: int) -> Floats | None:
    found = []
    for reward in rewards:
        values = np.zeros(len(reward))
        # The method's own idea of its residual drifts, so it starts again from the true one.
        for _ in range(3):
            with np.errstate(all="ignore"):
                residual = reward - system @ values
                size = np.abs(residual).max()
                if size <= 1e-12 * max(np.abs(reward).max(), np.abs(values).max() / 100):
                    break
                correction, failed = method(system, residual / size, rtol=1e-8, maxiter=iterations)
            if failed:
                return None
            values += size * correction
        else:
            return None
        found.append(values)
    return np.array(found)


def _widest_front(chain: Sparse) -> int:
    """The most states at one distance from a well-connected one.

    Factorising costs about its cube.
    """
    origin = np.arange(chain.shape[0]) == np.diff(chain.indptr).argmax()
    steps = steps_from(chain + chain.T, origin)
    return int(np.bincount(steps[np.isfinite(steps)].astype(int)).max())


def markov_chain(model: FiniteModel, policy: ArrayLike) -> tuple[Sparse, Floats, Bools]:
    """Under `policy`: where an episode goes on, its expected rewards, and where it may end."""
    weights = np.asarray(policy)
    if weights.shape == (model.n_states,):
        weights = weights[:, None] == np.arange(model.n_actions)
    weights = weights.astype(np.float64)
    if (
        weights.shape != model.shape
        or not weights.min() >= 0
        or not np.abs((totals := weights.sum(axis=1, keepdims=True)) - 1).max() < 1e-4
    ):
        raise InputError(
            f"a policy is an action for each of the {model.n_states} states, or an array of shape "
            f"{model.shape} whose rows are probabilities that sum to 1."
        )
    # Single-precision rows miss 1 by 1e-7, which a long episode would magnify.
    weights /= totals
    reward = (weights * model.expected_reward).sum(axis=1)
    return mix(model.continuation, weights), reward, (weights * model.ending).any(axis=1)


def _chain_values(
    chain: Sparse, reward: Floats, ends: Bools, gamma: float, horizon: int | None
) -> Floats:
    if horizon is not None:
        values = np.zeros(len(reward))
        for _ in range(horizon):
            values = reward + gamma * (chain @ values)
        return values
    if gamma < 1:
        return np.asarray(solve_chain(chain, gamma, reward[None])[0])
    idle = np.isinf(steps_to(chain, reward != 0))
    trapped = np.isinf(steps_to(chain, ends | idle))
    sure = np.flatnonzero(np.isinf(steps_to(chain, trapped)) & ~idle)
    values = np.where(idle, 0.0, np.nan)
    if len(sure):
        rewards = np.stack([reward[sure], np.ones(len(sure))])
        totals, steps = solve_chain(chain[sure][:, sure], 1.0, rewards)
        values[sure] = np.where((steps > 0) & (steps < ENDLESS_STEPS), totals, np.nan)
    return values
