"""From what the user calls an environment to something that builds it."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from rlplug.archive import to_json
from rlplug.core.capabilities import Env
from rlplug.core.config import Config
from rlplug.core.old_gym import OldGym, is_env_class, is_space
from rlplug.core.signatures import parameters_of
from rlplug.core.values import Typed, parse_value
from rlplug.errors import InputError, describe, near_miss, unknown_option
from rlplug.mdp.model import FiniteModel
from rlplug.registry.instances import copier
from rlplug.registry.lanes import one_lane
from rlplug.registry.manifest import EnvEntry
from rlplug.registry.registry import Registry
from rlplug.registry.sources import ENVS, as_file_target, is_file_target, split_target
from rlplug.secrecy import notice
from rlplug.simulation.envs.dynamics_env import ModelEnv
from rlplug.simulation.envs.lanes import FirstLane

_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


@dataclass(frozen=True)
class EnvSource:
    name: str
    entry: EnvEntry
    create: Callable[..., Any]
    """Builds the environment from its options, without a time limit."""
    creator: Any
    """The class or function whose signature or `Config` tells the options."""
    horizon: int | None

    @property
    def config(self) -> type[Config] | None:
        """The class's `Config`, unless a subclass has a constructor with options of its own."""
        for owner in getattr(self.creator, "__mro__", ()):
            config = vars(owner).get("Config")
            if isinstance(config, type) and issubclass(config, Config):
                return config
            if "__init__" in vars(owner):
                break
        return None

    @property
    def file_options(self) -> tuple[str, ...]:
        """The options that may name a file. A run keeps a copy of it."""
        metadata = getattr(self.creator, "metadata", None)
        return tuple(metadata.get("files", ())) if isinstance(metadata, dict) else ()

    def options(self) -> list[dict[str, Any]]:
        if self.config:
            listed = self.config.options()
        else:
            listed = [
                {"name": name, "default": None if p.default is p.empty else p.default, "help": ""}
                for name, p in self._parameters().items()
                if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and name != "render_mode"
            ]
        return [
            row | {"default": self.entry.options.get(row["name"], row["default"])} for row in listed
        ]

    def checked(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The options to build with: all if it has a `Config`, else those that are set."""
        settings = {**self.entry.options, **settings}
        if self.config:
            return self.config.checked(settings, self.name).model_dump()
        for name in settings:
            if not self.takes(name):
                raise unknown_option(self.name, name, [row["name"] for row in self.options()])
        declared = self._parameters()
        notice(
            options := {n: _as_declared(value, declared.get(n)) for n, value in settings.items()}
        )
        return options

    @property
    def is_vector(self) -> bool:
        """A function that takes `num_envs` is taken to make a `VectorEnv`."""
        return not isinstance(self.creator, type) or issubclass(self.creator, VectorEnv)

    def declares(self, option: str) -> bool:
        return option in (self.config.model_fields if self.config else self._parameters())

    def takes(self, option: str) -> bool:
        parameters = self._parameters()
        return option in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    def build(
        self, options: Mapping[str, Any], render_mode: str | None = None, first: bool = False
    ) -> Env:
        takes_mode = self.takes("render_mode")
        mode: dict[str, Any] = {"render_mode": render_mode} if render_mode and takes_mode else {}
        if self.declares("num_envs") and "num_envs" not in options and self.is_vector:
            mode["num_envs"] = 1
        try:
            env = self.create(**(copy.deepcopy(self._mutable_defaults() | dict(options)) | mode))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            given = ", ".join(f"{name}={value!r}" for name, value in options.items())
            subject = f"{self.name} with {given}" if given else self.name
            raise InputError(f"cannot build {subject}: {describe(error)}.") from error
        if isinstance(env, FiniteModel):
            return ModelEnv(env, render_mode=render_mode)
        if isinstance(env, SyncVectorEnv | AsyncVectorEnv):
            with closing(env):
                make = one_lane(self.name, env, compared=first)
            env = make()
        if isinstance(env, VectorEnv):
            return FirstLane(env)
        if not is_env_class(type(env)):
            raise InputError(f"{self.name} is not an environment: it must have reset and step.")
        sides = [getattr(env, name, None) for name in ("observation_space", "action_space")]
        for name, space in zip(("observation_space", "action_space"), sides, strict=True):
            if not is_space(space):
                raise InputError(
                    f"{self.name} must set self.{name} to a space of gymnasium.spaces."
                )
        if not (
            isinstance(env, gymnasium.Env) and all(isinstance(s, gymnasium.Space) for s in sides)
        ):
            env = OldGym(env)
        if render_mode and not takes_mode:
            env.unwrapped.render_mode = render_mode
        return cast(Env, env)

    def _mutable_defaults(self) -> dict[str, Any]:
        """All instances would share these, and with them what one of them changes."""
        return {
            name: one.default
            for name, one in (self._parameters() if self.create is self.creator else {}).items()
            if type(one.default) in (dict, list, set) and one.kind is not one.POSITIONAL_ONLY
        }

    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        creator = self.creator
        if isinstance(creator, type):
            creator = partial(creator.__init__, None)  # type: ignore[misc]
            if creator.func is object.__init__:
                return {}
        return parameters_of(creator)


def _as_declared(value: Any, parameter: inspect.Parameter | None) -> Any:
    """The text "no" would be true to a plain class."""
    if isinstance(value, Typed) and parameter:
        if parameter.annotation in (str, "str") and not value.startswith(("'", '"')):
            return None if parse_value(value) is None else str(value)
        if isinstance(parameter.default, bool) and value.lower() in _SWITCHES:
            return _SWITCHES[value.lower()]
    return parse_value(value)


def find_env(registry: Registry, env: Any, label: str | None = None) -> EnvSource:
    """`env` is a name, an id, `FILE.py:Class`, a data file, a class, a function or an instance."""
    if not isinstance(env, str):
        name = label or name_of(env)
        return _from_object(name, EnvEntry(target=name, options=bound_options(env)), env)
    for name, entry in registry.envs.items():
        if env in (name, entry.id):
            return _from_entry(registry, name, entry)
    label, env = label or env, as_file_target(env)
    if ":" in env and not is_file_target(env) and Path(env).suffix.lower() not in registry.loaders:
        registry.sources.allow_module(split_target(env)[0])
    return _from_entry(registry, label or env, EnvEntry(target=env))


def name_of(thing: Any) -> str:
    """What a class, a function, a partial or an instance is called."""
    thing = thing.func if isinstance(thing, partial) else thing
    return str(
        getattr(thing, "__name__", None) or type(getattr(thing, "unwrapped", thing)).__name__
    )


def bound_options(env: Any) -> dict[str, Any]:
    """The keywords of a `functools.partial` that a run can store."""
    bound = {}
    for name, value in env.keywords.items() if isinstance(env, partial) else ():
        with suppress(TypeError):
            to_json(value)
            bound[name] = value
    return bound


def _from_entry(registry: Registry, name: str, entry: EnvEntry) -> EnvSource:
    target = entry.target
    if isinstance(target, str) and not is_file_target(target):
        # Another entry with other options, or a data file.
        base = registry.envs.get(target) if target != name else None
        if loader := registry.loaders.get(Path(target).suffix.lower()):
            base = EnvEntry(target=loader.target, options={loader.option: target})
        if base and base.target not in registry.envs:
            own = entry.model_dump(exclude_unset=True) | {
                "target": base.target,
                "options": base.options | entry.options,
            }
            return _from_entry(registry, name, base.model_copy(update=own))
        place, inner = split_target(target)
        if inner and not hasattr(registry.sources.load(place), inner.split(".")[0]):
            target = inner if registered_spec(inner) else target
        if spec := registered_spec(target):
            return _from_spec(name, entry, spec)
        if not inner:
            raise _unknown(registry, target)
    return _from_object(name, entry, registry.sources.resolve(target, ENVS))


def registered_spec(name: str) -> EnvSpec | None:
    versions = [
        spec for key, spec in gymnasium.registry.items() if name in (key, key.rpartition("-v")[0])
    ]
    return max(versions, key=lambda spec: spec.version or 0, default=None)


def _from_spec(name: str, entry: EnvEntry, spec: EnvSpec) -> EnvSource:
    try:
        creator = (
            load_env_creator(spec.entry_point)
            if isinstance(spec.entry_point, str)
            else spec.entry_point
        )
    except Exception as error:
        raise InputError(f"cannot load {spec.id}: {describe(error)}.") from error
    horizon = entry.max_episode_steps or spec.max_episode_steps
    bare = dataclasses.replace(spec, order_enforce=False, disable_env_checker=True)

    def create(**options: Any) -> Any:
        # Wrappers outside the time limit may rely on it.
        limit = None if spec.additional_wrappers else -1
        # By way of the spec, since `make` would keep an option called max_episode_steps.
        return gymnasium.make(dataclasses.replace(bare, kwargs=bare.kwargs | options), limit)

    return EnvSource(name, entry, create, creator, horizon)


def _from_object(name: str, entry: EnvEntry, thing: Any) -> EnvSource:
    if isinstance(thing, FiniteModel):
        return EnvSource(name, entry, lambda: thing, lambda: None, entry.max_episode_steps)
    if isinstance(thing, SyncVectorEnv | AsyncVectorEnv):
        make = one_lane(name, thing)
        return EnvSource(name, entry, lambda: make(), lambda: None, entry.max_episode_steps)
    if is_env_class(type(thing)):
        return EnvSource(name, entry, copier(thing), lambda: None, entry.max_episode_steps)
    if not callable(thing):
        raise InputError(f"{name} is not an environment, nor a class or function that makes one.")
    return EnvSource(name, entry, thing, thing, entry.max_episode_steps)


def _unknown(registry: Registry, name: str) -> InputError:
    newest = [
        key
        for key in gymnasium.registry
        if registered_spec(key.rpartition("-v")[0]) in (None, gymnasium.registry[key])
    ]
    hint = near_miss(name, [*registry.envs, *newest])
    if Path(name).is_file():
        hint = f" A file must end in {', '.join(['.py', *registry.loaders])}."
    return InputError(
        f"there is no environment {name!r}.{hint}\n"
        "`rlplug list envs` shows ours. FILE.py:Class works too, and so does any Gymnasium id:\n"
        "if a package registers it, add --plugin PACKAGE."
    )
