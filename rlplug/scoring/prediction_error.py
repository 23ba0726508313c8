"""How far a predictor's estimates are from sampled returns, where no exact values are known."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rlplug.core.spaces import take
from rlplug.mdp.arrays import Floats, Ints


class PredictionError:
    """Sums (estimate − discounted return)² over visits, without storing the episodes.

    For each episode, it keeps Σew and Σw² over the visits so far, where e is a visit's estimate
    less the rewards since, and w the discount since.
    """

    def __init__(self, estimate: Callable[[Any], Floats], gamma: float) -> None:
        self._estimate, self._gamma = estimate, gamma
        self._squares, self._visits = 0.0, 0
        self._starts: list[Floats] = []

    def begin(self, episodes: int) -> None:
        self._errors, self._weights = np.zeros((2, episodes))

    def visit(self, rows: Ints, observations: Any, first: bool) -> None:
        estimates = self._estimate(take(observations, rows)).astype(float)
        self._squares += float(estimates @ estimates)
        self._visits += len(rows)
        self._errors[rows] += estimates
        self._weights[rows] += 1
        if first:
            self._starts.append(estimates)

    def pay(self, rows: Ints, rewards: Floats) -> None:
        errors, weights = self._errors[rows], self._weights[rows]
        self._squares += float(rewards @ (rewards * weights - 2 * errors))
        self._errors[rows] = self._gamma * (errors - rewards * weights)
        self._weights[rows] = self._gamma**2 * weights

    def complete(self, rows: Ints, observations: Any) -> None:
        """The rest of an episode that had to be left is taken from the predictor itself."""
        if len(rows):
            self.pay(rows, self._estimate(take(observations, rows)).astype(float))

    @property
    def estimate(self) -> float:
        """The mean at the starts."""
        return float(np.concatenate(self._starts).mean())

    @property
    def error(self) -> float:
        return math.sqrt(max(self._squares, 0) / self._visits)
