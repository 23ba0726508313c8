"""Turns Ctrl-C and SIGTERM into a request to stop at the next safe moment."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType

PATIENCE = 1.5
"""Seconds to wait for a safe moment. A slow environment may not reach one for minutes."""


def signal_main_thread(number: int) -> None:
    """A signal to any other thread would not wake the main one from a sleep or a read."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextmanager
def stop_requests(request: Callable[[int, bool], None]) -> Iterator[None]:
    """Call `request(signal, overdue)` on a signal, and again once patience has run out."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reminders: list[tuple[float, threading.Timer]] = []

    def handle(number: int, _: FrameType | None) -> None:
        if not reminders:
            reminder = threading.Timer(PATIENCE + 0.01, signal_main_thread, [number])
            reminders.append((perf_counter(), reminder))
            reminder.start()
        request(number, perf_counter() - reminders[0][0] >= PATIENCE)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for _, reminder in reminders:
            reminder.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
