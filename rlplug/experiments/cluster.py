"""Runs jobs on a Dask cluster. Run folders travel both ways, so no filesystem is shared."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from time import perf_counter, sleep
from typing import Any

from rlplug.archive import replacing
from rlplug.errors import InputError, describe, log
from rlplug.experiments.jobs import Job
from rlplug.experiments.local import SAVING_SECONDS, Report, Worker
from rlplug.registry.user_files import pack, unpack

Files = dict[str, bytes]
_SENT = ("run.json", "probe.json", "state.npz", "metrics.jsonl", "inputs/*/*", "tensorboard/*")
_RETURNED = (
    "probe.json",
    "metrics.jsonl",
    "state.npz",
    "error.txt",
    "tensorboard/*",
    "result.json",
)
"""The result comes last, so that a folder never looks finished before it is whole."""


class DaskLauncher:
    """`scheduler` is an address, or a `distributed.Client`, which is then left open."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client, Event
        except ImportError:
            raise InputError(
                "--scheduler needs Dask: install rlplug with its `cluster` extra."
            ) from None
        self._client, self._owned = scheduler, isinstance(scheduler, str)
        self._futures: dict[Job, Any] = {}
        if self._owned:
            try:
                self._client = Client(scheduler, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach the scheduler {scheduler}: {error}.") from None
        self._stop = Event(client=self._client)
        if not self._client.nthreads():
            log.warning("the scheduler has no workers yet. The runs wait until one joins.")

    def start(self, jobs: Sequence[Job], report: Report) -> None:
        for job in jobs:
            packed = pack((job.seed, job.brief, _files_in(job.folder, _SENT)))
            future = self._client.submit(run_remotely, packed, self._stop.name, pure=False)
            self._futures[job] = future
            future.add_done_callback(partial(self._receive, job, report))

    def close(self) -> str | None:
        """Runs are asked to stop and not cancelled, since a cancelled task returns nothing."""
        loss = None
        try:
            loss = self._call_back() if self._futures else None
        except OSError:
            loss = "The scheduler did not answer, so what ran there was not saved."
        if self._owned:
            self._client.close()
        return loss

    def _call_back(self) -> str | None:
        self._stop.set()
        workers, deadline = self._client.nthreads(), perf_counter() + 2 * SAVING_SECONDS
        begun = {key for keys in self._client.processing().values() for key in keys}
        self._client.cancel([f for f in self._pending() if f.key not in begun and not f.done()])
        while self._pending() and perf_counter() < deadline:
            sleep(0.05)
        self._client.cancel(lost := self._pending())
        if lost:
            return f"The cluster did not return {len(lost)} runs, whose latest steps are lost."
        return None if workers else "The scheduler had no workers."

    def _pending(self) -> list[Any]:
        return [future for future in list(self._futures.values()) if not future.cancelled()]

    def _receive(self, job: Job, report: Report, future: Any) -> None:
        try:
            error, files = future.result()
            for name, content in files.items():
                if ".." not in (path := PurePosixPath(name)).parts and not path.is_absolute():
                    (job.folder / path).parent.mkdir(exist_ok=True)
                    with replacing(job.folder / path) as file:
                        file.write(content)
        except BaseException as fault:
            error = describe(fault)
        self._futures.pop(job, None)
        future.release()
        report(job, None, error)


def run_remotely(packed: bytes, stop_name: str) -> tuple[str | None, Files]:
    """The run gets a process of its own: a crash would otherwise make Dask redo healthy runs."""
    from distributed import Event, get_worker

    seed, brief, files = unpack(packed)
    host, worker, stop = get_worker(), Worker(), Event(stop_name)
    task = host.state.tasks[host.get_current_task()]

    def stop_if_asked(_: float) -> None:
        if task.state in ("cancelled", "released", "forgotten") or stop.is_set():
            worker.tell_to_stop()

    with tempfile.TemporaryDirectory(prefix="rlplug-") as name:
        folder = Path(name)
        for relative, content in files.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_bytes(content)
        try:
            stop_if_asked(0.0)
            error = worker.run(Job(folder, seed, brief, Path.cwd()), stop_if_asked)
        finally:
            worker.close()
        return error, _files_in(folder, _RETURNED)


def _files_in(folder: Path, patterns: Sequence[str]) -> Files:
    paths = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
