"""A hash of code and data as they are in memory, and the user's modules that it reaches."""

import hashlib
import logging
import pickle
import sys
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rlplug.core.attributes import GENERATORS, Entries, Path, attributes_of, walk
from rlplug.core.libraries import is_installed
from rlplug.registry.discovery import built_in_packages

MAX_DEPTH, MAX_ENTRIES = 16, 1000
"""What lies deeper, or is longer, is hashed by its pickle."""
_PLAIN = (type(None), int, float, complex, str, bytes, Enum, np.generic)
_PASSING = ("_np_random", "_np_random_seed", "_cached_spec", "_abc_impl", "_abc_data")


class Identity:
    """`homes` are modules that count as the user's though they are installed."""

    def __init__(self, homes: Collection[str]) -> None:
        self._homes, self._ours = homes, {"rlplug", *built_in_packages()}
        self.modules: dict[str, ModuleType] = {}
        """The user's that were met."""
        self.libraries: dict[str, str] = {}
        """The version and place of each package that was met."""

    def of(self, thing: Any) -> str:
        digest, seen = hashlib.sha256(), dict[int, Any]()

        def enter(path: Path, value: Any) -> Entries | None:
            if isinstance(value, _PLAIN) or len(path) > MAX_DEPTH:
                return None
            entries = None
            with suppress(Exception):  # A proxy or a lazy object may fail when it is looked at.
                entries = self._entries(value)
            if entries is None:
                return None
            known, seen[id(value)] = id(value) in seen, value
            return () if known else entries

        for path, leaf in walk([(0, thing)], enter):
            digest.update(repr(path).encode(errors="replace") + _content(leaf))
        return digest.hexdigest()[:20]

    def _is_users(self, name: Any) -> bool:
        """A script or a notebook is the user's too, but only what is used of it counts."""
        module = sys.modules.get(name) if isinstance(name, str) else None
        if module is None or name == "__main__":
            return True
        top, file = name.partition(".")[0], getattr(module, "__file__", None)
        if top not in self._ours and (name in self._homes or (file and not is_installed(file))):
            self.modules[name] = module
            return True
        package = vars(sys.modules.get(top, module))
        self.libraries[top] = f"{package.get('__version__')} {package.get('__file__')}"
        return False

    def _entries(self, value: Any) -> Entries | None:
        if isinstance(value, ModuleType):
            self._is_users(value.__name__)
            return [("module", value.__name__)]
        if isinstance(value, type):
            inner = [*members_of(value), ("bases", value.__bases__)] * self._is_users(
                value.__module__
            )
            return [("class", value.__qualname__), *inner]
        if isinstance(value, FunctionType):
            return self._of_function(value)
        if isinstance(value, (*GENERATORS, logging.Logger)):
            return ()
        if callable(value) and isinstance(getattr(value, "__self__", None), GENERATORS):
            return [("draw", value.__name__)]  # Its pickle would hold the generator's state.
        if isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy"):
            return None
        if isinstance(value, Mapping | list | tuple | deque | set | frozenset):
            if len(value) > MAX_ENTRIES and not isinstance(value, set | frozenset):
                return None
            if isinstance(value, Mapping):
                return [(self._key(key), part) for key, part in value.items()]
            ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            return [("length", len(value)), *enumerate(ordered)]
        if names := _INSIDES.get(type(value)):
            return [(name, getattr(value, name)) for name in names]
        held = {n: part for n, part in attributes_of(value).items() if n not in _PASSING}
        return [("type", type(value)), *held.items()] if held else None

    def _key(self, key: Any) -> Any:
        return key if isinstance(key, _PLAIN) else self.of(key)

    def _of_function(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        yield "function", function.__qualname__
        yield "defaults", (function.__defaults__, function.__kwdefaults__)
        for number, cell in enumerate(function.__closure__ or ()):
            with suppress(ValueError):  # An empty cell.
                yield f"cell {number}", cell.cell_contents
        home = function.__globals__.get("__name__")
        if self._is_users(home):
            yield "code", function.__code__
            for name in sorted(_names_in(function.__code__)):
                if name in sys.modules:  # It may be imported within the function.
                    self._is_users(name)
                if home not in self.modules and name in function.__globals__:
                    yield name, function.__globals__[name]


_INSIDES: dict[type, tuple[str, ...]] = {
    CodeType: ("co_code", "co_consts", "co_names"),
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
}


def members_of(holder: type | ModuleType) -> list[tuple[str, Any]]:
    """Without what Python keeps for itself."""
    return [
        (name, value)
        for name, value in list(vars(holder).items())
        if name not in _PASSING and (isinstance(value, FunctionType) or not name.startswith("__"))
    ]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*inner)


def _content(leaf: Any) -> bytes:
    if isinstance(leaf, _PLAIN):
        return repr(leaf).encode(errors="replace")
    try:
        return pickle.dumps(leaf, 5)
    except Exception:
        return type(leaf).__qualname__.encode()
