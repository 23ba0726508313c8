"""How far a value is from the optimum."""

import math

from rlplug.scoring.optimum.sources import Answer
from rlplug.scoring.score import Scores


def gap_of(scores: Scores, answer: Answer) -> Scores:
    """`scores` may hold another optimum than the answer's: that of truncated episodes, or none."""
    value, optimum, error = scores["value"], scores["optimum"], scores["value_se"]
    if optimum is None:
        return {}
    found: Scores = {"optimum_kind": answer.kind, "optimum_error": answer.error}
    if value is None:
        return found
    # A value that is near the optimum has about as much rounding.
    if abs(optimum - value) <= 2 * answer.rounding:
        value = optimum
    beats = answer.kind != "exact" and value - optimum > answer.error + 3 * (error or 0.0)
    found |= {"value": value, "shortfall": optimum - value, "beats_optimum": bool(beats)}
    if abs(optimum) <= answer.stated_error or not math.isfinite(
        gap := (optimum - value) / abs(optimum)
    ):
        return found
    known = scores["gap_se"]
    return found | {
        "gap": gap,
        "gap_se": error and error / abs(optimum) if known is None else known,
    }
