"""A registry that lasts for one test."""

from collections.abc import Iterator
from contextlib import contextmanager

import gymnasium

from rlplug.hookspecs import hookimpl
from rlplug.registry.discovery import ambient_plugins
from rlplug.registry.gymnasium_ids import forget_id
from rlplug.registry.registry import Registry


@contextmanager
def isolated_registry() -> Iterator[Registry]:
    """What is added to it is found by `rlplug.train` and the rest, until the block ends."""
    own, ids = Registry(source="the isolated registry"), set(gymnasium.registry)

    class Entries:
        @hookimpl
        def rlplug_register(self, registry: Registry) -> None:
            registry.merge(own)
            registry.hook_modules += own.hook_modules

    ambient_plugins.append(plugin := Entries())
    try:
        yield own
    finally:
        ambient_plugins.remove(plugin)
        for name in gymnasium.registry.keys() - ids:
            forget_id(name)
