"""Runs jobs on a Dask cluster. Run folders travel both ways, so no filesystem is shared."""

import pickle
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rlplug.archive import replacing
from rlplug.errors import InputError, describe
from rlplug.experiments.jobs import Job, pack
from rlplug.experiments.local import Report, Worker
from rlplug.runs.folder import RunFolder

Files = dict[str, bytes]
_RETURNED = (
    "metrics.jsonl",
    "state.npz",
    "error.txt",
    "tensorboard/events.out.tfevents.rlplug",
    "result.json",
)
"""The result comes last, so that a folder never looks finished before it is whole."""


class DaskLauncher:
    """`scheduler` is an address, or a `distributed.Client`, which is then left open."""

    def __init__(self, scheduler: Any) -> None:
        self._client, self._owned = scheduler, isinstance(scheduler, str)
        self._futures: dict[Job, Any] = {}
        if self._owned:
            try:
                from distributed import Client
            except ImportError:
                raise InputError(
                    "--scheduler needs Dask: install rlplug with its `cluster` extra."
                ) from None
            try:
                self._client = Client(scheduler, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach the scheduler {scheduler}: {error}.") from None
            if not self._client.nthreads():
                print(f"waiting for workers to join {scheduler}", file=sys.stderr)

    def start(self, jobs: Sequence[Job], report: Report) -> None:
        for job in jobs:
            folder = RunFolder(job.folder)
            paths = [
                folder.spec_file,
                folder.state_file,
                folder.curve_file,
                *folder.inputs.glob("*/*"),
            ]
            files = {
                p.relative_to(job.folder).as_posix(): p.read_bytes() for p in paths if p.is_file()
            }
            self._futures[job] = future = self._client.submit(
                run_remotely, pack((job, files)), pure=False
            )
            future.add_done_callback(partial(self._receive, job, report))

    def close(self) -> None:
        self._client.cancel(list(self._futures.values()))
        if self._owned:
            self._client.close()

    def _receive(self, job: Job, report: Report, future: Any) -> None:
        try:
            error, files = future.result()
            for name in _RETURNED:
                if name in files:
                    (job.folder / name).parent.mkdir(exist_ok=True)
                    with replacing(job.folder / name) as file:
                        file.write(files[name])
        except BaseException as fault:
            error = describe(fault)
        self._futures.pop(job, None)
        future.release()
        report(job, None, error)


def run_remotely(packed: bytes) -> tuple[str | None, Files]:
    """The run gets a process of its own: a crash would otherwise make Dask redo healthy runs."""
    from distributed import get_worker

    job, files = pickle.loads(packed)
    host, worker = get_worker(), Worker()
    task = host.state.tasks[host.get_current_task()]

    def stop_if_cancelled(_: float) -> None:
        if task.state in ("cancelled", "released", "forgotten"):
            worker.tell_to_stop()

    with tempfile.TemporaryDirectory(prefix="rlplug-") as name:
        folder = Path(name)
        for relative, content in files.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_bytes(content)
        try:
            error = worker.run(replace(job, folder=folder, directory=Path.cwd()), stop_if_cancelled)
        finally:
            worker.close()
        return error, {
            name: (folder / name).read_bytes() for name in _RETURNED if (folder / name).is_file()
        }
