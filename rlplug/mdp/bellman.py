"""The Bellman operator of a model, in a form whose iterations converge at γ = 1 too."""

from functools import cached_property

import numpy as np

from rlplug.errors import InputError
from rlplug.mdp.arrays import ROUNDING, Bools, Floats, Ints
from rlplug.mdp.chains import Evaluation, drifts, evaluate
from rlplug.mdp.choices import REST, Choices
from rlplug.mdp.endings import confine
from rlplug.mdp.graph import closed_classes, may_reach, mix, steps_from, steps_to
from rlplug.mdp.model import FiniteModel

PAYS = "reward can be collected forever"
TOO_RARE = "an end is too unlikely for double precision"


class NoFiniteOptimum(InputError):
    """At γ = 1 the best total reward is not finite."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"at γ = 1 there is no finite optimum: {cause}. Use a discount below 1, or a horizon."
        )


class NoValue(Exception):
    """These states have no finite value that can be found, and so has none that can reach them."""

    def __init__(self, states: Bools, cause: str) -> None:
        self.states, self.cause = states, cause


class Bellman:
    """Backups over the legal actions, and a first policy to improve on.

    A policy is a row of `choices` for each state, and values are in multiples of `unit`. At γ = 1
    the first policy surely ends, and an action changes only for a strict gain. Then every later
    policy ends too, unless a cycle pays: walking into a wall never wins a tie against progress.
    States with no finite value are `void`. Those that were `dropped` can only rest.
    """

    def __init__(self, model: FiniteModel, gamma: float, dropped: Bools | None = None) -> None:
        self.model, self.gamma = model, gamma
        self.void = self.dropped = np.zeros(model.n_states, bool) if dropped is None else dropped
        listed = Choices.of(model.pairs)
        legal = listed.take(np.flatnonzero(model.pairs.legal & ~self.dropped[listed.state]))
        if self.dropped.any():
            legal = legal.with_rest(self.dropped)
        self.choices, self.unit = legal.rescaled()
        self.first_policy = self.choices.argbest(self.choices.reward)
        self._resting: Choices | None = None
        if gamma == 1:
            confined = confine(self.choices)
            self.choices, self.first_policy = confined.choices, confined.policy
            self.void, self._resting = self.dropped | confined.void, confined.resting
            if (hopeless := confined.void & (model.start > 0)).any():
                label = model.state_label(int(hopeless.argmax()))
                raise NoFiniteOptimum(f"from state {label} the episode may never end")

    def without(self, fault: NoValue) -> "Bellman":
        """The problem on the states that cannot reach the fault. The start must be among them."""
        model, pairs = self.model, self.model.pairs
        if (reached := fault.states & np.isfinite(model.steps_from_start)).any():
            cause = f"from state {model.state_label(int(reached.argmax()))} {fault.cause}"
            if self.gamma == 1:
                raise NoFiniteOptimum(cause) from None
            raise InputError(f"{cause}. Use a discount that is farther from 1.") from None
        graph = mix(pairs.continuation, pairs.first, pairs.legal)
        return Bellman(model, self.gamma, self.dropped | may_reach(graph, fault.states))

    @cached_property
    def steps_to_goal(self) -> Floats:
        """The fewest steps to where the best reward is rare and positive, else to an end."""
        choices = self.choices
        best, goals = choices.best(choices.reward), choices.best(choices.ending > 0)
        graph, usual = choices.graph(), max(np.median(best), 0)
        if best.max() <= usual and goals.any():
            return steps_to(graph, goals)
        steps = steps_to(graph, best == best.max())
        # The very best may lie where few can go, as in a goal that is entered only by ending.
        if np.isinf(steps).mean() > 0.5 and (lesser := (best > usual) & np.isinf(steps)).any():
            return steps_to(graph, lesser | (steps == 0))
        return steps

    def heading_for_goal(self) -> Ints:
        """A first policy.

        From an aimless one, each improvement would only reach one step farther.
        """
        if self.gamma == 1:
            return self.first_policy
        return self.heading(self.steps_to_goal, self.first_policy)

    def heading(self, steps: Floats, otherwise: Ints) -> Ints:
        """The policy that is likeliest to lessen `steps`."""
        nearing = self.choices.chance_of_nearing(steps)
        rows = self.choices.argbest(nearing)
        return self._ending(np.where(nearing[rows] > 0, rows, otherwise), otherwise)

    def lower_bound(self) -> Floats:
        """Values from which backups only rise.

        At γ = 1, values that start too high could sustain each other round a cycle that pays
        nothing.
        """
        if self.gamma == 1:
            return self.evaluate(self.first_policy).values
        chain = self.choices.take(self.first_policy)
        # A value of 0 would never be reached from below, within a tolerance relative to itself.
        may_lose = may_reach(chain.going_on, chain.reward < 0)
        return np.where(may_lose, chain.reward.min() / (1 - self.gamma), 0.0)

    def backup(self, values: Floats) -> Floats:
        return self.choices.best(self.choices.action_values(values, self.gamma))

    def greedy(self, values: Floats) -> Ints:
        """The first policy stays where it is not beaten, or the greedy one would never end."""
        action_values = self.choices.action_values(values, self.gamma)
        rows = self.choices.argbest(action_values)
        best, kept = action_values[rows], action_values[self.first_policy]
        gains = best > kept + ROUNDING * np.abs(best)
        return self._ending(np.where(gains, rows, self.first_policy), self.first_policy)

    def evaluate(self, policy: Ints) -> Evaluation:
        found = evaluate(self.choices.take(policy), self.gamma)
        if not np.isfinite(found.values).all():
            raise NoValue(~np.isfinite(found.values), TOO_RARE)
        return found

    def improve(self, found: Evaluation, policy: Ints) -> Ints:
        """Each state takes its best choice among those that gain more than their own rounding."""
        advantages, doubt = self._advantages(found, policy)
        advantages[advantages <= doubt] = 0
        rows = self.choices.argbest(advantages)
        return self.without_cycles(np.where(advantages[rows] > 0, rows, policy), policy)

    def without_cycles(self, improved: Ints, policy: Ints) -> Ints:
        """At γ = 1, an improvement that never ends has found a cycle that pays, or is rounding."""
        while self.gamma == 1:
            chain = self.choices.take(improved)
            classes = closed_classes(chain.going_on, chain.ending > 0)
            if classes.max() < 0:
                break
            signs = drifts(chain, classes)
            if (signs > 0).any():
                raise NoValue(signs > 0, PAYS)
            if np.isnan(signs).any():
                raise NoValue(np.isnan(signs), TOO_RARE)
            improved = np.where(classes >= 0, policy, improved)
        return improved

    def check_decided(self, found: Evaluation, policy: Ints) -> None:
        """Where the differences between states are lost, a rival choice may be the better one."""
        if found.blurred.any():
            advantages, doubt = self._advantages(found, policy)
            rivals = advantages > -doubt
            rivals[policy] = False
            if (undecided := found.blurred & self.choices.best(rivals)).any():
                raise NoValue(undecided, TOO_RARE)

    def actions_of(self, policy: Ints) -> Ints:
        actions, pairs = self.choices.action[policy].astype(np.intp), self.model.pairs
        if self._resting is not None and (rests := (actions == REST) & ~self.void).any():
            # Those that it leads to must rest too, or they might come back by a way that costs.
            rests = np.isfinite(steps_from(self._resting.graph(), rests))
            actions[rests] = self._resting.action[self._resting.first[:-1][rests]]
        return np.where(self.void, pairs.action[pairs.first_legal], actions)

    def _advantages(self, found: Evaluation, policy: Ints) -> tuple[Floats, Floats]:
        """What each choice gains over the policy's, and how much of that may be error."""
        advantages, terms = self.choices.advantages(found.values, found.fine, self.gamma)
        state, leaving = self.choices.state, self._leaving
        # A choice that seldom leaves its state feels as little of the error in that state's value.
        own = leaving[policy][state]
        doubt = found.residuals[state] * (np.minimum(leaving, own) / own)
        if found.blurred.any():
            doubt = np.where(found.blurred[state], found.errors[state] * leaving, doubt)
        return advantages, doubt + 4 * ROUNDING * terms

    @cached_property
    def _leaving(self) -> Floats:
        return 1 - self.gamma + self.gamma * (self.choices.ending + self.choices.chance_of_moving())

    def _ending(self, policy: Ints, fallback: Ints) -> Ints:
        if self.gamma < 1:
            return policy
        chain = self.choices.take(policy)
        return np.where(may_reach(chain.going_on, chain.ending > 0), policy, fallback)
