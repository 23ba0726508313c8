"""numba's disk cache, made so that no fault of it can stop a run."""

import functools
import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

MOVED = (AttributeError, ImportError, TypeError)
"""This uses private names of numba. Where one has changed, kernels are compiled each time."""


def keep_on_disk(kernel: Any, notice: str | None = None) -> None:
    """As `cache=True`. A damaged entry is compiled and written anew, and a full disk is let be.

    A kernel's name must tell all in it that does not come from its own file.
    The `notice` is shown, once, if the kernel has to be compiled.
    """
    with suppress(RuntimeError, OSError, *MOVED):  # The first two: nowhere is writable.
        from numba.core.caching import FunctionCache

        cache: Any = FunctionCache(kernel.py_func)
        cache._cache_file = _CheckedFiles(cache._cache_file, notice)
        # numba's own key would pickle the closure, which differs in each process.
        cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple())
        cache.load_overload = _or_nothing(functools.partial(_load_lightly, cache))
        cache.save_overload = _or_nothing(cache.save_overload)
        kernel._cache = cache


@functools.cache
def sources_digest(folder: Path) -> str:
    """For a kernel's name, since numba notices edits only to the kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def _or_nothing(method: Callable[..., Any]) -> Callable[..., Any]:
    def tried(*arguments: Any, **options: Any) -> Any:
        with suppress(OSError, *MOVED):
            return method(*arguments, **options)

    return tried


def _load_lightly(cache: Any, signature: Any, context: Any) -> Any:
    """numba would first import all that it can compile, which takes half a second."""
    from numba.core.runtime.nrt import rtsys

    rtsys.initialize(context)
    return cache._load_overload(signature, context)


@functools.cache
def _say_once(notice: str) -> None:
    print(notice, file=sys.stderr)


class _CheckedFiles:
    """Adds a checksum, since damaged machine code would load, and then crash the process."""

    def __init__(self, files: Any, notice: str | None) -> None:
        self._files, self._notice = files, notice
        self._origin = numba.__version__, files._source_stamp

    def _checksum(self, key: Any, content: bytes) -> int:
        """numba writes its index first. If the data then fails, the entry names an older file."""
        return zlib.crc32(content, zlib.crc32(repr((key, self._origin)).encode()))

    def load(self, key: Any) -> Any:
        if (code := self._checked(key)) is None and self._notice:
            _say_once(self._notice)
        return code

    def _checked(self, key: Any) -> Any:
        try:
            if (entry := self._files.load(key)) is None:
                return None
            checksum, content = entry
            return pickle.loads(content) if self._checksum(key, content) == checksum else None
        except Exception:  # A damaged pickle may raise anything.
            # Saving reads the index first, so a damaged one has to go.
            self.flush()
            return None

    def save(self, key: Any, code: Any) -> None:
        from numba.core.serialize import dumps

        content = dumps(code)
        with suppress(Exception):  # A full disk, or a damaged index that could not be replaced.
            self._files.save(key, (self._checksum(key, content), content))

    def flush(self) -> None:
        with suppress(OSError, *MOVED):
            self._files.flush()
