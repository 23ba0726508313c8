"""The distributions of an on-policy actor's actions, given its outputs."""

from typing import Any

import numpy as np

from rlplug import Array
from rlplug_deep.compiled.network import SLOPES, VALUES, Weights


class Gaussian:
    """The outputs are the means. The spreads are weights of their own."""

    def __init__(self, policy: Any, learns_spread: bool) -> None:
        own = Weights.of([policy.log_std], policy.optimizer if learns_spread else None)
        self.weights, self._log_spreads = [own] * learns_spread, own.numbers[VALUES, :, None]

    def mode(self, means: Array) -> Array:
        return means

    def draw(self, means: Array, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal(means.shape[::-1], np.float32).T
        return np.asarray(means + np.exp(self._log_spreads) * noise)

    def log_chances(self, means: Array, actions: Array) -> Array:
        """Up to a constant. `slopes` refers to the last call."""
        self._sharpness = np.exp(-self._log_spreads)
        self._scores = (actions - means) * self._sharpness
        return np.asarray(np.add.reduce(-0.5 * self._scores * self._scores - self._log_spreads))

    def slopes(self, by_log_chances: Array, by_entropy: float) -> Array:
        """From those by each sample's log π and entropy to those by the outputs."""
        weighted = self._scores * by_log_chances
        for learned in self.weights:
            by_spreads = np.add.reduce(weighted * self._scores - by_log_chances, axis=1)
            learned.numbers[SLOPES] += by_spreads + by_entropy * len(by_log_chances)
        return np.asarray(weighted * self._sharpness)


class Categorical:
    """The outputs are the logits of each of the action's components, one after the other."""

    def __init__(self, counts: Array) -> None:
        ends = np.cumsum(counts).tolist()
        self.weights: list[Weights] = []
        self._parts = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
        self._firsts = (ends - counts)[:, None]

    def mode(self, logits: Array) -> Array:
        return np.array([logits[part].argmax(axis=0) for part in self._parts])

    def draw(self, logits: Array, rng: np.random.Generator) -> Array:
        chosen = []
        for part in self._parts:
            upto = np.exp(logits[part] - logits[part].max(axis=0)).cumsum(axis=0)
            chosen.append(np.add.reduce(upto[:-1] <= rng.random(upto.shape[1]) * upto[-1]))
        return np.array(chosen)

    def log_chances(self, logits: Array, actions: Array) -> Array:
        self._logs = np.empty_like(logits)
        for part in self._parts:
            below = logits[part] - logits[part].max(axis=0)
            self._logs[part] = below - np.log(np.add.reduce(np.exp(below)))
        self._taken = actions + self._firsts, np.arange(logits.shape[1])
        return np.asarray(np.add.reduce(self._logs[self._taken]))

    def slopes(self, by_log_chances: Array, by_entropy: float) -> Array:
        chances = np.exp(self._logs)
        found = -chances * by_log_chances
        found[self._taken] += by_log_chances
        for part in self._parts if by_entropy else ():
            logs = self._logs[part]
            found[part] -= by_entropy * chances[part] * (logs - np.add.reduce(chances[part] * logs))
        return np.asarray(found)
