"""A number for each attribute of an object, which changes when the attribute does."""

import dataclasses
import math
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from random import Random
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from rlplug.core.attributes import Entries, Path, attributes_of, walk
from rlplug.mdp.model import FiniteModel
from rlplug.secrecy import is_secret, scrubbed

FILE_MODULE_PREFIX = "rlplug_file_"
"""How the module of a file that the user names is called."""
MAX_PARTS, MAX_DEPTH, CHUNK = 100_000, 6, 65_536
MAX_NESTING, MAX_ENTRIES = 2, 24
_GOLDEN = (math.sqrt(5) - 1) / 2


def summaries(attributes: Mapping[str, Any], whole: bool = False) -> dict[str, float]:
    """Of the numbers in plain data or, if `whole`, of text, generators and other objects too."""
    found: dict[str, float] = {}
    for name, value in attributes.items():
        if name.startswith(("__", "_np_random")) or is_secret(
            name.rpartition(".")[2], None if isinstance(value, Mapping) else value
        ):
            continue
        # One sum would hide a small number beside a large one.
        if (
            name.count(".") < MAX_NESTING
            and 0 < len(entries := _entries(value, whole)) <= MAX_ENTRIES
        ):
            found |= summaries({f"{name}.{key}": part for key, part in entries.items()}, whole)
        else:
            found[name] = summary(value, whole)
    return found


def _entries(value: Any, whole: bool) -> Mapping[Any, Any]:
    if whole:
        return {}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray) and value.size <= MAX_ENTRIES and value.dtype.kind in "iuf":
        value = value.ravel().tolist()
    if isinstance(value, list | tuple):
        return dict(enumerate(value[: MAX_ENTRIES + 1]))
    return attributes_of(value) if _is_plain(value) else {}


def _is_plain(value: Any) -> bool:
    """A holder of parameters, unlike a library's object, whose insides may vary."""
    if isinstance(value, type):
        return False
    module = type(value).__module__
    return dataclasses.is_dataclass(value) or module.startswith(
        ("types", "argparse", "__main__", FILE_MODULE_PREFIX)
    )


def summary(value: Any, whole: bool = False) -> float:
    """A weighted sum. Unlike a hash, it stays close where another machine rounds otherwise."""
    total, place = 0.0, 0
    for part in islice(_numbers(value, whole), MAX_PARTS):
        if not isinstance(part, np.ndarray):
            place += 1
            total += (part if abs(part) < 1e300 else 1.0) * (1 + place * _GOLDEN % 1)
            continue
        for first in range(0, part.size, CHUNK):
            chunk = part.flat[first : first + CHUNK]
            chunk = np.asarray(
                chunk.real + chunk.imag / 3 if chunk.dtype.kind == "c" else chunk, float
            )
            weights = 1 + np.arange(place + 1, (place := place + len(chunk)) + 1) * _GOLDEN % 1
            total += float(np.where(np.abs(chunk) < 1e290, chunk, 1.0) @ weights)
    return total


def _numbers(whole_value: Any, whole: bool) -> Iterator[Any]:
    def enter(path: Path, value: Any) -> Entries | None:
        if isinstance(value, int | float | complex | str | np.ndarray | np.generic):
            return None
        return enumerate(_parts(value, whole)) if len(path) <= MAX_DEPTH else ()

    for _, value in walk([(0, whole_value)], enter):
        if isinstance(value, int | float):
            yield value
        elif not isinstance(value, str) or isinstance(value, np.generic):
            if (array := np.asarray(value)).dtype.kind in "biufc":
                yield array
        elif whole:
            yield zlib.crc32(scrubbed(value).encode(errors="replace"))


def _parts(value: Any, whole: bool) -> Any:
    if isinstance(value, Mapping):
        return [
            part
            for key, part in value.items()
            if not (isinstance(key, str) and is_secret(key, part))
        ]
    if isinstance(value, list | tuple | deque):
        return value
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, FiniteModel):
        return [*value.pairs.columns, value.start]
    if isinstance(value, type | ModuleType | gymnasium.Space | gymnasium.envs.registration.EnvSpec):
        return ()
    if hasattr(type(value), "to_numpy"):
        return [value.to_numpy()]
    if not (whole or _is_plain(value)):
        return ()
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if isinstance(value, np.random.RandomState | Random):
        return [value.__getstate__()]
    if hasattr(type(value), "detach") and hasattr(value, "numpy"):
        return [value.detach().cpu().numpy()]
    return [getattr(value, "__dict__", {})]


def changed(then: Mapping[str, float], now: Mapping[str, float]) -> list[str]:
    return [name for name in then if not math.isclose(then[name], now.get(name, 0), rel_tol=1e-14)]
