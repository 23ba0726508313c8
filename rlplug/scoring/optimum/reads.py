"""What a search has read from outside: files, folders, modules and environment variables."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from traceback import walk_stack
from typing import Any

from rlplug.core.libraries import is_installed
from rlplug.core.state import State
from rlplug.core.summaries import FILE_MODULE_PREFIX
from rlplug.registry.sources import file_digest
from rlplug.secrecy import slow_hash

_NOT_DATA = ("/proc/", "/sys/", "/dev/")
_noting: list["Reads"] = []


class Writes(BaseException):
    """The class was about to open a file for writing. No handler in its step should hide that."""


class Reads:
    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write
        self.files: dict[str, str] = {}
        self.variables: set[str] = set()
        self._written: set[str] = set()

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not isinstance(arguments[0], str | os.PathLike):
            return
        name, caller = os.fspath(arguments[0]), sys._getframe(2).f_code.co_filename
        if "importlib" in caller or name.startswith(_NOT_DATA) or "__pycache__" in name:
            return
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            stack = (frame.f_code.co_name for frame, _ in walk_stack(sys._getframe()))
            if not self._may_write and {"step", "reset"}.intersection(stack):
                raise Writes
            self._written.add(name)
        elif name not in self.files and not (event != "open" and is_installed(name)):
            self.files[name] = ""  # Reading it comes here again.
            self.files[name] = _version(name)

    def record(self) -> State:
        """What the class wrote itself is no input."""
        modules = [m for n, m in list(sys.modules.items()) if not n.startswith(FILE_MODULE_PREFIX)]
        code = {
            file
            for m in modules
            if isinstance(file := getattr(m, "__dict__", {}).get("__file__"), str)
        }
        data = {name: version for name, version in self.files.items() if name not in self._written}
        return {"files": data | {f: _version(f) for f in code}, "variables": sorted(self.variables)}


@contextmanager
def noted_reads(may_write: bool) -> Iterator[Reads]:
    reads, usual = Reads(may_write), type(os.environ)

    def look_up(environment: Any, name: str) -> str:
        if sys._getframe(1).f_code.co_name not in ("copy", "__iter__"):  # These read all.
            reads.variables.add(name)
        return usual.__getitem__(environment, name)

    _listen()
    _noting.append(reads)
    os.environ.__class__ = type("Noted", (usual,), {"__getitem__": look_up})
    try:
        yield reads
    finally:
        os.environ.__class__ = usual
        _noting.clear()


def settings_of(variables: list[str]) -> str:
    values = [(name, os.environ[name]) for name in variables if name in os.environ]
    return slow_hash(repr(values)) if values else ""


def unchanged(record: State) -> bool:
    same = all(_version(name) == version for name, version in record["files"].items())
    return same and bool(settings_of(record["variables"]) == record["settings"])


@cache
def _listen() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _noting and event in ("open", "os.listdir", "os.scandir"):
            _noting[0].note(event, arguments)

    sys.addaudithook(hear)


def _version(name: str) -> str:
    with suppress(OSError, ValueError):
        if (path := Path(name)).is_dir():
            return repr(sorted(entry.name for entry in path.iterdir()))
        if path.is_file():
            known = path.stat()
            return (
                f"{known.st_size} {known.st_mtime_ns}" if is_installed(name) else file_digest(path)
            )
    return "missing"
