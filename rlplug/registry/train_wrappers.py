"""Gymnasium wrappers that training sees, and scoring does not."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from rlplug.core.capabilities import Env
from rlplug.core.spaces import show
from rlplug.errors import InputError, describe
from rlplug.registry.edits import Snapshot
from rlplug.registry.environments import name_of
from rlplug.registry.registry import Registry
from rlplug.registry.sources import as_file_target, is_file_target, split_target
from rlplug.registry.user_files import pack, unpack


@dataclass(frozen=True)
class Wrappers:
    """From the innermost outward. It can be sent to another process."""

    makers: tuple[Any, ...]
    snapshot: Snapshot

    def __call__(self, env: Env) -> Env:
        for make in self.makers:
            try:
                inner, env = env, make(env)
            except Exception as error:
                raise InputError(
                    f"cannot wrap the environment in {name_of(make)}: {describe(error)}.\n"
                    "It is called with the environment alone."
                ) from error
            _check(name_of(make), inner, env)
        return env

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self.snapshot, pack(self.makers))


def find_wrappers(registry: Registry, given: list[Any]) -> Wrappers:
    """Each is `FILE.py:Class`, `module:Class`, or a class or function that takes an environment."""
    makers = []
    for one in given:
        if isinstance(one, str) and not is_file_target(one := as_file_target(one)):
            if ":" not in one:
                raise InputError(f"--train-wrapper takes FILE.py:Class or module:Class, not {one}.")
            registry.sources.allow_module(split_target(one)[0])
        makers.append(registry.sources.resolve(one, gymnasium.Wrapper))
    return Wrappers(tuple(makers), Snapshot.of(*makers))


def _check(name: str, inner: Env, env: Any) -> None:
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{name} is no wrapper: given an environment, it must return one.")
    for side in ("observation_space", "action_space"):
        if (own := getattr(env, side)) != getattr(inner, side):
            raise InputError(
                f"{name} changes the {side} to {show(own)}, so the policy could not be scored"
                " without it. Make it a part of the environment."
            )


def _unpacked(snapshot: Snapshot, packed: bytes) -> Wrappers:
    snapshot.apply()
    return Wrappers(unpack(packed), snapshot)
