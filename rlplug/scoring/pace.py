"""How many episodes a score plays. Steps are counted, so that no clock has a say."""

from dataclasses import dataclass, replace

from rlplug.core.capabilities import Dynamics
from rlplug.simulation.task import Task

MIN_SECONDS, SHARE = 10.0, 1 / 3
"""Scoring a slow simulator gets the steps of that time, or that share of training's if more."""
CURVE_SHARE = 0.4
"""Of those steps, the part for the points of the curve."""
MOST_COPIES = 8
POINT_STEPS, POINTS_SHARE = 1000, 0.1
"""Short episodes are added to a point up to that many steps, or to its part of that share."""
PAIRED_STEPS, PAIRED_SECONDS = 1_000_000, 60.0
ROUGH = 9.9e-4
"""The discount weight at which a point of the curve may leave its episodes."""


@dataclass(frozen=True)
class Pace:
    """`least` episodes, and more up to `most` while they fit the `budget` of steps."""

    least: int
    most: int
    copies: int
    steps: int
    """Of one episode."""
    budget: float = 0.0
    paired_steps: float = 0.0
    """Those that may be added, if a gap needs them."""
    tight: bool = False
    """Whether the simulator is too slow for any further episodes."""

    def record(self) -> dict[str, int] | None:
        told = {"wanted": self.most, "copies": self.copies, "steps": self.steps}
        return told if self.tight else None


def exactly(task: Task, episodes: int) -> Pace:
    return Pace(episodes, episodes, task.most_copies, task.objective.steps)


def for_result(task: Task, episodes: int, trained: int, rivals: int = 1) -> Pace:
    """After that many steps of training. Each of the `rivals` plays the episodes."""
    if task.habits.slow:
        return _within(task, episodes, (1 - CURVE_SHARE) * _allowance(task, trained) / rivals)
    seconds = task.habits.step_seconds
    further = min(PAIRED_STEPS, PAIRED_SECONDS / seconds) if seconds else float("inf")
    return replace(exactly(task, episodes), paired_steps=further)


def for_point(
    task: Task, episodes: int, trained: int, points: int, sized: bool, rough: bool
) -> Pace:
    """One of that many. If the user has `sized` the curve, a slow simulator plays them in full."""
    share, least = (10, 30) if task.get(Dynamics) else (20, 5)
    few = max(episodes // share, min(episodes, least))
    if not task.habits.slow:
        budget = max(POINT_STEPS, POINTS_SHARE * trained / points)
        pace = replace(exactly(task, episodes), least=few, budget=budget)
    elif sized:
        pace = exactly(task, few)
    else:
        pace = _within(task, few, CURVE_SHARE * _allowance(task, trained) / points)
    return (
        replace(pace, steps=min(pace.steps, task.objective.steps_until(ROUGH))) if rough else pace
    )


def most_points(task: Task, trained: int) -> int:
    """How many the curve of a slow simulator can afford, at an episode each."""
    length = task.survey(trained).length or task.objective.steps
    return int(CURVE_SHARE * _allowance(task, trained) / length)


def _allowance(task: Task, trained: int) -> float:
    return max(MIN_SECONDS / task.habits.step_seconds, SHARE * trained)


def _within(task: Task, episodes: int, budget: float) -> Pace:
    """An episode is cut only if even one would take far more, and never before a stated limit."""
    objective = task.objective
    stated = 0 if objective.capped else objective.time_limit
    steps = min(objective.steps, max(int(budget / CURVE_SHARE * 2), stated, 1))
    least = min(episodes, 2 if steps <= 2 * budget else 1)  # An error needs two.
    return Pace(least, episodes, min(MOST_COPIES, task.most_copies), steps, budget, tight=True)
