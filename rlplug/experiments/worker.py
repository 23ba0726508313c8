"""The process that executes jobs.

On Linux it forks for each job, so that imports are paid for once, and yet no run can affect
another. Elsewhere it serves one job. It answers with pairs of a kind and its content.
"""

import gc
import importlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Mapping, Set
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from rlplug.errors import describe, log
from rlplug.hookspecs import hookimpl
from rlplug.registry.discovery import ambient_plugins, built_in_packages
from rlplug.registry.user_files import unpack
from rlplug.runs.training.signals import signal_main_thread
from rlplug.secrecy import scrubbed

FORKS = sys.platform == "linux"
_WITH_TORCH = {"sb3_contrib", "stable_baselines3", "tensorboard", "torch"}
_LIBRARIES = {"bs4", "filelock", "gymnasium", "numba", "numpy", "pydantic", "rlplug", "scipy"}
"""Like the built-ins, these start no thread and keep no run's state, so a fork may share them."""


def shareable_modules(needed: Set[str] | None = None) -> list[str]:
    """Given the packages that a job `needed`, this leaves out what only earlier work has loaded."""
    packages = _LIBRARIES | _WITH_TORCH | built_in_packages()
    if needed is not None:
        packages &= _LIBRARIES | needed | (_WITH_TORCH if _WITH_TORCH & needed else set())
    return [name for name in list(sys.modules) if name.partition(".")[0] in packages]


class Reporter(logging.Handler):
    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection

    def send(self, kind: str, content: Any) -> None:
        with suppress(OSError):
            self._connection.send((kind, content))

    def emit(self, record: logging.LogRecord) -> None:
        self.send("warning", record.getMessage())

    @hookimpl
    def rlplug_record(self, record: Mapping[str, Any]) -> None:
        if record["event"] == "progress":
            self.send("progress", min(record["steps"] / max(record["total"], 1), 1.0))


def serve(connection: Any, lifeline: Any) -> None:
    with suppress(EOFError, OSError):
        while lifeline not in wait([connection, lifeline]):
            modules, job = connection.recv()
            if not FORKS:
                _execute(job, connection, lifeline)
                break
            _preload(modules)
            # A pipe for each run, which a killed one may leave half written.
            ours, theirs = multiprocessing.Pipe(duplex=False)
            run = multiprocessing.get_context("fork").Process(
                target=_execute, args=(job, theirs, lifeline)
            )
            run.start()
            theirs.close()
            with suppress(EOFError, OSError), ours:
                while ours.poll(0.2) or run.is_alive():
                    if ours.poll():
                        connection.send(ours.recv())
            run.join()
            connection.send(("status", run.exitcode))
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


def _execute(packed: bytes, connection: Any, lifeline: Any) -> None:
    def stop_when_told() -> None:
        wait([lifeline])
        signal_main_thread(signal.SIGTERM)

    known, job, reporter = set(sys.modules), None, Reporter(connection)
    ambient_plugins.append(reporter)
    log.addHandler(reporter)
    try:
        threading.Thread(target=stop_when_told, daemon=True).start()
        job = unpack(packed)
        os.chdir(job.directory)
        (job.folder / "error.txt").unlink(missing_ok=True)
        job.execute()
    except BaseException as error:
        reporter.send("error", describe(error))
        if job and not isinstance(error, KeyboardInterrupt):
            with suppress(OSError):
                (job.folder / "error.txt").write_text(scrubbed(traceback.format_exc()), "utf-8")
    with suppress(OSError):
        sys.stdout.flush()
    reporter.send("modules", [name for name in shareable_modules() if name not in known])
    os._exit(0)
