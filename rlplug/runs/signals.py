"""Turns Ctrl-C and SIGTERM into a request to stop at the next safe moment."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from types import FrameType

from rlplug.errors import Interrupted

PATIENCE = 3.0
"""A second signal after this many seconds stops at once. Sooner, it is an echo of the first."""


@contextmanager
def stop_requests(request: Callable[[int], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    first: list[float] = []

    def handle(number: int, _: FrameType | None) -> None:
        if first and perf_counter() - first[0] > PATIENCE:
            raise Interrupted("stopped at once. The last checkpoint is kept.", number)
        if not first:
            first.append(perf_counter())
            request(number)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
