"""Remembers what a step of a class costs, so that a busy moment changes no later run."""

from collections.abc import Callable
from contextlib import suppress

from platformdirs import user_cache_path

from rlplug.archive import replacing
from rlplug.simulation.probes.cost import power_of_ten


def remembered_cost(identity: str, measure: Callable[[], float]) -> float:
    path = user_cache_path("rlplug") / "costs" / identity
    with suppress(OSError, ValueError, OverflowError):
        return power_of_ten(float(path.read_bytes()))
    seconds = measure()
    with suppress(OSError):  # A cache that cannot be written only costs time.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(str(seconds).encode())
    return seconds
