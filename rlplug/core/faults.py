"""Puts pydantic's errors into words."""

from collections.abc import Iterable

from pydantic import ValidationError

from rlplug.errors import near_miss


def faults_of(error: ValidationError, known: Iterable[str] = ()) -> dict[str, str]:
    """For each key that is at fault, the rest of a sentence about it. Unknown keys come first."""
    faults: dict[str, str] = {}
    for fault in sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden"):
        key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])[1:]
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if fault["type"] == "extra_forbidden":
            word = str(fault["loc"][-1])
            reason = "is not a known key." + near_miss(word, set(known) - {word})
        elif fault["type"] == "missing" or (fault["type"] == "too_short" and not fault["input"]):
            reason = "is missing."
        elif fault["type"] in ("model_type", "dict_type"):
            reason = "must be a table."
        else:
            reason = f"is not valid: {cause.rstrip('.')}."
        faults.setdefault(key, reason)
    return faults
