"""The errors that rlplug explains to its users."""

import difflib
import logging
import os
import shlex
import subprocess
from collections.abc import Iterable

from rlplug.secrecy import scrubbed

log = logging.getLogger("rlplug")
"""Carries warnings: what went wrong without stopping the job."""


class _Explained(Exception):
    def __str__(self) -> str:
        return scrubbed(super().__str__())


class InputError(_Explained, ValueError):
    """Bad input, refused before anything was written. The command exits with 2."""


class RunError(_Explained, RuntimeError):
    """A run that started and could not go on. The command exits with 1."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped a run, and its state was saved. The command exits with 128 + the signal."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal


def near_miss(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name closest to `name`, or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    close = close or [known for known in by_lower_case if name and known.startswith(name.lower())]
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


def unknown_option(owner: str, name: str, known: Iterable[str]) -> InputError:
    known = list(known)
    listing = f"Its options: {', '.join(known)}." if known else "It takes no options."
    return InputError(f"{owner} has no option {name!r}.{near_miss(name, known)}\n{listing}")


def describe(error: BaseException) -> str:
    if isinstance(error, InputError | RunError):
        return str(error).rstrip(".")
    return scrubbed(f"{type(error).__name__}: {error}".rstrip(".: "))


def quoted(*words: object) -> str:
    """The words as they must be typed into this system's shell."""
    if os.name == "nt":
        return subprocess.list2cmdline(map(str, words))
    return shlex.join(map(str, words))
