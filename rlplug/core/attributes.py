"""The one walk over what an object holds, and the state that it finds in an environment."""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from enum import Enum
from functools import partial, reduce
from random import Random
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

Path = tuple[Any, ...]
"""The names, keys and places that lead to a value."""
Entries = Iterable[tuple[Any, Any]]

GENERATORS = (np.random.Generator, np.random.RandomState, Random)
MAX_DEPTH, MAX_ENTRIES = 5, 256
_FIXED = (gymnasium.Space, gymnasium.Env, gymnasium.envs.registration.EnvSpec, type, ModuleType)
_NOT_STATE = ("metadata", "_np_random_seed", "_cached_spec", "_saved_kwargs", "mujoco_renderer")
_BOOKKEEPERS = ("RecordEpisodeStatistics", "Monitor", "PassiveEnvChecker", "OrderEnforcing")


def walk(
    entries: Entries, enter: Callable[[Path, Any], Entries | None], path: Path = ()
) -> Iterator[tuple[Path, Any]]:
    """Each innermost value, with its path. `enter` gives a value's entries, or None for a leaf."""
    for key, value in entries:
        if (inner := enter((*path, key), value)) is None:
            yield (*path, key), value
        else:
            yield from walk(inner, enter, (*path, key))


def attributes_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Enum):
        return {}
    slots = [name for name in getattr(type(value), "__slots__", ()) if hasattr(value, name)]
    held = getattr(value, "__dict__", None)  # A proxy may answer to any name.
    return {name: getattr(value, name) for name in slots} | (held if isinstance(held, dict) else {})


def layers_of(env: Any) -> list[Any]:
    """The wrappers, from the outermost inward."""
    layers = []
    while isinstance(env, gymnasium.Wrapper):
        layers.append(env)
        env = env.env
    return layers


def is_standard(wrapper: Any, names: Container[str]) -> bool:
    """Whether it is Gymnasium's or SB3's own wrapper of one of those names."""
    kind = type(wrapper)
    return (
        kind.__module__.startswith(("gymnasium.", "stable_baselines3.")) and kind.__name__ in names
    )


class Attributes:
    """What an environment and its wrappers hold, also inside lists, dicts and objects.

    A path begins with the number of a layer, counted from the unwrapped environment.
    """

    def __init__(self, env: Any) -> None:
        wrappers = layers_of(env)
        self.layers = [wrappers[-1].env if wrappers else env, *reversed(wrappers)]

    def leaves(self, whole: Container[Path] = ()) -> Iterator[tuple[Path, Any]]:
        """Each innermost value with its path. What `whole` names is not entered."""
        seen: set[int] = set()

        def enter(path: Path, value: Any) -> Entries | None:
            if len(path) == 1:
                inner = {} if is_standard(value, _BOOKKEEPERS) else vars(value)
            elif path[-1] in _NOT_STATE or isinstance(value, _FIXED) or id(value) in seen:
                return ()
            elif path in whole or len(path) > MAX_DEPTH + 1 or not (inner := _entries(value)):
                return () if callable(value) else None
            seen.add(id(value))
            return list(inner.items())

        return walk(enumerate(self.layers), enter)

    def getter(self, path: Path) -> Callable[[], Any]:
        if len(path) == 2:
            return partial(getattr, self.layers[path[0]], path[1], None)
        return lambda: reduce(_part, path, self.layers)

    def setter(self, path: Path) -> Callable[[Any], None]:
        if len(path) == 2:
            return partial(object.__setattr__, self.layers[path[0]], path[1])

        def put(value: Any) -> None:
            holder: Any = reduce(_part, path[:-1], self.layers)
            if isinstance(holder, dict | list | np.ndarray):
                holder[path[-1]] = value
            else:
                object.__setattr__(holder, path[-1], value)

        return put

    @staticmethod
    def name(path: Path) -> str:
        """Such as `tanks[0].level`."""
        return "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path[1:])[1:]

    @staticmethod
    def of_object(value: Any) -> dict[str, Any]:
        """Those in its `__dict__` and its slots."""
        return attributes_of(value)


def _entries(value: Any) -> dict[Any, Any]:
    if isinstance(value, (*GENERATORS, np.ndarray, tuple, set, deque)):
        return {}
    if isinstance(value, list):
        objects = len(value) <= MAX_ENTRIES and all(map(attributes_of, value))
        return dict(enumerate(value)) if objects else {}
    entries = value if isinstance(value, dict) else attributes_of(value)
    return entries if len(entries) <= MAX_ENTRIES else {}


def _part(holder: Any, key: Any) -> Any:
    return holder[key] if isinstance(holder, dict | list | np.ndarray) else getattr(holder, key)
