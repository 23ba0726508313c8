"""Runs jobs in worker processes on this machine."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from rlplug.errors import describe, log
from rlplug.experiments.jobs import Job
from rlplug.experiments.worker import serve, shareable_modules
from rlplug.registry.neighbours import own_path
from rlplug.registry.user_files import pack
from rlplug.simulation.processes.child import Child, death

SAVING_SECONDS = 10.0
"""How long a run that is told to stop may take to save."""

Report = Callable[[Job, float | None, str | None], None]
"""Called with a job's progress from 0 to 1; or with None once it is over, and the error, if any."""


class Launcher(Protocol):
    def start(self, jobs: Sequence[Job], report: Report) -> None:
        """Begin in the background. `report` may be called from any thread."""

    def close(self) -> str | None:
        """Stop what still runs, and leave no process behind. Says what could not be saved."""


class Worker:
    """One worker process, which is replaced if it dies."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._unshared: list[str] = []
        self._lock, self._closed = threading.Lock(), False

    def run(self, job: Job, progress: Callable[[float], None]) -> str | None:
        """Gives the error, if the job failed."""
        packed, said = pack(job), dict[str, Any]()
        with self._lock:
            if self._closed:
                return "interrupted"
            if self._child is None or not self._child.process.is_alive():
                self._child = Child(serve, own_path())
                self._unshared = shareable_modules(job.brief.packages)
            child = self._child
        try:
            child.connection.send((self._unshared, packed))
            while "status" not in said:
                kind, content = child.connection.recv()
                said[kind] = content
                if kind == "progress":
                    progress(content)
                elif kind == "warning":
                    log.warning("%s", content)
        except (EOFError, OSError):
            child.process.join()
        self._unshared, status = said.get("modules", []), said.get("status", child.process.exitcode)
        return said.get("error") or (f"its process {death(status)}" if status else None)

    def tell_to_stop(self) -> None:
        with self._lock:
            self._closed = True
            if self._child:
                self._child.tell_to_stop()

    def close(self) -> None:
        self.tell_to_stop()
        if self._child:
            self._child.close(SAVING_SECONDS)


class LocalLauncher:
    def __init__(self, size: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._size, self._workers = size or cores or 1, list[Worker]()
        self._waiting: deque[Job] = deque()
        self._threads: list[threading.Thread] = []

    def start(self, jobs: Sequence[Job], report: Report) -> None:
        for thread in self._threads:
            thread.join()
        self._waiting.extend(jobs)
        self._workers += [Worker() for _ in range(min(self._size, len(jobs)) - len(self._workers))]
        self._threads = [
            threading.Thread(target=self._serve, args=(w, report), daemon=True)
            for w in self._workers
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._waiting.clear()
        for worker in self._workers:
            worker.tell_to_stop()
        for worker in self._workers:
            worker.close()

    def _serve(self, worker: Worker, report: Report) -> None:
        while True:
            try:
                job = self._waiting.popleft()
            except IndexError:
                return
            try:
                error = worker.run(job, lambda share: report(job, share, None))  # noqa: B023
            except Exception as fault:
                error = describe(fault)
            report(job, None, error)
