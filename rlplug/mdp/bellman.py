"""The Bellman operator of a model, in a form whose iterations converge at γ = 1 too."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats, Ints, Sparse
from rlplug.mdp.evaluation import solve_chain
from rlplug.mdp.graph import chance_of_nearing, endless, may_enter, mix, steps_to, sure_ending
from rlplug.mdp.model import FiniteModel


class NoFiniteOptimum(InputError):
    """At γ = 1 the best total reward is not finite."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"at γ = 1 there is no finite optimum: {cause}. Use a discount below 1, or a horizon."
        )


class Bellman:
    """Backups over the legal actions, and a first policy to improve on.

    At γ = 1 the first policy surely ends, and `improve` changes an action only for a strict gain.
    Then every later policy ends too, unless a cycle pays: walking into a wall never wins a tie
    against progress. Where going round forever for nothing is possible, that counts as one more
    action, "rest", which ends with 0. States with no finite value are `void`.
    """

    def __init__(self, model: FiniteModel, gamma: float) -> None:
        self.model = model
        self.gamma = gamma
        self.by_pair: Sparse = model.continuation
        self.ending = model.ending
        self.reward = np.where(model.mask, model.expected_reward, -np.inf)
        self.states = np.arange(model.n_states)
        self.first_policy: Ints = self.reward.argmax(axis=1)
        self.void = np.zeros(model.n_states, bool)
        self._resting_action = np.zeros(model.n_states, np.intp)
        if gamma == 1:
            self._confine_to_finite_values()

    @cached_property
    def steps_to_goal(self) -> Floats:
        """The fewest steps to where the best reward is rare and positive, else to an end."""
        legal, best = np.isfinite(self.reward), self.reward.max(axis=1)
        goals = (legal & (self.ending > 0)).any(axis=1)
        if best.max() > max(np.median(best), 0) or not goals.any():
            goals = best == best.max()
        return steps_to(mix(self.by_pair, legal), np.asarray(goals))

    def heading_for_goal(self) -> Ints:
        """A first policy.

        From an aimless one, each improvement would only reach one step farther.
        """
        if self.gamma == 1:
            return self.first_policy
        nearing = np.where(self.model.mask, chance_of_nearing(self.by_pair, self.steps_to_goal), -1)
        return np.where(nearing.max(axis=1) > 0, nearing.argmax(axis=1), self.first_policy)

    def lower_bound(self) -> Floats:
        """Values from which backups only rise.

        At γ = 1, values that start too high could sustain each other round a cycle that pays
        nothing.
        """
        if self.gamma == 1:
            return self.evaluate(self.first_policy)
        return np.full(len(self.states), min(self.reward.max(axis=1).min(), 0) / (1 - self.gamma))

    def greedy(self, values: Floats) -> Ints:
        """At γ = 1, where the greedy policy would never end, the first policy takes over."""
        policy = self.improve(values, self.first_policy)[1]
        if self.gamma < 1:
            return policy
        return np.where(np.isinf(self._steps_to_end(policy)), self.first_policy, policy)

    def action_values(self, values: Floats) -> Floats:
        action_values = np.asarray(self.by_pair @ (self.gamma * values)).reshape(self.reward.shape)
        action_values += self.reward
        return action_values

    def improve(self, values: Floats, policy: Ints) -> tuple[Floats, Ints]:
        """One backup, and the policy that achieves it, keeping each action that is not beaten."""
        action_values = self.action_values(values)
        greedy = action_values.argmax(axis=1)
        best, kept = action_values[self.states, greedy], action_values[self.states, policy]
        gains = best > kept + 1e-12 * np.abs(values).max()
        return np.where(gains, best, kept), np.where(gains, greedy, policy)

    def evaluate(self, policy: Ints) -> Floats:
        self.check_ending(policy)
        reward = self.reward[self.states, policy]
        values: Floats = solve_chain(self._chain(policy), self.gamma, reward[None])[0]
        if not np.isfinite(values).all():
            raise NoFiniteOptimum("an end is too unlikely for double precision")
        return values

    def check_ending(self, policy: Ints) -> None:
        if self.gamma == 1:
            steps = self._steps_to_end(policy)
            if np.isinf(steps).any():
                label = self.model.state_label(int(steps.argmax()))
                raise NoFiniteOptimum(f"from state {label} reward can be collected forever")

    def in_model_terms(self, values: Floats, policy: Ints) -> tuple[Floats, Ints]:
        policy = np.where(policy == self.model.n_actions, self._resting_action, policy)
        policy = np.where(self.void, self.model.mask.argmax(axis=1), policy)
        return np.where(self.void, np.nan, values), policy

    def _steps_to_end(self, policy: Ints) -> Floats:
        return steps_to(self._chain(policy), self.ending[self.states, policy] > 0)

    def _chain(self, policy: Ints) -> Sparse:
        chain: Sparse = self.by_pair[self.states * self.reward.shape[1] + policy]
        return chain

    def _confine_to_finite_values(self) -> None:
        model = self.model
        safe, self.first_policy = sure_ending(self.by_pair, self.ending, model.mask)
        can_end = safe.any(axis=1)
        if not can_end.all() or (model.expected_reward < 0).any():
            resting = endless(self.by_pair, self.ending, self.reward == 0)
            if resting.any() or not can_end.all():
                self._resting_action = resting.argmax(axis=1)
                self._add_rest(np.where(resting.any(axis=1), 0.0, -np.inf))
                safe, policy = sure_ending(self.by_pair, self.ending, np.isfinite(self.reward))
                self.first_policy = np.where(can_end, self.first_policy, policy)
        self.void[:] = ~safe.any(axis=1)
        if self.void.any():
            self._check_void()
            safe[self.void, -1], self.reward[self.void, -1] = True, 0.0
            self.first_policy[self.void] = model.n_actions
        self.reward[~safe] = -np.inf

    def _add_rest(self, reward: Floats) -> None:
        n_states, n_actions = self.model.shape
        offsets = self.by_pair.indptr
        offsets = np.insert(
            offsets, np.arange(1, n_states + 1) * n_actions, offsets[n_actions::n_actions]
        )
        entries = (self.by_pair.data, self.by_pair.indices, offsets)
        self.by_pair = csr_array(entries, shape=(n_states * (n_actions + 1), n_states))
        self.reward = np.column_stack([self.reward, reward])
        self.ending = np.column_stack([self.ending, np.ones(n_states)])

    def _check_void(self) -> None:
        """A trap that only costs can be avoided. One that pays, or holds a start, cannot."""
        model = self.model
        stays = self.void[:, None] & (self.ending == 0) & ~may_enter(self.by_pair, ~self.void)
        reached = np.isfinite(model.steps_from_start)
        pays = (stays & (self.reward > 0)).any(axis=1)
        if (hopeless := (self.void & (model.start > 0)) | (pays & reached)).any():
            label = model.state_label(int(hopeless.argmax()))
            raise NoFiniteOptimum(f"from state {label} the episode may never end")
