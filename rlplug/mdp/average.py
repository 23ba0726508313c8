"""The reward per step in the long run: the gain. Puterman, Markov Decision Processes, chapter 9.

Values are then relative: how much more than the gain is earned from a state, summed over all time.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.chains import evaluate
from rlplug.mdp.choices import Choices
from rlplug.mdp.evaluation import chain_of, mean_over
from rlplug.mdp.graph import closed_classes
from rlplug.mdp.model import FiniteModel
from rlplug.mdp.planning import Solution

TIE = 1e-10
"""An action must be better by this share of the terms of its own value."""
MIXING_STEPS = 200


def check_endless(model: FiniteModel) -> None:
    pairs = Choices.of(model.pairs)
    reachable = np.isfinite(model.steps_from_start)
    if (ending := (pairs.ending > 0) & model.pairs.legal & reachable[pairs.state]).any():
        state = model.state_label(int(pairs.state[ending.argmax()]))
        raise InputError(
            f"--average is for problems that never end, and this one may end after the state"
            f" {state}. Leave it out, or let that step lead to the start."
        )


def solve_average(model: FiniteModel) -> Solution:
    """The best gain from the start, by policy iteration. It may differ between states."""
    check_endless(model)
    choices = Choices.of(model.pairs).take(np.flatnonzero(model.pairs.legal))
    policy, tried = choices.argbest(choices.reward), set()
    while (key := hash(policy.tobytes())) not in tried:
        tried.add(key)
        gains, values, sizes = _evaluate(choices.take(policy))
        settled, policy = policy, _improved(choices, policy, gains, values, sizes)
    optimum, error = mean_over(model.start, gains), TIE * mean_over(model.start, sizes)
    actions = choices.action[settled].astype(np.intp)
    return Solution(
        values, actions, optimum * (abs(optimum) > error) + 0.0, len(tried), None, error, gains
    )


def policy_gains(model: FiniteModel, policy: ArrayLike) -> tuple[Floats, Floats]:
    """For each state, the reward per step under `policy`, and the relative value."""
    return _evaluate(chain_of(model, policy))[:2]


def _improved(choices: Choices, policy: Ints, gains: Floats, values: Floats, sizes: Floats) -> Ints:
    """First toward a larger gain, and only among equal gains toward a larger value."""
    ahead, slack = choices.going_on @ gains, TIE * (choices.going_on @ sizes + sizes[choices.state])
    rises = ahead - gains[choices.state]
    if (rises > slack).any():
        best = choices.argbest(np.where(rises > slack, rises, -np.inf))
        return np.where(rises[best] > slack[best], best, policy)
    worth = np.where(rises >= -slack, choices.action_values(values, 1.0), -np.inf)
    best, size = choices.argbest(worth), choices.size + choices.going_on @ np.abs(values)
    return np.where(worth[best] - worth[policy] > TIE * (size[best] + size[policy]), best, policy)


def _evaluate(chain: Choices) -> tuple[Floats, Floats, Floats]:
    """Gains, relative values, and the gains of |reward|.

    Each closed class gets a home state. A gain is the reward of a round trip over its length.
    """
    homes = _homes(chain)
    away: Any = chain.going_on @ diags_array(1.0 * ~homes)
    arrives = np.asarray(chain.going_on @ (1.0 * homes))
    trips = replace(chain, going_on=away.tocsr(), ending=chain.ending + arrives)
    trips.going_on.eliminate_zeros()

    def until_home(rewards: Floats) -> Floats:
        if not rewards.any():
            return rewards
        return evaluate(replace(trips, reward=rewards, size=np.abs(rewards)), 1.0).values

    lengths = until_home(np.ones(chain.n_states))

    def per_step(rewards: Floats) -> Floats:
        return until_home(chain.going_on @ np.where(homes, until_home(rewards) / lengths, 0.0))

    gains = per_step(chain.reward)
    values = np.where(homes, 0.0, until_home(chain.reward - gains))
    if not np.isfinite(values).all():
        raise InputError("its states mix too slowly for a reward per step. Use a discount.")
    return gains, values, per_step(chain.size)


def _homes(chain: Choices) -> Any:
    """The most visited state of each closed class. Trips to a rare one would lose all digits."""
    classes = closed_classes(chain.going_on, chain.ending > 0)
    visits, backward = 1.0 * (classes >= 0), chain.going_on.T.tocsr()
    for _ in range(MIXING_STEPS):
        visits = (visits + backward @ visits) / 2
    order = np.lexsort((-visits, classes))
    firsts = order[np.unique(classes[order], return_index=True)[1]]
    return np.isin(np.arange(chain.n_states), firsts) & (classes >= 0)
