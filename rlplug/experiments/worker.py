"""The process that executes jobs: `python -m rlplug.experiments.worker`.

It reads jobs from stdin and writes JSON lines to stdout. On Linux it forks for each job, so that
imports are paid for once, and yet no run can affect another. Elsewhere it serves one job.
"""

import gc
import importlib
import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rlplug.errors import describe, log
from rlplug.hookspecs import hookimpl
from rlplug.registry.discovery import ambient_plugins
from rlplug.secrecy import scrubbed

FORKS = sys.platform == "linux"
_SHAREABLE = {
    *("bs4", "filelock", "gymnasium", "numba", "numpy", "pydantic", "scipy"),
    *("rlplug", "rlplug_classic", "rlplug_deep", "rlplug_physics", "rlplug_tabular"),
    *("rlplug_trackers", "sb3_contrib", "stable_baselines3", "tensorboard", "torch"),
}
"""Packages that start no thread and keep no state of a run, so that a fork may inherit them."""


def shareable_modules() -> list[str]:
    return [name for name in list(sys.modules) if name.partition(".")[0] in _SHAREABLE]


class Reporter(logging.Handler):
    def __init__(self, pipe: int) -> None:
        super().__init__()
        self._pipe = pipe

    def send(self, **message: Any) -> None:
        # The first line end closes whatever a killed run left half written.
        with suppress(BrokenPipeError), open(self._pipe, "w", closefd=False) as file:
            file.write(f"\n{json.dumps(message)}\n")

    def emit(self, record: logging.LogRecord) -> None:
        self.send(warning=record.getMessage())

    @hookimpl
    def rlplug_record(self, record: Mapping[str, Any]) -> None:
        if record["event"] == "progress":
            self.send(progress=min(record["steps"] / max(record["total"], 1), 1.0))


def main() -> None:
    requests, reporter = os.fdopen(os.dup(0), "rb"), Reporter(os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    ambient_plugins.append(reporter)
    log.addHandler(reporter)
    while requests.peek(1):
        path, modules, job = pickle.load(requests)
        if not FORKS:
            reporter.send(status=_execute(path, job, requests.fileno(), reporter), last=True)
            os._exit(0)
        _preload(modules)
        if not (child := os.fork()):
            os._exit(_execute(path, job, requests.fileno(), reporter))
        reporter.send(status=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _preload(modules: list[str]) -> None:
    # Collecting what lives for good slows the imports, and makes each fork copy its pages.
    gc.disable()
    with warnings.catch_warnings(action="ignore"):
        for name in modules:
            with suppress(Exception):
                importlib.import_module(name)
    gc.freeze()
    gc.enable()


def _execute(path: list[str], pickled: bytes, lifeline: int, reporter: Reporter) -> int:
    def stop_when_abandoned() -> None:
        os.read(lifeline, 1)
        signal.raise_signal(signal.SIGTERM)

    known, job = set(sys.modules), None
    try:
        threading.Thread(target=stop_when_abandoned, daemon=True).start()
        sys.path += [folder for folder in path if folder not in sys.path]
        job = pickle.loads(pickled)
        os.chdir(job.directory)
        (job.folder / "error.txt").unlink(missing_ok=True)
        job.execute()
    except BaseException as error:
        reporter.send(error=describe(error))
        if job and not isinstance(error, KeyboardInterrupt):
            with suppress(OSError):
                (job.folder / "error.txt").write_text(scrubbed(traceback.format_exc()), "utf-8")
        return 1
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        reporter.send(modules=[name for name in shareable_modules() if name not in known])
    return 0


if __name__ == "__main__":
    main()
