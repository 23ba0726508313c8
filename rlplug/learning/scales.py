"""Takes the units out of what a learner sees, by moments of its own experience in float64."""

import math
from typing import NamedTuple

import numpy as np

from rlplug.core.state import State
from rlplug.mdp.arrays import Array, Bools, Floats

RESOLUTION = 1e-13
"""A spread below this share of the mean is rounding."""
SLOWEST_DECAY = 0.995


class Moments:
    """The mean and the variance of each column."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.mean, self.var, self.count = np.zeros(shape), np.ones(shape), 0.0

    def note(self, rows: Array, memory: float) -> None:
        """Chan's formula for two groups. The earlier one counts as `memory` rows at most."""
        if not self.count:
            self.mean = np.array(rows[0], float)
        before, away = min(self.count, memory), rows - self.mean
        self.count = before + len(rows)
        shift = np.einsum("i...->...", away) / self.count
        squares = before * self.var + np.einsum("i...,i...->...", away, away)
        self.mean, self.var = self.mean + shift, np.maximum(squares / self.count - shift * shift, 0)

    def factors(self, added_variance: float = 0.0) -> Floats:
        """One over each spread, or 0 where there is none."""
        spreads = np.sqrt(self.var + added_variance)
        return 1 / np.where(spreads > RESOLUTION * np.abs(self.mean), spreads, np.inf)


class Units(NamedTuple):
    centres: Floats
    factors: Floats
    """A number x is shown as (x − centre) × factor. One that has never changed has the factor 0."""
    each: float
    last: float
    """What is taken from each reward, and what further from one that ends an episode."""
    factor: float
    """On what is left of a reward."""


class Scales:
    """Standardises `width` numbers, and the rewards of `copies` that learn with discount `gamma`.

    Each reward loses (1 − γ)μ, and the last of an episode loses μ, where μ is the one value for all
    states that leaves a mean TD error of 0. That lowers every state's value by μ, and so changes no
    policy's rank. What is left is divided by the spread of its discounted sums.

    `note_inputs` and `note_rewards` gather the moments, and `measured()` gives the units that they
    suggest. Those in force are `units`, for the learner to set when it can adjust its weights.
    With `as_sb3`, they follow at once, and by the arithmetic of SB3's VecNormalize. That does
    depend on the problem's units: it adds 1e-8 to each variance, and does not centre rewards.
    """

    input_limit, reward_limit = 10.0, 100.0
    """Standardised numbers are clipped to these sizes."""

    def __init__(self, width: int, copies: int, gamma: float, as_sb3: bool = False) -> None:
        self.seen, self.earned = Moments((width,)), Moments(())
        self.returns, self.gamma, self._as_sb3 = np.zeros(copies), gamma, as_sb3
        self._mean_reward = self._ending = 0.0
        self.memory = math.inf
        """The steps over which the moments forget by a factor of e."""
        self.follows = True
        """Whether `units` follows each step."""
        self.units = self.measured()

    def note_inputs(self, numbers: Array) -> None:
        self.seen.note(numbers, self.memory)

    def note_rewards(self, rewards: Floats, terminated: Bools, done: Bools) -> None:
        if not self._as_sb3:
            if not self.earned.count:
                self._mean_reward = float(rewards[0])
            both = min(self.earned.count, self.memory) + len(rewards)
            self._mean_reward += float(np.add.reduce(rewards - self._mean_reward)) / both
            self._ending += (np.count_nonzero(terminated) - len(rewards) * self._ending) / both
        each, last = self._offsets()
        decay = self.gamma if self._as_sb3 else min(self.gamma, SLOWEST_DECAY)
        self.returns = decay * self.returns + (rewards - each) - last * terminated
        self.earned.note(self.returns, self.memory)
        # Otherwise the sums run on, so that a prize at the end weighs as it does in the values.
        if self._as_sb3:
            self.returns[done] = 0

    def measured(self) -> Units:
        factors, factor = (m.factors(1e-8 * self._as_sb3) for m in (self.seen, self.earned))
        real = factor * RESOLUTION * abs(self._mean_reward) < 1
        return Units(self.seen.mean, factors, *self._offsets(), float(factor * real))

    def inputs(self, numbers: Array) -> Array:
        scores = (numbers - self.units.centres) * self.units.factors
        return np.asarray(scores.clip(-self.input_limit, self.input_limit), np.float32)

    def rewards(self, rewards: Floats, terminated: Bools | bool = False) -> Array:
        (each, last, factor), limit = self.units[2:], self.reward_limit
        scores = np.minimum(np.maximum(factor * (rewards - each), -limit), limit)
        return np.asarray(scores - factor * last * terminated, np.float32)

    def state_dict(self) -> State:
        both = {"returns": self.earned, "vector": self.seen}
        state: State = {name: (m.mean, m.var, m.count) for name, m in both.items()}
        further = {"rewards": (self._mean_reward, self._ending), "units": tuple(self.units)}
        return state if self._as_sb3 else state | further

    def load_state_dict(self, state: State) -> None:
        for name, moments in (("returns", self.earned), ("vector", self.seen)):
            if name in state:
                moments.mean, moments.var, moments.count = state[name]
        self._mean_reward, self._ending = state.get("rewards", (0.0, 0.0))
        self.units = self.measured() if self._as_sb3 else Units(*state["units"])

    def _offsets(self) -> tuple[float, float]:
        if not (lost := 1 - self.gamma + self.gamma * self._ending):
            return self._mean_reward, 0.0
        mean = self._mean_reward
        return mean * ((1 - self.gamma) / lost), mean * self.gamma / lost
