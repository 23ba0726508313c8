"""Observations and actions as rows of numbers."""

from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug import Floats

MAX_SEEN = 2000


class Observations:
    def __init__(self, space: Any) -> None:
        self._space, self._parts = space, list(rlplug.parts_of(space))
        if any(part.shape is None for _, part in self._parts):
            raise rlplug.NoOptimum("its observations are not a fixed number of numbers")
        if (size := sum(np.prod(part.shape, dtype=int) for _, part in self._parts)) > MAX_SEEN:
            raise rlplug.NoOptimum(
                f"an observation has {size:,} numbers, and a search takes {MAX_SEEN:,}"
            )

    def row(self, observation: Any) -> Floats:
        parts = [np.asarray(reduce(getitem, at, observation), p.dtype) for at, p in self._parts]
        return np.concatenate(parts, axis=None, dtype=float)

    def rows(self, batch: Any) -> Floats:
        parts = [np.asarray(reduce(getitem, at, batch), p.dtype) for at, p in self._parts]
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1, dtype=float)

    def batch(self, rows: Floats) -> Any:
        """The nearest observations that the types can hold."""
        ends = np.cumsum([np.prod(part.shape, dtype=int) for _, part in self._parts])
        columns = iter(np.split(rows, ends[:-1], axis=1))

        def build(space: Any) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: build(space[key]) for key in sorted(space.spaces)}
            if isinstance(space, spaces.Tuple):
                return tuple(map(build, space))
            part = next(columns).reshape(len(rows), *space.shape)
            return (part if space.dtype.kind == "f" else part.round()).astype(space.dtype)

        return build(self._space)


class Actions:
    """A row holds the number of a finite action, or the components of a continuous one."""

    def __init__(self, space: Any) -> None:
        self._space, self.codec = space, rlplug.Codec.of(space)
        self.count = self.codec.size if self.codec else 0
        if self.codec:
            self.low, self.high = np.zeros(1), np.array([self.count - 1.0])
        elif isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
            self.low, self.high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        else:
            raise rlplug.NoOptimum("its actions are neither finite nor one Box")
        self.bounded = bool(self.codec) or rlplug.is_bounded(space)
        self.size = len(self.low)
        # Probes of an unbounded range keep near 0.
        self.least = self.low if self.bounded else np.clip(-1.0, self.low, self.high - 1)
        self.most = self.high if self.bounded else np.clip(1.0, self.low + 1, self.high)

    def random(self, count: int, rng: np.random.Generator, extreme: float = 0.0) -> Floats:
        """A share `extreme` of the components lies at a bound."""
        shares = rng.random((count, self.size))
        shares = np.where(rng.random(shares.shape) < extreme, shares.round(), shares)
        if self.codec:
            return np.asarray(np.minimum(np.floor(shares * self.count), self.high))
        return np.asarray(self.least + shares * (self.most - self.least))

    def batch(self, rows: Floats) -> Any:
        if self.codec:
            return self.codec.decode_batch(rows[:, 0].astype(np.int64))
        kept = rows.clip(self.low, self.high).astype(self._space.dtype)
        return kept.reshape(len(rows), *self._space.shape)

    def rows(self, batch: Any) -> Floats:
        found = self.codec.encode_batch(batch) if self.codec else batch
        return np.asarray(found, float).reshape(len(found), -1)

    def each(self, rows: Floats) -> list[Any]:
        """The actions as `step` takes them."""
        batch = self.batch(rows)
        if isinstance(self._space, spaces.Discrete):
            return list(batch.tolist())
        if isinstance(batch, np.ndarray):
            return list(batch)
        return [rlplug.take(batch, row) for row in range(len(rows))]
