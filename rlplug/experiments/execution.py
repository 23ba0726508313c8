"""Takes jobs to their results, skipping those that have one."""

import queue
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from rlplug.core.values import parse_count
from rlplug.errors import InputError, Interrupted, RunError, describe
from rlplug.experiments.jobs import Job, Series
from rlplug.experiments.local import Launcher, LocalLauncher
from rlplug.runs.folder import RunFolder
from rlplug.runs.result import Result
from rlplug.runs.signals import stop_requests

MARK = ".rlplug-experiment"
"""Tells a folder of ours, whose reports may be replaced, from one with the user's own files."""

Progress = Callable[[float, str], None]
"""Called with the share that is done, and a few words."""
Outcome = Result | str
"""A run's result, or why it failed."""


class Executor:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self.signal: int | None = None

    def run(
        self, jobs: Mapping[Job, Series], progress: Progress | None = None
    ) -> dict[Job, Outcome]:
        outcomes: dict[Job, Outcome] = {}
        for job, series in jobs.items():
            self._stop_if_asked()
            try:
                if finished := series.prepare(job):
                    outcomes[job] = finished
            except InputError as error:
                outcomes[job] = describe(error)
            except OSError as error:
                raise RunError(f"cannot write to {job.folder}: {error.strerror}.") from None
        events: queue.SimpleQueue[tuple[Job, float | None, str | None]] = queue.SimpleQueue()
        self._launcher.start(
            [job for job in jobs if job not in outcomes], lambda *event: events.put(event)
        )
        running: dict[Job, float] = {}
        failed, shown = sum(isinstance(outcome, str) for outcome in outcomes.values()), 0.0
        while len(outcomes) < len(jobs):
            self._stop_if_asked()
            if progress and perf_counter() - shown > 0.1:
                words = f"{len(outcomes)} of {len(jobs)} runs" + f", {failed} failed" * bool(failed)
                progress((len(outcomes) + sum(running.values())) / len(jobs), words)
                shown = perf_counter()
            try:
                job, share, fault = events.get(timeout=0.1)
            except queue.Empty:
                continue
            if share is None:
                running.pop(job, None)
                outcomes[job] = _outcome(job, fault)
                failed += isinstance(outcomes[job], str)
            else:
                running[job] = share
        return {job: outcomes[job] for job in jobs}

    def _stop_if_asked(self) -> None:
        if self.signal is not None:
            raise Interrupted(
                "interrupted and saved. The same command goes on from here.", self.signal
            )


@contextmanager
def executor(out: Path, jobs: int | str | None, scheduler: Any) -> Iterator[Executor]:
    """Locks the folder `out`. On leaving, also by a signal, no worker is left."""
    size = None if jobs is None else parse_count(jobs, "jobs", 1)
    folder = RunFolder(out)
    if folder.spec_file.exists():
        raise InputError(f"{out} holds a single run. Choose another --out.")
    if not (out / MARK).exists():
        folder.check_free()
    launcher: Launcher = LocalLauncher(size)
    if scheduler is not None:
        from rlplug.experiments.cluster import DaskLauncher

        launcher = DaskLauncher(scheduler)
    made = Executor(launcher)
    with (
        stop_requests(lambda number, _: setattr(made, "signal", made.signal or number)),
        ExitStack() as lock,
    ):
        try:
            lock.enter_context(folder.locked())
            (out / MARK).touch()
            yield made
        finally:
            launcher.close()


def _outcome(job: Job, fault: str | None) -> Outcome:
    try:
        result = RunFolder(job.folder).read_result()
    except InputError as error:
        return describe(error)
    return Result(result) if result else fault or "its process ended without a result"
