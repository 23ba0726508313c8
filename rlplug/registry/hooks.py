"""Calls hooks through pluggy, so that a plugin that fails stops nothing else."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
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
        self._failed: set[tuple[str, str]] = set()

    def add(self, holder: object, name: str) -> list[pluggy.HookImpl]:
        """Take the hooks of a module or object, and give back its `rlplug_register`, if any."""
        if self._manager.is_registered(holder):
            return []
        for attribute in dir(holder):
            if not inspect.isroutine(getattr(holder, attribute, None)):
                continue
            options = self._manager.parse_hookimpl_opts(holder, attribute)
            hook = (options and options.get("specname")) or attribute
            if options is None and hook in NAMES:
                raise InputError(f"{attribute} lacks the decorator @rlplug.hookimpl.")
            if options is not None and hook not in NAMES:
                raise InputError(f"there is no hook {hook}.{near_miss(hook, NAMES)}")
        try:
            self._manager.register(holder, name)
        except pluggy.PluginValidationError:
            self.remove(holder)
            raise
        return [i for i in self._manager.hook.rlplug_register.get_hookimpls() if i.plugin is holder]

    def remove(self, holder: object) -> None:
        if self._manager.is_registered(holder):
            self._manager.unregister(holder)

    def defer(self, place: str, plugin: Plugin) -> None:
        """Import a module of hooks only when one is first called, so that listing stays quick."""
        self._deferred.append((place, plugin))

    def answers(self, hook: str, **arguments: Any) -> Iterator[Any]:
        """Each answer that is not None, the latest plugin's first."""
        self.load_deferred()
        for implementation in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            if (key := (implementation.plugin_name, hook)) in self._failed:
                continue
            try:
                answer = call(implementation, arguments)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                self._failed.add(key)
                log.warning("%s of %s failed and is skipped: %s.", hook, key[0], describe(error))
            else:
                if answer is not None:
                    yield answer

    def load_deferred(self) -> None:
        while self._deferred:
            place, plugin = self._deferred.pop(0)
            try:
                self.add(self._sources.load(place), place)
            except Exception as error:
                plugin.error = describe(error)
                log.warning("the hooks in %s are skipped: %s.", place, plugin.error)


def call(implementation: pluggy.HookImpl, arguments: dict[str, Any]) -> Any:
    return implementation.function(*(arguments[name] for name in implementation.argnames))
