"""How far a value is from the optimum."""

import math
from dataclasses import replace

from rlplug.scoring.optimum.sources import Answer
from rlplug.scoring.score import Score


def with_gap(score: Score, answer: Answer) -> Score:
    """`score` may hold another optimum than the answer's: that of truncated episodes, or none."""
    if (optimum := score.optimum) is None:
        return score
    score = replace(score, optimum_kind=answer.kind, optimum_error=answer.error)
    if (value := score.value) is None or score.illegal:
        return score
    # A value that is near the optimum has about as much rounding.
    if abs(optimum - value) <= 2 * answer.rounding:
        value = optimum
    score = replace(score, value=value, shortfall=optimum - value, beats_optimum=False)
    if abs(optimum) <= answer.stated_error or not math.isfinite(
        gap := (optimum - value) / abs(optimum)
    ):
        return score
    error = score.value_se if score.shortfall_se is None else score.shortfall_se
    return replace(score, gap=gap, gap_se=error and error / abs(optimum))
