"""Says early on if a run will take long."""

from rlplug.core.budget import Budget
from rlplug.errors import log
from rlplug.runs.run import Run

LONG_SECONDS, FIRST_SECONDS = 120.0, 2.0
"""A run that will take longer than the first says so, once it has been timed for the second."""


class Forecast:
    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self._budget, self._first_step = run, budget, budget.spent
        self._warned = False
        self._started: tuple[float, int] | None = None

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
