"""Keeps the scoring of a slow simulator in proportion to the run."""

import math
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from rlplug.scoring.rollouts import steps_that_matter
from rlplug.simulation.task import Task

MIN_SECONDS, SHARE = 10.0, 0.25
"""Scoring may take that long, or that share of the whole run if that is more."""
CURVE_SHARE = 0.4
"""Of that time, the part for the points of the curve."""
MOST_COPIES = 8


class OutOfTime(Exception):
    """Not even one episode fits into the time for a point of the curve."""


@dataclass(frozen=True)
class Pace:
    """Episodes are played `copies` at a time, for at most `steps` each, until the `deadline`."""

    wanted: int
    copies: int
    steps: int
    deadline: float = math.inf

    def record(self) -> dict[str, int]:
        return {"wanted": self.wanted, "copies": self.copies, "steps": self.steps}


def seconds_for_scoring(training_seconds: float) -> float:
    return max(MIN_SECONDS, training_seconds * SHARE / (1 - SHARE))


def pace_within(task: Task, episodes: int, seconds: float, quick: bool) -> Pace | None:
    """None if the usual evaluation fits into that time."""
    habits, whole = task.habits, steps_that_matter(task)
    cores = min(task.placement.workers, task.most_copies)

    def cost(steps: int) -> float:
        return min(steps, habits.truncates_at or steps) * habits.step_seconds + habits.reset_seconds

    building = min(episodes, task.most_copies) * habits.build_seconds
    if not habits.slow or (episodes * cost(whole) + building) / cores <= 0.8 * seconds:
        return None
    # An error needs some episodes, and that matters more than what lies past the time limit.
    steps = whole if 4 * cost(whole) <= seconds * cores else task.horizon
    if cost(steps) > 0.9 * seconds and (quick or task.objective.capped):
        steps = max(int(0.9 * seconds / max(habits.step_seconds, 1e-9)), 1)
    waves = 4 * (cost(steps) + habits.build_seconds)
    each_core = int(np.clip(seconds // waves, 1, max(MOST_COPIES // cores, 1)))
    copies = min(cores * each_core, task.most_copies, episodes)
    return Pace(episodes, copies, min(steps, whole), perf_counter() + 0.95 * seconds)
