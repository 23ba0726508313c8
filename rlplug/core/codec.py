"""Numbers the elements of a finite space from 0, so that a table can hold them."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.spaces import is_bounded, take
from rlplug.mdp.arrays import Ints

UNCOUNTABLE = 2**62
"""The `size` of every space with at least this many elements."""


class Codec(ABC):
    """The first component counts fastest, and a Dict's components go by sorted key.

    Encoding what lies outside the space raises ValueError.
    """

    size: int

    @staticmethod
    def of(space: spaces.Space[Any], bins: int | None = None, ends: bool = False) -> "Codec | None":
        """The codec of `space`, or None if it is not finite.

        With `bins`, a bounded Box is finite too. A bin stands for its middle or, with `ends`, for
        one of evenly spaced points that include the bounds.
        """
        if isinstance(space, spaces.Discrete):
            return _Number(int(space.start), int(space.n))
        if isinstance(space, spaces.MultiDiscrete):
            return _Digits(space, space.start, space.nvec)
        if isinstance(space, spaces.MultiBinary):
            return _Digits(space, 0, 2)
        if isinstance(space, spaces.Box) and is_bounded(space):
            if space.low.dtype.kind != "f":
                return _Digits(space, space.low, space.high.astype(np.int64) - space.low + 1)
            return _Bins(space, bins, ends) if bins else None
        if isinstance(space, spaces.Tuple | spaces.Dict):
            keys: list[Any] = (
                sorted(space.spaces) if isinstance(space, spaces.Dict) else list(range(len(space)))
            )
            parts = {key: part for key in keys if (part := Codec.of(space[key], bins, ends))}
            if len(parts) == len(keys):
                return _Product(parts, isinstance(space, spaces.Tuple))
        return None

    @abstractmethod
    def encode(self, element: Any) -> int: ...

    @abstractmethod
    def encode_batch(self, batch: Any) -> Ints: ...

    @abstractmethod
    def decode_batch(self, codes: Ints) -> Any: ...

    def decode(self, code: int) -> Any:
        if not 0 <= code < self.size:
            raise ValueError(f"{code} is not among 0 to {self.size - 1}")
        return take(self.decode_batch(np.array([code])), 0)


class _Number(Codec):
    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size

    def encode(self, element: Any) -> int:
        number = int(element)
        if number != element or not 0 <= number - self.start < self.size:
            raise ValueError(f"{element} is outside the space")
        return number - self.start

    def decode(self, code: int) -> int:
        if not 0 <= code < self.size:
            raise ValueError(f"{code} is not among 0 to {self.size - 1}")
        return int(code) + self.start

    def encode_batch(self, batch: Any) -> Ints:
        return _digits(batch, self.start, self.size)

    def decode_batch(self, codes: Ints) -> Ints:
        return _digits(codes, 0, self.size) + self.start


class _Digits(Codec):
    def __init__(self, space: spaces.Space[Any], low: Any, radices: Any) -> None:
        self.shape, self.dtype = space.shape or (), space.dtype
        self.low = np.broadcast_to(low, self.shape).astype(np.int64).ravel()
        self.radices = np.broadcast_to(radices, self.shape).astype(np.int64).ravel()
        countable = np.log2(self.radices).sum() < 62
        self.size = math.prod(self.radices.tolist()) if countable else UNCOUNTABLE
        self.weights = np.cumprod(np.concatenate([[1], self.radices[:-1]]))

    def encode(self, element: Any) -> int:
        if np.shape(element) != self.shape:
            raise ValueError(f"its shape is {np.shape(element)}, not {self.shape}")
        return int(self.encode_batch(np.asarray(element)[None])[0])

    def encode_batch(self, batch: Any) -> Ints:
        rows = np.reshape(batch, (len(batch), len(self.low)))
        return np.asarray(_digits(rows, self.low, self.radices) @ self.weights)

    def decode_batch(self, codes: Ints) -> Any:
        return self._shaped(self._digits_of(codes) + self.low)

    def _digits_of(self, codes: Ints) -> Ints:
        return np.asarray(_digits(codes, 0, self.size)[:, None] // self.weights % self.radices)

    def _shaped(self, rows: Any) -> Any:
        return rows.astype(self.dtype).reshape(len(rows), *self.shape)


class _Bins(_Digits):
    def __init__(self, space: spaces.Box, bins: int, ends: bool) -> None:
        super().__init__(space, 0, bins)
        self.bins, self.ends = bins, ends and bins > 1
        self.bottom, self.top = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        self.scale = bins / np.where(self.top > self.bottom, self.top - self.bottom, 1.0)

    def encode_batch(self, batch: Any) -> Ints:
        rows = np.reshape(batch, (len(batch), len(self.low)))
        if not np.isfinite(rows).all():
            raise ValueError("it is not finite")
        places = np.minimum(np.maximum((rows - self.bottom) * self.scale, 0), self.bins - 1)
        codes: Ints = places.astype(np.int64) @ self.weights
        return codes

    def decode_batch(self, codes: Ints) -> Any:
        digits = self._digits_of(codes)
        shares = digits / (self.bins - 1) if self.ends else (digits + 0.5) / self.bins
        return self._shaped(np.minimum(self.bottom + shares * (self.top - self.bottom), self.top))


class _Product(Codec):
    def __init__(self, parts: dict[Any, Codec], is_tuple: bool) -> None:
        self.is_tuple, self.size = is_tuple, 1
        self.parts = []
        for key, part in parts.items():
            self.parts.append((key, part, self.size))
            self.size = min(self.size * part.size, UNCOUNTABLE)

    def encode(self, element: Any) -> int:
        if len(element) != len(self.parts):
            raise ValueError(f"it has {len(element)} components, not {len(self.parts)}")
        return sum([part.encode(element[key]) * weight for key, part, weight in self.parts])

    def encode_batch(self, batch: Any) -> Ints:
        codes = [part.encode_batch(batch[key]) * weight for key, part, weight in self.parts]
        return np.asarray(np.sum(codes, axis=0))

    def decode_batch(self, codes: Ints) -> Any:
        codes = _digits(codes, 0, self.size)
        batch = {
            key: part.decode_batch(codes // weight % part.size) for key, part, weight in self.parts
        }
        return tuple(batch.values()) if self.is_tuple else batch


def _digits(values: Any, low: Any, radices: Any) -> Ints:
    values = np.asarray(values)
    fractional = (
        values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all()
    )
    if not fractional:
        digits: Ints = values.astype(np.int64) - low
        if not ((digits < 0) | (digits >= radices)).any():
            return digits
    raise ValueError("it is outside the space")
