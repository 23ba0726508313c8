"""Tells when the value of an attribute has changed, and when two are the same."""

import pickle
import zlib
from collections import deque
from enum import Enum
from typing import Any

import numpy as np

import rlplug

MAX_DEPTH, MAX_SIGNED = 5, 50_000


def signature(value: Any) -> Any:
    """Equal while a value stays as it is. What cannot be pickled counts as constant."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, np.ndarray) and value.size > MAX_SIGNED:
        value = value.flat[:: value.size // MAX_SIGNED + 1]
    try:
        return zlib.crc32(pickle.dumps(value))
    except Exception:
        return None


def frozen(value: Any, depth: int = MAX_DEPTH) -> Any:
    """A hashable form, which is the same for equal values."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if not depth or value is None or isinstance(value, int | float | str | np.generic | Enum):
        return value if depth else None
    if isinstance(value, list | tuple | deque):
        return tuple([frozen(part, depth - 1) for part in value])
    entries = value if isinstance(value, dict) else rlplug.Attributes.of_object(value)
    if entries or isinstance(value, dict):
        return frozenset((key, frozen(part, depth - 1)) for key, part in entries.items())
    return signature(value)
