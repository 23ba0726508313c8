"""Lets Ctrl-C end a command whose environment hangs where Python cannot interrupt it."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 8.0


@contextmanager
def exit_when_stuck(folder_of_run: Callable[[], Any]) -> Iterator[None]:
    """A signal's handler waits for a C library to return. The wake-up socket does not."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (ours, theirs), over = socket.socketpair(), threading.Event()
    theirs.setblocking(False)

    def watch() -> None:
        while (number := ours.recv(1)) and number[0] not in (signal.SIGINT, signal.SIGTERM):
            pass
        while number and not over.wait(PATIENCE):
            folder = folder_of_run()
            if folder is None or not any(folder.path.glob("*.partial")):
                kept = f" The last checkpoint stands:\n{folder.resume_command}" if folder else ""
                print(
                    f"interrupted in a call that does not return.{kept}",
                    file=sys.stderr,
                    flush=True,
                )
                os._exit(128 + number[0])

    before = signal.set_wakeup_fd(theirs.fileno(), warn_on_full_buffer=False)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        signal.set_wakeup_fd(before)
        theirs.close()
        watcher.join()
        ours.close()
