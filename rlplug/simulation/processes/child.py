"""Child processes that start afresh on every system, and never outlive their parent.

They are multiprocessing's, started by loky, which does not run the caller's script again.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, current_process
from typing import Any

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_starting = threading.Lock()


class Child:
    """Runs `serve(connection, lifeline)`. The lifeline becomes readable when it should stop."""

    def __init__(self, serve: Callable[[Any, Any], None], path: list[str] | None = None) -> None:
        from loky.backend.context import get_context

        self._closed = False
        self.connection, theirs = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        env = {name: one for name, one in _ONE_THREAD.items() if name not in os.environ}
        self.process = get_context("loky").Process(
            target=_main,
            args=(serve, theirs, lifeline, path),
            daemon=True,
            env=env | {"PYTHONSAFEPATH": "1"},
        )
        with _starting, _ctrl_c_held():
            # Dask's workers are daemons, which may start no process.
            was, current_process().daemon = current_process().daemon, False
            try:
                self.process.start()
            finally:
                current_process().daemon = was
        theirs.close()
        lifeline.close()

    def tell_to_stop(self) -> None:
        self._lifeline.close()

    def close(self, patience: float) -> None:
        """Wait that long for it to end. Then kill it, and all that it has started."""
        self.tell_to_stop()
        if self._closed:
            return
        self._closed = True
        self.process.join(patience)
        with suppress(AttributeError, OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.terminate()
        self.process.join()


def end_own_group() -> None:
    """For a child whose parent is gone: end it, and all that it has started."""
    with suppress(AttributeError, OSError):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def death(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def _main(
    serve: Callable[[Any, Any], None], connection: Any, lifeline: Any, path: list[str] | None
) -> None:
    # Its own session, so that Ctrl-C reaches it only by way of the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    current_process().daemon = False
    sys.path[:] = path or sys.path
    # What an environment prints must not end up inside the parent's result.
    os.dup2(2, 1)
    serve(connection, lifeline)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A child inherits this, and so gets no Ctrl-C before it has left the terminal's session."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
