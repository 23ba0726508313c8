"""Notices when an environment writes to a file, a port or another process."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from types import CoroutineType, FrameType, GeneratorType
from typing import Any

_WRITERS = {
    *("write", "writelines", "writerow", "writerows", "tofile", "send", "sendall", "sendto"),
    *("execute", "executemany", "fork_exec", "posix_spawn", "system", "CreateProcess"),
}
_IN_MEMORY = (io.StringIO, io.BytesIO, GeneratorType, CoroutineType)


@contextmanager
def writes_seen() -> Iterator[list[str]]:
    """The list gets the name of each such call within the block. What is printed is dropped."""
    seen: list[str] = []
    terminal = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event != "c_call" or "importlib" in frame.f_code.co_filename:
            return
        name, owner = function.__name__, getattr(function, "__self__", None)
        harmless = isinstance(owner, _IN_MEMORY) or any(owner is stream for stream in terminal)
        if (name in _WRITERS and not harmless) or (function is print and _prints_to_file(frame)):
            seen.append(name)

    before: Any = sys.getprofile()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        sys.setprofile(watch)
        try:
            yield seen
        finally:
            # cProfile's own is no function, and must be switched on again.
            before.enable() if hasattr(before, "enable") else sys.setprofile(before)


def _prints_to_file(frame: FrameType) -> bool:
    """`print` writes from C, unseen, so the caller's code is asked for the keyword."""
    code = frame.f_code
    named = any(isinstance(one, tuple) and "file" in one for one in code.co_consts)
    return named and not {"stdout", "stderr"} & set(code.co_names)
