"""The progress display: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from rlplug.cli.stuck import exit_when_stuck
from rlplug.cli.wording import number, percent, printable
from rlplug.hookspecs import hookimpl
from rlplug.registry.discovery import ambient_plugins
from rlplug.scoring.score import is_scored

LOG_SECONDS = 10.0


class Bar:
    """One line of progress on stderr."""

    def __init__(self, title: str, total: int, done: int = 0) -> None:
        self._title, self._total, self._logged = printable(title), total, perf_counter()
        self._live: Any = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._live = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                progress.TextColumn("{task.fields[status]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
            )
            self._task = self._live.add_task(
                self._title, total=total or None, completed=done, status=""
            )
            self._live.start()

    def update(self, done: float, status: str) -> None:
        if self._live:
            self._live.update(self._task, completed=done, status=printable(status), refresh=True)
        elif perf_counter() - self._logged > LOG_SECONDS and self._total:
            self._logged = perf_counter()
            print(
                f"{self._title}: {min(done / self._total, 1):.0%}  {printable(status)}",
                file=sys.stderr,
            )

    def close(self) -> None:
        if self._live:
            self._live.stop()


class RunProgress:
    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._score = ""
        self.folder: Any = None

    @hookimpl
    def rlplug_record(self, run: Any, record: Mapping[str, Any]) -> None:
        if record["event"] == "start":
            self.folder = run.folder
            self._bar = Bar(f"{run.spec.agent} on {run.spec.env}", record["total"], record["steps"])
        elif record["event"] == "evaluation" and is_scored(record):
            self._score = _headline(record)
        if self._bar and record["event"] == "end":
            self._bar.close()
        elif self._bar:
            self._bar.update(record["steps"], f"{record['steps']:,} steps  {self._score}")


@contextmanager
def run_progress() -> Iterator[None]:
    ambient_plugins.append(display := RunProgress())
    try:
        with exit_when_stuck(lambda: display.folder):
            yield
    finally:
        ambient_plugins.remove(display)


@contextmanager
def search_progress(name: str, budget: float) -> Iterator[Callable[[float], None]]:
    with shared_progress(f"looking for the optimum of {name}") as update:
        yield lambda seconds: update(
            min(seconds / budget, 1), f"{seconds:.0f} s of about {budget:g}"
        )


@contextmanager
def shared_progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """One bar for many runs. It appears with their first report, so that a refusal shows none."""
    bars: list[Bar] = []

    def update(share: float, status: str) -> None:
        if not bars:
            bars.append(Bar(title, 1))
        bars[0].update(share, status)

    try:
        yield update
    finally:
        for bar in bars:
            bar.close()


def _headline(scores: Mapping[str, Any]) -> str:
    from rlplug.scoring.score import PREDICTION_ERRORS

    for key in PREDICTION_ERRORS:
        if scores[key] is not None:
            return f"error {scores[key]:.3g}"
    if scores["gap"] is not None:
        return f"gap {percent(scores['gap'])}"
    if scores["value"] is None:
        return "runs away" if scores["ran_away"] else "may never end"
    name = "value" if scores["shortfall"] is None else "shortfall"
    return f"{name} {number(scores[name])}"
