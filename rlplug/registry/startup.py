"""Registers the Gymnasium ids when rlplug is imported, in whichever order imports happen."""

import builtins
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from types import FunctionType
from typing import Any, TypeVar, overload

from rlplug import hookspecs
from rlplug.registry.discovery import discover
from rlplug.registry.gymnasium_ids import register_ids
from rlplug.registry.hooks import Plugin
from rlplug.registry.registry import Registry

F = TypeVar("F", bound=Callable[..., Any])

_unfinished: list[Plugin] = []


def register_installed_ids() -> None:
    plugins = discover(quiet=True).plugins
    _unfinished[:] = [plugin for plugin in plugins if plugin.error or not plugin.provides]


@overload
def hookimpl(function: F, **options: Any) -> F: ...
@overload
def hookimpl(function: None = None, **options: Any) -> Callable[[F], F]: ...
def hookimpl(function: Any = None, **options: Any) -> Any:
    """Marks the implementation of a hook. It takes the options of pluggy's marker.

    A plugin whose own import brought in rlplug was still half empty when the ids were registered,
    so its ids are registered here.
    """
    if function is None:
        return partial(hookimpl, **options)
    hookspecs.hookimpl(function, **options)
    if _unfinished and function.__qualname__ == "rlplug_register":
        # Every command reports a fault in the plugin.
        with suppress(Exception, SystemExit), redirect_stdout(sys.stderr):
            _with_later_names(function)(registry := Registry())
            register_ids(registry)
    return function


def _with_later_names(function: FunctionType) -> FunctionType:
    """A class that its module has yet to define is named as "module:Class"."""
    later = {name: f"{function.__module__}:{name}" for name in function.__code__.co_names}
    return FunctionType(function.__code__, later | vars(builtins) | function.__globals__)
