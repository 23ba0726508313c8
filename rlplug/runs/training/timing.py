"""How long a run will take, and how much of that time its scoring may have."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from rlplug.core.budget import Budget
from rlplug.errors import log
from rlplug.runs.run import Run
from rlplug.scoring.pace import CURVE_SHARE, OutOfTime, seconds_for_scoring
from rlplug.scoring.score import Scores, unscored

LONG_SECONDS, FIRST_SECONDS = 120.0, 2.0
"""A run that will take longer than the first says so, once it has been timed for the second."""
MIN_POINT_STEPS = 10


class Timing:
    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self._budget, self._first_step = run, budget, budget.spent
        self._scoring, self._too_short, self._warned = 0.0, 0.0, False
        self._started: tuple[float, int] | None = None

    @contextmanager
    def scoring(self) -> Iterator[None]:
        started = perf_counter()
        try:
            yield
        finally:
            self._scoring += perf_counter() - started

    def curve_point(self) -> Scores:
        """Without scores, if the curve has had its share of the time so far."""
        run, spec, seconds = self._run, self._run.spec, None
        if "curve" in spec.paced and run.task.habits.slow and not run.scorer.model:
            whole = seconds_for_scoring(run.seconds / self._budget.progress)
            seconds = CURVE_SHARE * whole * self._budget.progress - self._scoring
            if seconds < max(MIN_POINT_STEPS * run.task.habits.step_seconds, 2 * self._too_short):
                return unscored()
        try:
            with self.scoring():
                return run.scorer.score(spec.episodes, spec.seed, quick=True, within=seconds)
        except OutOfTime:
            self._too_short = seconds or 0.0
            return unscored()

    def final_scores(self) -> Scores:
        run, spec, seconds, most = self._run, self._run.spec, None, 0
        if "result" in spec.paced:
            most = run.scorer.most_episodes(spec.episodes)
            whole = seconds_for_scoring(run.seconds)
            seconds = max(whole - self._scoring, (1 - CURVE_SHARE) * whole)
        return run.scorer.score(spec.episodes, spec.seed, within=seconds, most=most)

    def warn_if_long(self, steps: int) -> None:
        """The clock starts with the first steps, so that starting up does not count."""
        if self._warned or steps <= self._first_step:
            return
        self._started = self._started or (self._budget.seconds, steps)
        seconds, taken = self._budget.seconds - self._started[0], steps - self._started[1]
        if seconds < FIRST_SECONDS or not taken:
            return
        if (left := (self._budget.total - steps) * seconds / taken) > LONG_SECONDS:
            self._warned, task = True, self._run.task
            fewer = f"--steps below {self._budget.total:,}"
            parallel = task.habits.slow and not task.habits.apart and task.training.batched
            log.warning(
                "at %s steps a second, this run will take about %s. To shorten it, use %s.",
                f"{taken / seconds:,.3g}" if taken < 1000 * seconds else f"{taken / seconds:,.0f}",
                _in_words(left),
                f"--workers above {task.placement.workers}, or {fewer}" if parallel else fewer,
            )


def _in_words(seconds: float) -> str:
    for unit, size in [("days", 86_400), ("hours", 3600)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds / 60:.0f} minutes"
