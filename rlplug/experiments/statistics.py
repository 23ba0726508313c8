"""Summaries of scores over seeds, after Agarwal et al., NeurIPS 2021."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import scipy  # Its parts load on first use, so workers do not start with scipy.stats.

CONFIDENCE = 0.95
ENOUGH_SEEDS = 5
"""With fewer, there is no interval and no winner: one lucky seed would decide."""


def interquartile_mean(scores: Sequence[float]) -> float | None:
    """None if there is no score, or an infinite one lies between the quartiles."""
    kept = sorted(scores)[len(scores) // 4 : len(scores) - len(scores) // 4]
    return fmean(kept) if kept and all(map(math.isfinite, kept)) else None


def interval(scores: Sequence[float]) -> tuple[float | None, float | None]:
    """A 95% interval of the interquartile mean. An end that the scores do not bound is None.

    It is the wider of two. Tukey and McLaughlin's t interval reaches beyond the scores, as few
    seeds need. The other shifts their ranks by as much as chance may, which holds where seeds
    either succeed or fail. A bootstrap covers neither case.
    """
    count, middle = len(scores), interquartile_mean(scores)
    if count < ENOUGH_SEEDS or middle is None:
        return None, None
    ranked, trimmed, tail = np.sort(scores), count // 4, (1 + CONFIDENCE) / 2
    kept = count - 2 * trimmed
    drawn_in = np.clip(ranked, ranked[trimmed], ranked[-1 - trimmed])
    error = np.hypot.reduce(drawn_in - drawn_in.mean()) / math.sqrt(kept * (kept - 1))
    reach = float(error * scipy.stats.t.ppf(tail, kept - 1))
    shift = scipy.stats.norm.ppf(tail) / (2 * math.sqrt(count))
    levels = 0.25 + (np.arange(4 * count) + 0.5) / (8 * count)
    low, high = (
        sum(ranked[np.clip(count * (levels + side), 0, count - 1).astype(int)].tolist())
        / len(levels)
        for side in (-shift, shift)
    )
    low, high = (
        (min(low, middle - reach), max(high, middle + reach))
        if ranked[0] < ranked[-1]
        else (middle, middle)
    )
    return low if math.isfinite(low) else None, high if math.isfinite(high) else None


def chance_of_beating(merits: Sequence[float], others: Sequence[float]) -> tuple[float, float]:
    """The chance that a run of one beats a run of the other (a tie is half), and its p-value."""
    # Solves of equally good policies differ in their last digits.
    ours, theirs = ([float(f"{merit:.11g}") for merit in side] for side in (merits, others))
    if len({*ours, *theirs}) == 1:
        return 0.5, 1.0
    test = scipy.stats.mannwhitneyu(ours, theirs)
    return float(test.statistic) / (len(ours) * len(theirs)), float(test.pvalue)
