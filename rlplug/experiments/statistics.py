"""Summaries of scores over seeds, after Agarwal et al., NeurIPS 2021."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # Its parts load on first use, so workers do not start with scipy.stats.

CONFIDENCE = 0.95
RESAMPLES = 4000
ENOUGH_SEEDS = 5
"""With fewer, no winner is named: one lucky seed would decide."""


def interquartile_mean(scores: Sequence[float]) -> float:
    return float(scipy.stats.trim_mean(scores, 0.25))


def interval(scores: Sequence[float]) -> tuple[float, float]:
    """A 95% bootstrap interval of the interquartile mean of at least two scores.

    With few seeds the plain percentile interval is too narrow, so it is widened as Student's t
    widens a normal one: Hesterberg's expanded interval.
    """
    count = len(scores)
    if min(scores) == max(scores):
        return scores[0], scores[0]
    reach = math.sqrt(count / (count - 1)) * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, count - 1)
    bootstrap: Any = scipy.stats.bootstrap
    found = bootstrap(
        (np.sort(scores),),
        lambda sample, axis: scipy.stats.trim_mean(sample, 0.25, axis=axis),
        n_resamples=RESAMPLES,
        batch=max(1, 2_000_000 // count),
        confidence_level=min(1 - 2 * float(scipy.stats.norm.sf(reach)), 1 - 1e-9),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(found.low), float(found.high)


def chance_of_beating(merits: Sequence[float], others: Sequence[float]) -> tuple[float, float]:
    """The chance that a run of one beats a run of the other (a tie is half), and its p-value."""
    # Solves of equally good policies differ in their last digits.
    ours, theirs = ([float(f"{merit:.9g}") for merit in side] for side in (merits, others))
    if len({*ours, *theirs}) == 1:
        return 0.5, 1.0
    test = scipy.stats.mannwhitneyu(ours, theirs)
    return float(test.statistic) / (len(ours) * len(theirs)), float(test.pvalue)
