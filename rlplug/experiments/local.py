"""Runs jobs in worker processes on this machine."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from rlplug.errors import describe, log
from rlplug.experiments.jobs import Job, pack
from rlplug.experiments.worker import shareable_modules
from rlplug.registry.neighbours import own_path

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
        self._process: subprocess.Popen[bytes] | None = None
        self._unshared: list[str] = []
        self._lock, self._closed = threading.Lock(), False

    def run(self, job: Job, progress: Callable[[float], None]) -> str | None:
        """Gives the error, if the job failed."""
        error, packed = None, pack(job)
        with self._lock:
            if self._closed:
                return "interrupted"
            process = self._started()
            assert process.stdin is not None
            assert process.stdout is not None
            with suppress(BrokenPipeError):
                pickle.dump((own_path(), self._unshared, packed), process.stdin)
                process.stdin.flush()
        self._unshared = []
        for line in process.stdout:
            try:
                message = json.loads(line)
            except ValueError:
                continue
            error = message.get("error", error)
            self._unshared = message.get("modules", self._unshared)
            if "progress" in message:
                progress(message["progress"])
            if "warning" in message:
                log.warning("%s", message["warning"])
            if "status" in message:
                if message.get("last"):
                    process.wait()
                return error or (_death(message["status"]) if message["status"] else None)
        return error or _death(process.wait())

    def tell_to_stop(self) -> None:
        with self._lock:
            self._closed = True
            if self._process and self._process.stdin:
                with suppress(BrokenPipeError):
                    self._process.stdin.close()

    def close(self) -> None:
        self.tell_to_stop()
        if process := self._process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAVING_SECONDS)
            # The whole group, for processes that an environment started.
            if hasattr(os, "killpg"):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()

    def _started(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            one_thread = dict.fromkeys(
                ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
            )
            # Its own session, so that Ctrl-C reaches it only by way of the launcher.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rlplug.experiments.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=one_thread | dict(os.environ),
                start_new_session=True,
            )
            self._unshared = shareable_modules()
        return self._process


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


def _death(status: int) -> str:
    if status < 0:
        return f"its process was killed by {signal.Signals(-status).name}"
    return f"its process exited with status {status}"
