"""At γ = 1: where an episode can be sure to end, and where it can go on forever for nothing."""

from dataclasses import dataclass, replace

import numpy as np

from rlplug.mdp.arrays import Bools, Ints, members
from rlplug.mdp.choices import REST, Choices
from rlplug.mdp.graph import steps_to


@dataclass(frozen=True)
class Confined:
    """A problem in which every state can end, and a policy that surely does.

    Going round forever for nothing counts as one more choice, to rest. From a `void` state an end
    cannot be made sure, so no other state may enter one. It may rest as well, or stay among its
    like: then policy iteration finds any cycle there that does not lose.
    """

    choices: Choices
    policy: Ints
    void: Bools
    resting: Choices
    """The choices that resting stands for."""


def confine(legal: Choices) -> Confined:
    choices, idle = legal, np.zeros(len(legal.action), bool)
    safe, actions = _sure_ending(choices)
    can_end = choices.best(safe)
    if not can_end.all() or (choices.reward < 0).any():
        idle = _never_stranded(legal, (legal.reward == 0) & (legal.ending == 0))
    if idle.any():
        choices = choices.with_rest(legal.best(idle))
        safe, with_rest = _sure_ending(choices)
        actions = np.where(can_end, actions, with_rest)
    if (void := ~choices.best(safe)).any():
        stays = void[choices.state] & (choices.ending == 0) & ~choices.may_enter(~void)
        # A cycle whose rewards cancel has no total either, so it is made to pay a little.
        choices = replace(choices, reward=choices.reward + 1e-9 * stays * np.abs(choices.reward))
        choices, actions = choices.take(np.flatnonzero(safe | stays)), np.where(void, REST, actions)
        choices = choices.with_rest(void)
    else:
        choices = choices.take(np.flatnonzero(safe))
    policy = np.flatnonzero(choices.action == actions[choices.state])
    resting = np.intersect1d(legal.argbest(idle), np.flatnonzero(idle), assume_unique=True)
    return Confined(choices, policy, void, legal.take(resting))


def _sure_ending(choices: Choices) -> tuple[Bools, Ints]:
    """The choices after which an end can still be made certain, and actions that make it so."""
    safe, ends = np.ones(len(choices.action), bool), choices.ending > 0
    while True:
        steps = steps_to(choices.graph(safe), choices.best(safe & ends))
        if not (trapped := np.isinf(steps)[choices.state] & safe).any():
            break
        # Staying put is no way out, and counting it as one would trap only one state a round.
        moves = ends | (choices.chance_of_moving() > 0)
        moving = _never_stranded(choices, safe & ~trapped & moves)
        safe = moving | (~moves & choices.best(moving)[choices.state])
    # Any chance of getting closer would do. The largest keeps the expected time moderate.
    progress = np.where(safe, choices.ending + choices.chance_of_nearing(steps), -1.0)
    return safe, choices.action[choices.argbest(progress)]


def _never_stranded(choices: Choices, usable: Bools) -> Bools:
    """The largest part of `usable` that never leads to a state with no usable choice."""
    usable = usable & ~choices.may_enter(~(had_some := choices.best(usable)))
    left = np.bincount(choices.state[usable], minlength=choices.n_states)
    if len(stranded := np.flatnonzero(had_some & (left == 0))):
        entering = choices.going_on.tocsc()
        # Only the neighbours of the latest states are looked at, so a long chain is walked once.
        while len(stranded):
            rows = entering.indices[members(entering.indptr, stranded)[0]]
            rows = np.unique(rows[usable[rows]])
            usable[rows], states = False, choices.state[rows]
            np.subtract.at(left, states, 1)
            stranded = np.unique(states[left[states] == 0])
    return usable
