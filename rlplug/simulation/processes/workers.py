"""Processes that hold copies of an environment, and step them when they are told to."""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from logging.handlers import BufferingHandler
from multiprocessing.connection import wait
from time import perf_counter, sleep
from typing import Any

import cloudpickle

from rlplug.core.capabilities import Env
from rlplug.errors import RunError, describe, log
from rlplug.simulation.form import StepCounter
from rlplug.simulation.processes.child import Child, death, end_own_group

PATIENCE, PATIENCE_FACTOR, BUILDING_PATIENCE = 30.0, 50, 600.0
"""A call hangs once it has taken PATIENCE seconds and that many times as long as any before."""
CLOSING_SECONDS = 3.0


class WorkerLost(RunError):
    """A worker died or hung."""


class Holdings:
    """What a worker keeps between calls."""

    def __init__(self) -> None:
        self.batches: dict[int, Any] = {}
        self.stock: list[Env] = []


class Worker:
    """`send(function, *arguments)` runs `function(holdings, *arguments)` there."""

    def __init__(self, name: str, usual_seconds: float, limit: float | None) -> None:
        self._name, self._slowest, self._limit = name, usual_seconds, limit
        self._child, self._asked, self._building = Child(_serve), 0.0, False
        self.broken = False
        """Whether it has died, hangs, or owes an answer."""

    def send(self, function: Callable[..., Any], *arguments: Any, building: bool = False) -> None:
        # What describes an environment may hold functions that only cloudpickle can send.
        message = (cloudpickle.dumps if building else pickle.dumps)((function, arguments), 5)
        self._asked, self._building, self.broken = perf_counter(), building, True
        with suppress(OSError):  # `receive` says how it died.
            self._child.connection.send_bytes(message)

    def settle(self, counter: StepCounter) -> None:
        """Drop the answer that it still owes to an evaluation which a signal has cut short."""
        if self.broken:
            self.receive(counter)

    def receive(
        self,
        counter: StepCounter,
        patience: float | None = None,
        waiting: Callable[[], None] | None = None,
    ) -> Any:
        child, usual = self._child, PATIENCE + PATIENCE_FACTOR * self._slowest
        patience = patience or (BUILDING_PATIENCE if self._building else self._limit or usual)
        try:
            while not child.connection.poll(0.2):
                if not (child.process.is_alive() or child.connection.poll()):
                    raise EOFError
                if waiting:
                    waiting()
                if perf_counter() - self._asked > patience:
                    child.close(0)
                    hung = counter.fault(
                        self._name, f"hung: it gave no answer for {patience:,.0f} s"
                    )
                    hint = "If a step may take that long, set metadata['max_step_seconds']."
                    raise WorkerLost(f"{hung}\n{hint}")
            answer, error, warnings = pickle.loads(child.connection.recv_bytes())
        except (EOFError, OSError):
            child.close(CLOSING_SECONDS)
            event = f"lost its worker process, which {death(child.process.exitcode)}"
            raise WorkerLost(str(counter.fault(self._name, event))) from None
        self.broken = False
        if not self._building:
            self._slowest = max(self._slowest, perf_counter() - self._asked)
        for warning in warnings:
            log.warning("%s", warning)
        if error:
            raise RunError(error)
        return answer

    def tell_to_stop(self) -> None:
        self._child.connection.close()
        self._child.tell_to_stop()

    def close(self) -> None:
        self.tell_to_stop()
        self._child.close(0 if self.broken else CLOSING_SECONDS)


def _serve(connection: Any, lifeline: Any) -> None:
    def leave_when_abandoned() -> None:
        wait([lifeline])
        sleep(CLOSING_SECONDS)
        end_own_group()

    threading.Thread(target=leave_when_abandoned, daemon=True).start()
    # A worker that is woken must not take the core from a parent that has others to wake.
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    holdings, warnings = Holdings(), BufferingHandler(sys.maxsize)
    log.addHandler(warnings)
    with suppress(EOFError, OSError):
        while True:
            message, answer, error = connection.recv_bytes(), None, None
            try:
                function, arguments = pickle.loads(message)
                answer = function(holdings, *arguments)
            except (Exception, SystemExit) as fault:
                error = f"{describe(fault)}.{_place_of(fault)}"
            said, warnings.buffer = [record.getMessage() for record in warnings.buffer], []
            connection.send_bytes(pickle.dumps((answer, error, said), 5))
    for held in [*holdings.batches.values(), *holdings.stock]:
        with suppress(Exception):
            held.close()


def _place_of(fault: BaseException) -> str:
    """A traceback cannot leave its process."""
    frames = traceback.extract_tb(fault.__cause__.__traceback__) if fault.__cause__ else []
    return f"\nIt was raised in {frames[-1].filename}, line {frames[-1].lineno}." if frames else ""
