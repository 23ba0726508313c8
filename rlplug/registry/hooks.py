"""Calls hooks through pluggy, so that a plugin that fails stops nothing else."""

import inspect
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import pluggy

from rlplug import hookspecs
from rlplug.errors import InputError, describe, log, near_miss
from rlplug.registry.sources import Sources

NAMES = [name for name in vars(hookspecs) if name.startswith("rlplug_")]


@dataclass
class Plugin:
    name: str
    source: str
    error: str | None = None
    provides: list[str] = field(default_factory=list)


class Hooks:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._manager = pluggy.PluginManager("rlplug")
        self._manager.add_hookspecs(hookspecs)
        self._deferred: list[tuple[str, Plugin]] = []
        self._names: dict[int, str] = {}

    def add(self, holder: object, name: str, registry: object = None) -> None:
        """Take the hooks of a module or object, and let it fill `registry`."""
        if id(holder) in self._names:
            return
        guarded = _Guarded(holder)
        for attribute in dir(holder):
            if not inspect.isroutine(function := getattr(holder, attribute, None)):
                continue
            options = self._manager.parse_hookimpl_opts(holder, attribute)
            hook = (options and options.get("specname")) or attribute
            if options is None and hook in NAMES:
                raise InputError(f"{attribute} lacks the decorator @rlplug.hookimpl.")
            if options is not None and hook not in NAMES:
                raise InputError(f"there is no hook {hook}.{near_miss(hook, NAMES)}")
            if options is not None:
                # A fault in registering makes the whole plugin broken.
                skipped = hook != "rlplug_register"
                setattr(
                    guarded,
                    attribute,
                    _skipping(function, f"{hook} of {name}") if skipped else function,
                )
        others, self._names[id(holder)] = self._manager.get_plugins(), name
        self._manager.register(guarded, name)
        if registry is not None:
            self._manager.subset_hook_caller("rlplug_register", others)(registry=registry)

    def remove(self, holder: object) -> None:
        if name := self._names.pop(id(holder), None):
            self._manager.unregister(name=name)

    def defer(self, place: str, plugin: Plugin) -> None:
        """Import a module of hooks only when one is first called, so that listing stays quick."""
        self._deferred.append((place, plugin))

    def call(self, hook: str, **arguments: Any) -> Any:
        self.load_deferred()
        return getattr(self._manager.hook, hook)(**arguments)

    def load_deferred(self) -> None:
        while self._deferred:
            place, plugin = self._deferred.pop(0)
            module = None
            try:
                self.add(module := self._sources.load(place), place)
            except Exception as error:
                self.remove(module)
                plugin.error = describe(error)
                log.warning("the hooks in %s are skipped: %s.", place, plugin.error)


class _Guarded:
    """What pluggy holds in place of a plugin."""

    def __init__(self, holder: object) -> None:
        self._holder = holder  # Alive, so that its id stays its own.


def _skipping(function: Callable[..., Any], label: str) -> Callable[..., Any]:
    """`function`, which is reported and skipped once it has raised an error."""
    failed = False

    @contextmanager
    def guard() -> Iterator[None]:
        nonlocal failed
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            failed = True
            log.warning("%s failed and is skipped: %s.", label, describe(error))

    def plain(*arguments: Any) -> Any:
        with guard():
            return None if failed else function(*arguments)
        return None

    def wrapper(*arguments: Any) -> Generator[None, Any, Any]:
        if not failed:
            with guard():
                next(around := function(*arguments))
        result = yield
        if not failed:
            with guard():
                try:
                    around.send(result)
                except StopIteration as end:
                    return end.value
        return result

    return wraps(function)(wrapper if inspect.isgeneratorfunction(function) else plain)
