"""Tells installed libraries from the user's own code."""

import sysconfig
from functools import cache
from pathlib import Path


def is_installed(file: str | Path) -> bool:
    parts = Path(file).parts
    packaged = "site-packages" in parts or "dist-packages" in parts
    return packaged or str(file).startswith(("<frozen", _standard_library()))


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib")
