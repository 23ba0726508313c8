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

from rlplug.mdp.model import FiniteModel
from rlplug.secrecy import is_secret, scrubbed

MAX_PARTS, MAX_DEPTH, CHUNK = 100_000, 6, 65_536
_GOLDEN = (math.sqrt(5) - 1) / 2


def summaries(attributes: Mapping[str, Any], whole: bool = False) -> dict[str, float]:
    """Of the numbers in plain data or, if `whole`, of text, generators and other objects too."""
    return {
        name: summary(value, whole)
        for name, value in attributes.items()
        if not (name.startswith(("__", "_np_random")) or is_secret(name, value))
    }


def summary(value: Any, whole: bool = False) -> float:
    """A weighted sum. Unlike a hash, it stays close where another machine rounds otherwise."""
    total, place = 0.0, 0
    for part in islice(_numbers(value, whole, MAX_DEPTH), MAX_PARTS):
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


def _numbers(value: Any, whole: bool, depth: int) -> Iterator[Any]:
    if isinstance(value, int | float):
        yield value
    elif isinstance(value, np.ndarray | np.generic | complex):
        if (array := np.asarray(value)).dtype.kind in "biufc":
            yield array
    elif isinstance(value, str):
        yield from [zlib.crc32(scrubbed(value).encode(errors="replace"))] * whole
    elif depth:
        for part in _parts(value, whole):
            yield from _numbers(part, whole, depth - 1)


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
    if hasattr(value, "to_numpy"):
        return [value.to_numpy()]
    if not (whole or dataclasses.is_dataclass(value)):
        return ()
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    if isinstance(value, np.random.RandomState | Random):
        return [value.__getstate__()]
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        return [value.detach().cpu().numpy()]
    return [getattr(value, "__dict__", {})]


def changed(then: Mapping[str, float], now: Mapping[str, float]) -> list[str]:
    return [name for name in then if not math.isclose(then[name], now.get(name, 0), rel_tol=1e-14)]
