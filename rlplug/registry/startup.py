"""Registers the Gymnasium ids when rlplug is imported, in whichever order imports happen."""

import inspect
from importlib.machinery import ModuleSpec
from typing import Any

from rlplug.registry.discovery import discover, entry_points


def register_installed_ids() -> None:
    """A plugin that is itself importing rlplug is still half empty.

    Then try again once it is whole.
    """
    registry = discover(quiet=True)
    importing = _innermost_import()
    unfinished = any(plugin.error or not plugin.provides for plugin in registry.plugins)
    if importing and unfinished and entry_points():
        importing.__class__ = _Watched


class _Watched(ModuleSpec):
    """The import system clears `_initializing` when a module's code has run.

    It has no other signal.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "_initializing" and not value:
            object.__setattr__(self, "__class__", ModuleSpec)
            register_installed_ids()


def _innermost_import() -> ModuleSpec | None:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        spec = frame.f_globals.get("__spec__")
        if (
            type(spec) is ModuleSpec
            and getattr(spec, "_initializing", False)
            and spec.name != "rlplug"
        ):
            return spec
    return None
