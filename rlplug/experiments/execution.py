"""Takes jobs to their results, skipping those that have one."""

import hashlib
import json
import queue
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import parse_count
from rlplug.errors import InputError, Interrupted, RunError, describe, log
from rlplug.experiments.jobs import Job, Series
from rlplug.experiments.local import Launcher, LocalLauncher
from rlplug.runs.storage.folder import RunFolder, new_folder
from rlplug.runs.training.signals import stop_requests

MARK = ".rlplug-experiment"
"""Tells a folder of ours from one with the user's own files, and which runs its results sum up."""
_RESULTS = ("report.html", "results.json", "summary.csv", "runs.csv", "best.toml", "trials.csv")

Progress = Callable[[float, str], None]
"""Called with the share that is done, and a few words."""
Outcome = Result | str
"""A run's result, or why it failed."""


class Executor:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self.signal: int | None = None
        self.folders: list[RunFolder] = []
        """Those of all runs so far."""

    def run(
        self, jobs: Mapping[Job, Series], progress: Progress | None = None
    ) -> dict[Job, Outcome]:
        outcomes: dict[Job, Outcome] = {}
        self.folders += [RunFolder(job.folder) for job in jobs]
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
            raise Interrupted("interrupted.", self.signal)

    def progress_kept(self) -> str:
        finished = sum(folder.result_file.exists() for folder in self.folders)
        saved = sum(folder.state_file.exists() for folder in self.folders) - finished
        return (
            f"Of {len(self.folders)} runs, {finished} are finished, {saved} are saved part of the"
            f" way, and {len(self.folders) - finished - saved} have nothing saved."
        )


@contextmanager
def executor(out: Path, jobs: int | str | None, scheduler: Any) -> Iterator[Executor]:
    """Locks the folder `out`. On leaving, also by a signal, no worker is left."""
    size = None if jobs is None else parse_count(jobs, "jobs", 1)
    if size and scheduler is not None:
        raise InputError("--jobs is for this machine. A cluster runs as many as it has workers.")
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
        except Interrupted as stop:
            loss = launcher.close()
            facts = [str(stop), loss, made.progress_kept(), "The same command goes on from here."]
            raise Interrupted(" ".join(filter(None, facts)), stop.signal) from None
        except BaseException:
            launcher.close()
            raise
        launcher.close()


def make_room(out: Path, runs: Iterable[RunFolder]) -> None:
    """Before the results of these runs are written, move those of any others into `earlier/`."""
    names = sorted(run.path.relative_to(out.absolute()).as_posix() for run in runs)
    key = hashlib.sha256(json.dumps(names).encode()).hexdigest()
    if (out / MARK).read_text() != key and (found := [n for n in _RESULTS if (out / n).exists()]):
        shelf = new_folder(out / "earlier", "results")
        for name in found:
            (out / name).rename(shelf / name)
        log.warning("%s held the results of another experiment. They are now in %s.", out, shelf)
    (out / MARK).write_text(key)


def _outcome(job: Job, fault: str | None) -> Outcome:
    try:
        result = RunFolder(job.folder).read_result()
    except InputError as error:
        return describe(error)
    return Result(result) if result else fault or "its process ended without a result"
