"""All that changes in an environment, as one row of numbers that can be read and written."""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.fields import Field, Misfit, field_for
from rlplug_solvers.signals import Restart
from rlplug_solvers.signatures import signature

Path = tuple[Any, ...]
GENERATORS = (np.random.Generator, np.random.RandomState, Random)
MAX_COLUMNS = 2048
OWN: Path = (0, "coordinates()")
"""The path of what the capability `Coordinates` reads and writes."""


class Watch:
    """Notes which attributes change, with samples of their values. It outlives a `Restart`."""

    def __init__(self, inquiry: rlplug.Inquiry) -> None:
        self._saved, self._own = inquiry.saved, inquiry.coordinates
        self.samples: dict[Path, list[Any]] = {}
        self.drop_logs = True
        self._whole: set[Path] = set()

    def values(self, env: Any) -> dict[Path, Any]:
        held = rlplug.Attributes(env)
        layers, found = held.layers, held.leaves(self._whole)
        values = {path: value for path, value in found if not isinstance(value, GENERATORS)}
        # These come last, so that they overrule the attributes that they set.
        for name in self._saved:
            if name not in vars(layers[0]) and hasattr(layers[0], name):
                values[0, name] = getattr(layers[0], name)
        return values | ({OWN: np.array(self._own.read(layers[0]), float)} if self._own else {})

    def constants(self, env: Any) -> dict[Path, tuple[Any, Any]]:
        """The signature and the value of each attribute that is not known to change."""
        values = self.values(env).items()
        return {p: (signature(v), v) for p, v in values if p not in self.samples}

    def compare(self, before: dict[Path, tuple[Any, Any]], env: Any) -> bool:
        """Whether one of those has changed. It is then known to."""
        now = self.constants(env)
        before = {path: entry for path, entry in before.items() if path not in self.samples}
        # A container whose entries come and go is one value.
        if loose := {p for p in before.keys() ^ now.keys() if len(p) > 2} | {
            p for p in self.samples if len(p) > 2 and not _exists(env, p)
        }:
            for path in loose:
                self.take_whole(path[:-1], env)
            return True
        changed = [p for p in now if p not in before or before[p][0] != now[p][0]]
        for path in changed:
            self.add(path, *([before[path][1]] if path in before else []), now[path][1])
        return bool(changed)

    def add(self, path: Path, *values: Any) -> None:
        try:
            self.samples.setdefault(path, []).extend(copy.deepcopy(values))
        except Exception:
            raise rlplug.NoOptimum(
                f"its attribute {rlplug.Attributes.name(path)} changes, and cannot be copied"
            ) from None

    def sample(self, env: Any) -> None:
        for path, value in self.values(env).items():
            if path in self.samples:
                self.add(path, value)

    def access(self, env: Any, path: Path) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        if path == OWN and self._own:
            return partial(self._own.read, env.unwrapped), partial(self._own.write, env.unwrapped)
        held = rlplug.Attributes(env)
        return held.getter(path), held.setter(path)

    def take_whole(self, path: Path, env: Any) -> None:
        while len(path) > 2 and not _exists(env, path):
            path = path[:-1]
        if not any(path[: len(other)] == other for other in self._whole):
            self._whole.add(path)
            self.samples = {p: s for p, s in self.samples.items() if p[: len(path)] != path}
            self.add(path, self.access(env, path)[0]())


def _exists(env: Any, path: Path) -> bool:
    with suppress(AttributeError, LookupError):
        rlplug.Attributes(env).getter(path)()
        return True
    return False


class Layout:
    def __init__(self, watch: Watch, env: Any) -> None:
        self.watch = watch
        self.paths = [path for path in watch.values(env) if path in watch.samples]
        self.fields: list[Field] = [
            field_for(watch.samples[p], watch.drop_logs) for p in self.paths
        ]
        widths = [len(field.whole) for field in self.fields]
        self.width = sum(widths)
        if self.width > MAX_COLUMNS:
            raise rlplug.NoOptimum(
                f"{self.width:,} numbers change in it, and the limit is {MAX_COLUMNS:,}"
            )
        self.owner = np.repeat(np.arange(len(widths)), widths)
        self.spans = [slice(end - n, end) for n, end in zip(widths, np.cumsum(widths), strict=True)]
        self.whole = np.concatenate([np.zeros(0, bool), *(field.whole for field in self.fields)])

    @property
    def logs(self) -> list[str]:
        pairs = zip(self.paths, self.fields, strict=True)
        return [rlplug.Attributes.name(path) for path, field in pairs if not len(field.whole)]

    def label(self, column: int) -> str:
        span, name = self.spans[self.owner[column]], self.paths[self.owner[column]]
        index = f"[{column - span.start}]" if span.stop - span.start > 1 else ""
        return rlplug.Attributes.name(name).removesuffix("()") + index

    def columns(self, labels: Iterable[str]) -> Ints:
        wanted = set(labels)
        return np.array([n for n in range(self.width) if self.label(n) in wanted], np.intp)

    def sampled_columns(self) -> list[Floats]:
        """For each column, the values that it had in the samples."""
        found: list[Floats] = []
        for path, field in zip(self.paths, self.fields, strict=True):
            found += list(field.encode(list(map(field.keep, self.watch.samples[path]))).T)
        return found


class Port:
    """Reads some `columns` of one instance, and writes all."""

    def __init__(self, layout: Layout, env: Any, columns: Ints | None = None) -> None:
        self._layout, self._env = layout, env
        self._columns = np.arange(layout.width) if columns is None else columns
        self._read = np.unique(layout.owner[self._columns]).tolist()
        access = [layout.watch.access(env, path) for path in layout.paths]
        self.setters = [put for _, put in access]
        self._getters = [(n, layout.fields[n].keep, access[n][0]) for n in self._read]
        held = np.flatnonzero(np.isin(layout.owner, self._read))
        self._picked = np.searchsorted(held, self._columns)

    def peek(self) -> list[Any]:
        """What `rows` turns into a row."""
        kept = []
        for number, keep, get in self._getters:
            try:
                kept.append(keep(get()))
            except Misfit as misfit:
                raise self._relay(number, misfit) from None
            except (AttributeError, LookupError):
                self._layout.watch.take_whole(self._layout.paths[number][:-1], self._env)
                raise Restart from None
        return kept

    def rows(self, peeked: list[list[Any]]) -> Floats:
        parts = [np.zeros((len(peeked), 0))]
        for number, kept in zip(self._read, zip(*peeked, strict=True), strict=False):
            try:
                parts.append(self._layout.fields[number].encode(list(kept)))
            except Misfit as misfit:
                raise self._relay(number, misfit) from None
        if not peeked:
            return np.zeros((0, len(self._columns)))
        return np.concatenate(parts, axis=1)[:, self._picked]

    def values(self, rows: Floats) -> Iterable[tuple[Any, ...]]:
        """For each whole row, what the `setters` take."""
        pairs = zip(self._layout.fields, self._layout.spans, strict=True)
        decoded = [field.decode(rows[:, span]) for field, span in pairs]
        return zip(*decoded, strict=True) if decoded else [()] * len(rows)

    def write(self, row: Floats) -> None:
        for put, value in zip(self.setters, next(iter(self.values(row[None]))), strict=True):
            put(value)

    def _relay(self, number: int, misfit: Misfit) -> Restart:
        self._layout.watch.add(self._layout.paths[number], misfit.args[0])
        return Restart()
