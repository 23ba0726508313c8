"""Holds a claimed value against the episodes that were played."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from rlplug.core.statistics import mean_and_error
from rlplug.mdp.arrays import Floats
from rlplug.scoring.rollouts import Episodes

DOUBT, SIGN, PROOF = 2.5, 4.0, 5.5
"""Standard errors at which more are played, a finding is dropped, and a user's claim is false."""
MIN_EPISODES, MAX_EPISODES, ENOUGH_STEPS = 400, 20_000, 200_000
"""A doubt is followed up for that many steps, since a claim may owe much to a rare event."""
UNSEEN = 15
"""An event of the chance UNSEEN / n misses all of n episodes less than once in a million."""
SCATTER = 3.0
"""Episodes that scatter more than this many times what a claim says do not excuse it."""
ROUNDING = 1e-5

More = Callable[[int, int], Episodes | None]
"""From a turn and a number to further episodes; None if they cannot be afforded."""


class Contradicted(Exception):
    """The episodes show that the optimum is false. The message is a clause that says how."""

    def __init__(self, how: str = "its episodes contradict it", beaten: bool = False) -> None:
        super().__init__(how)
        self.beaten = beaten


@dataclass(frozen=True)
class Claim:
    """That value plus regrets averages `value`, and that no regret is negative."""

    value: float
    error: float = 0.0
    reach: float = 0.0
    """How far a rare episode is known to lie from the others."""
    spread: float | None = None
    """The standard deviation of one episode, rare events included, if the claim states that."""
    found: bool = False
    """What a search has found gets no benefit of the doubt."""
    ceiling: bool = False
    """Whether it only says that the average is no higher."""

    def holds(self, played: Episodes, more: More) -> bool:
        samples = played.values + played.regrets
        size = max(abs(self.value), float(np.abs(played.values).mean()))
        if played.regrets.min() < -10 * ROUNDING * size - self.error:
            return False
        # What lies beyond the steps that were played counts too, unless the claim is about those.
        unplayed = played.unplayed[~played.open].max(initial=0)
        slack = self.error + size * (ROUNDING + 2 * unplayed) + played.rest.mean()
        enough = int(np.clip(ENOUGH_STEPS / played.played.mean(), MIN_EPISODES, MAX_EPISODES))
        for turn in count():
            if not np.isfinite(samples).all():
                break
            mean, noise = self._mean_and_noise(samples)
            excess = (mean - self.value if self.ceiling else abs(mean - self.value)) - slack
            if excess <= max(DOUBT * noise, UNSEEN * self.reach / max(len(samples), enough)):
                return True
            wanted = min(len(samples), enough - len(samples))
            if wanted <= 0 or self.spread == 0 or not (again := more(turn, wanted)):
                return bool(excess <= self._margin(samples, noise))
            samples = np.append(samples, again.values + again.regrets)
        return False

    def _mean_and_noise(self, samples: Floats) -> tuple[float, float]:
        mean, noise = mean_and_error(samples)
        if self.spread is None:
            return mean, noise or 0.0
        known = self.spread / math.sqrt(len(samples))
        return mean, float(np.clip(noise or 0.0, known, SCATTER * known))

    def _margin(self, samples: Floats, noise: float) -> float:
        if self.spread is None and len(samples) < 2:
            return math.inf
        if self.found:
            return SIGN * noise if self.spread is not None else beyond_chance(noise, len(samples))
        return PROOF * noise + UNSEEN * max(self.reach, float(np.ptp(samples))) / len(samples)


def beyond_chance(noise: float, count: int) -> float:
    """SIGN standard errors, widened as Student's t is where they come from few samples."""
    return SIGN * noise * (1 + (SIGN**2 / max(count - 1, 1)) ** 2) if count > 1 else math.inf


def counts_the_truncation(claim: float, played: Episodes) -> bool:
    """Whether truncated episodes bear out `claim`, and would not if it were that of whole ones."""
    mean, error = mean_and_error(played.values + played.regrets)
    rest = abs(claim) * played.unplayed.mean()
    if error is None or played.regrets.min() < -10 * ROUNDING * abs(claim):
        return False
    return bool(abs(mean - claim) <= DOUBT * error + ROUNDING * abs(claim) and PROOF * error < rest)
