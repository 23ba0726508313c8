"""Holds what an environment claims, in a model or an `Optimum`, against the episodes played."""

from collections.abc import Callable
from itertools import count

import numpy as np

from rlplug.core.statistics import mean_and_error
from rlplug.scoring.rollouts import Episodes

DOUBT, PROOF = 2.5, 5.5
"""Standard errors at which more episodes are played, and at which a claim is false."""
MIN_EPISODES, MAX_EPISODES, ENOUGH_STEPS = 400, 20_000, 200_000
"""A doubt is followed up for that many steps, since a claim may owe much to a rare event."""
UNSEEN = 15
"""An event of the chance UNSEEN / n misses all of n episodes less than once in a million."""
ROUNDING = 1e-5

More = Callable[[int, int], Episodes | None]
"""From a turn and a number to further episodes; None if there is no time for them."""


class Contradicted(Exception):
    """The episodes show that the claim is false."""


def hold_against(
    claim: float, played: Episodes, more: More, reach: float = 0.0, error: float = 0.0
) -> None:
    """Raise `Contradicted` unless value plus regrets averages `claim`, and no regret is negative.

    `reach` is how far a rare episode is known to lie from the others. `error` is the claim's own.
    """
    samples, size = played.values + played.regrets, max(abs(claim), np.abs(played.values).mean())
    if played.regrets.min() < -10 * ROUNDING * size - error:
        raise Contradicted
    # What lies beyond the steps that were played counts too, unless the claim is about those.
    slack = error + size * (ROUNDING + 2 * played.unplayed[~played.open].max(initial=0))
    enough = int(np.clip(ENOUGH_STEPS / played.lengths.mean(), MIN_EPISODES, MAX_EPISODES))
    for turn in count():
        if not np.isfinite(samples).all():
            raise Contradicted
        mean, noise = mean_and_error(samples)
        excess, noise = abs(mean - claim) - slack, noise or 0.0
        if excess <= max(DOUBT * noise, UNSEEN * reach / max(len(samples), enough)):
            return
        rare = UNSEEN * max(reach, float(np.ptp(samples))) / len(samples)
        proven = excess > PROOF * noise + rare
        if len(samples) >= enough or not (
            again := more(turn, min(len(samples), enough - len(samples)))
        ):
            if proven:
                raise Contradicted
            return
        samples = np.append(samples, again.values + again.regrets)


def counts_the_truncation(claim: float, played: Episodes) -> bool:
    """Whether truncated episodes bear out `claim`, and would not if it were that of whole ones."""
    mean, error = mean_and_error(played.values + played.regrets)
    rest = abs(claim) * played.unplayed.mean()
    if error is None or played.regrets.min() < -10 * ROUNDING * abs(claim):
        return False
    return bool(abs(mean - claim) <= DOUBT * error + ROUNDING * abs(claim) and PROOF * error < rest)
