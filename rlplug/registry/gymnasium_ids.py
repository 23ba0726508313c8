"""Tells Gymnasium the ids of registered environments, without importing them."""

import warnings
from typing import Any

import gymnasium
from gymnasium.envs.registration import WrapperSpec
from gymnasium.wrappers import TimeLimit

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
    vector: Any = entry.vector_target
    if isinstance(vector, str) and is_file_target(vector):

        def vector(**options: Any) -> Any:
            return sources.resolve(entry.vector_target, ())(**options)

    # Gymnasium cannot combine further wrappers with a vector form.
    adapts = limit is not None and vector is None
    return {
        "entry_point": creator,
        "vector_entry_point": vector,
        "max_episode_steps": _Registered(limit) if limit and adapts else limit,
        "additional_wrappers": (_OWN_LIMIT,) if adapts else (),
        "kwargs": options,
    }


class _Registered(int):
    """A time limit that the caller of `gymnasium.make` did not choose."""


def with_own_limit(env: Any) -> Any:
    """An environment may work out its time limit from its options, which a registry cannot."""
    own = env.unwrapped.metadata.get("max_episode_steps")
    if own and type(env) is TimeLimit and isinstance(env._max_episode_steps, _Registered):
        return TimeLimit(env.env, own)
    return env


_OWN_LIMIT = WrapperSpec("OwnTimeLimit", f"{__name__}:with_own_limit", {})


def forget_id(name: str) -> None:
    del gymnasium.registry[name]
    _ours.pop(name, None)
