"""The numbers in `info`, as means per episode."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rlplug.mdp.arrays import Floats

Totals = dict[str, list[float]]
"""For each name, a sum and how many terms it has."""

MAX_NAMES = 64
NUMBERS = (int, float, np.floating, np.integer, np.bool_)


class Tally:
    def __init__(self) -> None:
        self.steps: Totals = {}
        """Over the steps of the episode under way."""
        self.episodes: Totals = {}

    def add(self, info: Mapping[str, Any], prefix: str = "") -> None:
        steps = self.steps
        for name, value in info.items():
            if isinstance(value, np.ndarray):
                if value.size != 1:
                    continue
                value = value.item()
            if isinstance(value, NUMBERS) and math.isfinite(value):
                if total := steps.get(name := f"{prefix}{name}"):
                    total[0] += float(value)
                    total[1] += 1
                elif len(steps) < MAX_NAMES:
                    steps[name] = [float(value), 1]
            elif type(value) is dict and len(value) <= MAX_NAMES and not prefix:
                self.add(value, f"{name}/")

    def end_episode(self) -> None:
        for name, (total, count) in self.steps.items():
            if math.isfinite(total) and (name in self.episodes or len(self.episodes) < MAX_NAMES):
                before = self.episodes.get(name, [0.0, 0])
                self.episodes[name] = [before[0] + total / count, before[1] + 1]
        self.steps = {}

    def collect(self) -> Totals:
        collected, self.episodes = self.episodes, {}
        return collected


def means(tallies: Iterable[Totals]) -> dict[str, float]:
    sums: dict[str, Floats] = {}
    for totals in tallies:
        for name, total in totals.items():
            sums[name] = sums.get(name, 0.0) + np.array(total)
    return {name: float(total / count) for name, (total, count) in sorted(sums.items())}
