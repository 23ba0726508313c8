"""An attribute that changes, as some columns of numbers from which it can be set again."""

import copy
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from rlplug import Bools, Floats
from rlplug_solvers.signatures import frozen

LONGEST_LIST = 200
_NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)


class Misfit(Exception):
    """A field met the value `args[0]`, which it cannot hold."""


class Field:
    """As it stands, a log: a list that only grows. It has no columns, and is set to its start."""

    whole: Bools = np.zeros(0, bool)
    """Which of its columns hold integers."""
    copied = 0
    """The bytes of the largest value that had to be copied as an object."""

    def __init__(self, samples: Sequence[Any]) -> None:
        self._start = min(samples, key=lambda one: len(one) if hasattr(one, "__len__") else np.inf)

    def keep(self, value: Any) -> Any:
        """What `encode` needs of a value, which the environment may go on to change."""
        return None

    def encode(self, kept: list[Any]) -> Floats:
        return np.zeros((len(kept), 0))

    def decode(self, columns: Floats) -> list[Any]:
        return [copy.copy(self._start) for _ in columns]


class Numbers(Field):
    """A number, or an array, list or tuple of a fixed shape."""

    def __init__(self, samples: Sequence[Any]) -> None:
        arrays = [np.asarray(sample) for sample in samples]
        # A state often starts as the integer 0, and is of its lasting type only after a step.
        widest = max(reversed(range(len(arrays))), key=lambda n: "biufc".find(arrays[n].dtype.kind))
        self._like, self._shape = samples[widest], arrays[0].shape
        self._complex = arrays[widest].dtype.kind == "c"
        self.whole = np.full(arrays[0].size * (1 + self._complex), True)
        for sample, array in zip(samples, arrays, strict=True):
            mixed = array.ndim == 1 and not (isinstance(sample, np.ndarray) or self._complex)
            kinds = [np.asarray(part).dtype.kind for part in (sample if mixed else [sample])]
            self.whole &= [kind in "biu" for kind in kinds]
        if isinstance(self._like, (*_NUMBERS, tuple)):
            self.keep = _itself  # type: ignore[method-assign]

    @staticmethod
    def hold(samples: Sequence[Any]) -> bool:
        if not all(
            isinstance(s, (*_NUMBERS, complex, np.ndarray, list, tuple, deque)) for s in samples
        ):
            return False
        try:
            arrays = [np.asarray(sample) for sample in samples]
        except ValueError:
            return False
        shapes = {array.shape for array in arrays}
        return len(shapes) == 1 and all(a.dtype.kind in "biufc" and a.size for a in arrays)

    def keep(self, value: Any) -> Any:
        return np.array(value)

    def encode(self, kept: list[Any]) -> Floats:
        try:
            array = np.array(kept)
            fits = (
                array.shape[1:] == self._shape and array.dtype.kind in "biuf" + "c" * self._complex
            )
        except ValueError:
            fits = False
        if not fits:
            raise Misfit(next(one for one in kept if not self._fits(one)))
        array = array.reshape(len(kept), -1)
        columns = array.astype(complex).view(float) if self._complex else array.astype(float)
        if (broken := (columns[:, self.whole] % 1 > 0).any(axis=1)).any():
            raise Misfit(kept[int(broken.argmax())])
        return columns

    def _fits(self, value: Any) -> bool:
        return self.hold([self._like, value]) and (self._complex or not np.iscomplexobj(value))

    def decode(self, columns: Floats) -> list[Any]:
        like = self._like
        values = np.ascontiguousarray(columns).view(complex) if self._complex else columns
        shaped = values.reshape(len(columns), *self._shape).astype(np.asarray(like).dtype)
        if isinstance(like, np.ndarray | np.generic):
            return list(shaped)
        plain: list[Any] = shaped.tolist()
        if not self._shape:
            return plain
        if len(self._shape) == 1 and self.whole.any():
            plain = [
                [int(x) if w else x for x, w in zip(row, self.whole, strict=True)] for row in plain
            ]
        elif isinstance(like[0], np.ndarray):
            plain = [list(row) for row in shaped]
        elif isinstance(like[0], tuple):
            plain = [list(map(tuple, row)) for row in plain]
        return list(map(_container_like(like), plain))


class Opaque(Field):
    """Any other value: a word, a set, a queue. Its one column numbers those that were seen."""

    whole = np.ones(1, bool)

    def __init__(self, samples: Sequence[Any]) -> None:
        self._numbers: dict[Any, int] = {}
        self._values: list[Any] = []

    def keep(self, value: Any) -> Any:
        if _is_long(value):
            raise Misfit(value)
        if (key := frozen(value)) not in self._numbers:
            self._numbers[key] = len(self._values)
            self._values.append(copy.deepcopy(value))
            with suppress(Exception):  # Not all that can be copied can be pickled.
                self.copied = max(self.copied, len(pickle.dumps(value)))
        return self._numbers[key]

    def encode(self, kept: list[Any]) -> Floats:
        return np.array(kept, float)[:, None]

    def decode(self, columns: Floats) -> list[Any]:
        values = (self._values[number] for number in columns[:, 0].astype(int).tolist())
        return [v if v is None or isinstance(v, str) else copy.deepcopy(v) for v in values]


def field_for(samples: Sequence[Any], drop_logs: bool) -> Field:
    if Numbers.hold(samples):
        return Numbers(samples)
    if any(map(_is_long, samples)) or (drop_logs and _grows(samples)):
        return Field(samples)
    return Opaque(samples)


def _is_long(value: Any) -> bool:
    return isinstance(value, list | dict | deque | set) and len(value) > LONGEST_LIST


def _grows(samples: Sequence[Any]) -> bool:
    if not all(isinstance(sample, list | deque | dict) for sample in samples):
        return False
    longer = [len(after) > len(before) for before, after in pairwise(samples) if len(after) > 1]
    return len(longer) > 3 and all(longer)


def _container_like(like: Any) -> Callable[[list[Any]], Any]:
    if isinstance(like, deque):
        return lambda parts: deque(parts, like.maxlen)
    return getattr(like, "_make", type(like))


def _itself(value: Any) -> Any:
    return value.copy() if type(value) is np.ndarray else value
