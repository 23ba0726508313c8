"""numba's disk cache, made so that no fault of it can stop a run."""

import functools
import hashlib
import pickle
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps


def keep_on_disk(kernel: Any, notice: str | None = None) -> None:
    """As `cache=True`. A damaged entry is compiled and written anew, and a full disk is let be.

    A kernel's name must tell all in it that does not come from its own file.
    The `notice` is shown, once, if the kernel has to be compiled.
    """
    with suppress(RuntimeError, OSError):  # Nowhere is writable.
        cache: Any = FunctionCache(kernel.py_func)
        cache._cache_file = _CheckedFiles(cache._cache_file, notice)
        # numba's own key would pickle the closure, which differs in each process.
        cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple())
        cache.load_overload = functools.partial(_load_lightly, cache)
        kernel._cache = cache


@functools.cache
def sources_digest(folder: Path) -> str:
    """For a kernel's name, since numba notices edits only to the kernel's own file."""
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def _load_lightly(cache: Any, signature: Any, context: Any) -> Any:
    """numba would first import all that it can compile, which takes half a second."""
    rtsys.initialize(context)
    with suppress(OSError):
        return cache._load_overload(signature, context)


@functools.cache
def _say_once(notice: str) -> None:
    print(notice, file=sys.stderr)


class _CheckedFiles:
    """Adds a checksum, since damaged machine code would load, and then crash the process."""

    def __init__(self, files: Any, notice: str | None) -> None:
        self._files, self._notice = files, notice

    def load(self, key: Any) -> Any:
        if (code := self._checked(key)) is None and self._notice:
            _say_once(self._notice)
        return code

    def _checked(self, key: Any) -> Any:
        try:
            if (entry := self._files.load(key)) is None:
                return None
            checksum, content = entry
            return pickle.loads(content) if zlib.crc32(content) == checksum else None
        except Exception:  # A damaged pickle may raise anything.
            # Saving reads the index first, so a damaged one has to go.
            self.flush()
            return None

    def save(self, key: Any, code: Any) -> None:
        content = dumps(code)
        with suppress(Exception):  # A full disk, or a damaged index that could not be replaced.
            self._files.save(key, (zlib.crc32(content), content))

    def flush(self) -> None:
        with suppress(OSError):
            self._files.flush()
