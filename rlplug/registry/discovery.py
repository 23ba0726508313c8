"""Fills a registry from the built-in file, installed plugins, and what the user names."""

import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from rlplug.errors import InputError, describe, log, near_miss
from rlplug.registry.gymnasium_ids import register_ids
from rlplug.registry.hooks import Plugin
from rlplug.registry.manifest import Manifest, read_manifest
from rlplug.registry.registry import NameTaken, Registry
from rlplug.registry.sources import Sources, split_target
from rlplug.text import decode

ambient_plugins: list[Any] = []
"""Plugins that every discovery includes, such as the command line's progress display."""


def discover(
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    sources: Sources | None = None,
    quiet: bool = False,
) -> Registry:
    """`plugins` are Python files, module names, or objects with hooks."""
    registry = Registry(sources)
    manifest, folder = _built_in()
    _add(registry, Plugin("rlplug", "built in"), lambda part: part.add_manifest(manifest, folder))
    for point in entry_points():
        origin = f"{point.dist.name} {point.dist.version}" if point.dist else point.value
        _add_hooks(registry, Plugin(point.name, origin), point.load, strict=False)
    for holder in [*ambient_plugins, *dict.fromkeys(plugins)]:
        if isinstance(holder, str | Path):
            _add_named_plugin(registry, str(holder))
        else:
            plugin = Plugin(getattr(holder, "__name__", type(holder).__name__), "this program")
            _add_hooks(registry, plugin, partial(lambda given: given, holder))
    for path in dict.fromkeys(Path(path).expanduser().absolute() for path in registries):
        _add_registry_file(registry, path)
    for name in {preset.agent for preset in registry.presets} - registry.agents.keys():
        if (hint := near_miss(name, registry.agents)) and not quiet:
            log.warning("there are presets for %s, which is no agent.%s", name, hint)
    for plugin in registry.plugins:
        if plugin.error and not quiet:
            log.warning("the plugin %s is broken and skipped: %s.", plugin.name, plugin.error)
    return registry


@cache
def _built_in() -> tuple[Manifest, Path]:
    package = Path(__file__).parents[1]
    # An editable install leaves the file at the top of the repository.
    path = package / "registry.toml"
    path = path if path.exists() else package.parent / path.name
    return read_manifest(path.read_text("utf-8"), path), path.parent


def built_in_packages() -> set[str]:
    manifest = _built_in()[0]
    entries = [*manifest.agents.values(), *manifest.envs.values()]
    return {
        str(place).partition(".")[0] for place in [*manifest.hooks, *(e.target for e in entries)]
    }


@cache
def entry_points() -> list[metadata.EntryPoint]:
    return sorted(
        metadata.entry_points(group="rlplug"), key=lambda point: (point.name, point.value)
    )


def _add_named_plugin(registry: Registry, place: str) -> None:
    if place.endswith(".py"):
        place = str(Path(place).expanduser().absolute())
        registry.sources.read_code(Path(place))
    elif not all(word.isidentifier() for word in place.split(".")) or place.endswith(".toml"):
        raise InputError(
            f"the plugin {place} is neither a .py file nor a module. For a TOML file, use"
            " --registry."
        )
    else:
        registry.sources.allow_module(place)
        registry.sources.load(place)
    if all(plugin.source != place for plugin in registry.plugins):
        name = Path(place).stem if place.endswith(".py") else place
        _add_hooks(registry, Plugin(name, place), partial(registry.sources.load, place))


def _add_registry_file(registry: Registry, path: Path) -> None:
    manifest = read_manifest(decode(registry.sources.read_code(path), path), path)
    plugin = Plugin(path.name, str(path))
    _add(registry, plugin, lambda part: part.add_manifest(manifest, path.parent))


def _add_hooks(
    registry: Registry, plugin: Plugin, load: Callable[[], Any], strict: bool = True
) -> None:
    holder = None

    def fill(part: Registry) -> None:
        nonlocal holder
        holder = load()
        registry.hooks.add(holder, f"{plugin.name} ({plugin.source}) #{id(holder)}", part)

    try:
        # What a plugin prints must not end up inside `--json` output.
        with redirect_stdout(sys.stderr):
            _add(registry, plugin, fill)
    except (Exception, SystemExit) as error:
        if strict and isinstance(error, NameTaken):
            raise
        registry.hooks.remove(holder)
        plugin.error = describe(error) + _place_of(error, plugin.source)
        registry.plugins.append(plugin)


def _add(registry: Registry, plugin: Plugin, fill: Callable[[Registry], None]) -> None:
    part = Registry(registry.sources, "rlplug" if plugin.source == "built in" else plugin.source)
    fill(part)
    registry.merge(part)
    register_ids(part)
    for place in part.hook_modules:
        registry.hooks.defer(split_target(place)[0], plugin)
    plugin.provides = [name for kind, name in part.origins if kind != "ids"]
    registry.plugins.append(plugin)


def _place_of(error: BaseException, path: str) -> str:
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == path]
    return f" (line {lines[-1]})" if lines else ""
