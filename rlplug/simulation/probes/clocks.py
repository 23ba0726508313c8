"""The attributes of an environment that count its steps: counters, times, and logs."""

import copy
import datetime
import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from rlplug.core.attributes import Attributes, Path
from rlplug.core.capabilities import Env
from rlplug.simulation.probes.flow import clocks_reach_outcomes

MOST_IN_ARRAY = 32
KEPT_ENTRIES = 3
"""A log that is held back keeps that many more than it began with, for a step that looks back."""


class Clocks:
    """Those that have advanced evenly in each step that was noted."""

    def __init__(self, env: Env) -> None:
        self._held = Attributes(env)
        self._paces: dict[Path, Any] | None = None
        self._last: dict[Path, Any] = {}
        self._start: dict[Path, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._paces)

    def note_start(self) -> None:
        values = dict(self._numbers()) if self._paces is None else self.reading()
        self._last = {p: size for p, value in values.items() if (size := _size(value)) is not None}

    def _numbers(self) -> Iterator[tuple[Path, Any]]:
        for path, value in self._held.leaves():
            if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) <= MOST_IN_ARRAY:
                yield from (((*path, place), part) for place, part in enumerate(value))
            else:
                yield path, value

    def reach_outcomes(self, env: Env) -> bool:
        """Whether its code may let them change more than the truncation."""
        logs = [path for path in self._paces or () if isinstance(self._held.getter(path)(), list)]
        return clocks_reach_outcomes(env, (self._paces or {}).keys() - logs, logs)

    def note_step(self) -> None:
        known, self._paces = self._paces, {}
        for path, before in self._last.items():
            try:
                pace = (now := _size(self._held.getter(path)())) - before
            except (AttributeError, LookupError, TypeError):
                continue
            if pace and (
                known is None
                or (path in known and math.isclose(pace / known[path], 1, rel_tol=1e-3))
            ):
                self._paces[path], self._last[path] = pace, now
        self._last = {path: self._last[path] for path in self._paces}

    def of(self, env: Env) -> "Clocks":
        """The same ones in an instance that was just reset."""
        twin = Clocks(env)
        twin._paces = self._paces
        twin._start = twin.reading()
        return twin

    def reading(self) -> dict[Path, Any]:
        return {path: copy.copy(self._held.getter(path)()) for path in self._paces or ()}

    def set(self, reading: dict[Path, Any]) -> None:
        for path, value in reading.items():
            self._held.setter(path)(value)

    def hold_back(self) -> None:
        for path, start in self._start.items():
            if isinstance(start, list):
                del self._held.getter(path)()[: -len(start) - KEPT_ENTRIES]
            else:
                self._held.setter(path)(start)


def _size(value: Any) -> Any:
    if isinstance(value, list):
        return len(value)
    counts = isinstance(value, Real | datetime.date | datetime.timedelta)
    return value if counts and not isinstance(value, bool) else None
