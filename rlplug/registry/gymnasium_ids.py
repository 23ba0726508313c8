"""Tells Gymnasium the ids of registered environments, without importing them."""

import warnings
from typing import Any

import gymnasium

from rlplug.registry.manifest import EnvEntry
from rlplug.registry.registry import NameTaken, Registry
from rlplug.registry.sources import Sources, is_file_target

_ours: dict[str, EnvEntry] = {}


def register_ids(registry: Registry) -> None:
    for entry in registry.envs.values():
        if entry.id is None or _ours.get(entry.id) == entry:
            continue
        if entry.id in gymnasium.registry and entry.id not in _ours:
            raise NameTaken(f"{registry.source} registers the id {entry.id}, which Gymnasium has.")
        with warnings.catch_warnings(action="ignore"):
            gymnasium.register(entry.id, **_arguments(entry, registry.sources))
        _ours[entry.id] = entry


def _arguments(entry: EnvEntry, sources: Sources) -> dict[str, Any]:
    target, limit, options = entry.target, entry.max_episode_steps, entry.options
    creator: Any = target
    if isinstance(target, str) and is_file_target(target):

        def creator(**options: Any) -> Any:
            return sources.resolve(target, gymnasium.Env)(**options)

    elif isinstance(target, str) and target in gymnasium.registry:
        spec = gymnasium.registry[target]
        creator = spec.entry_point
        limit = limit or spec.max_episode_steps
        options = spec.kwargs | options
    return {
        "entry_point": creator,
        "vector_entry_point": entry.vector_target,
        "max_episode_steps": limit,
        "kwargs": options,
    }


def forget_id(name: str) -> None:
    del gymnasium.registry[name]
    _ours.pop(name, None)
