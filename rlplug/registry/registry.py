"""The table of names that built-in and third-party plugins fill alike."""

import inspect
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.values import Typed, parse_value
from rlplug.errors import InputError
from rlplug.registry.hooks import Hooks, Plugin
from rlplug.registry.manifest import (
    AgentEntry,
    Entry,
    EnvEntry,
    LoaderEntry,
    Manifest,
    read_manifest,
    validated,
)
from rlplug.registry.sources import Sources, anchored
from rlplug.text import read_text


class NameTaken(InputError):
    """Two sources register one name."""


@dataclass(frozen=True)
class Preset:
    """Tuned settings.

    `env` is a name, perhaps followed by options that must hold: "ising size=32".
    """

    agent: str
    env: str
    settings: dict[str, Any]

    def applies(self, agent: str, env: str, options: Mapping[str, Any]) -> bool:
        name, *conditions = self.env.split() or [""]
        wanted = [condition.partition("=")[::2] for condition in conditions]
        return (self.agent, name) == (agent, env) and all(
            np.array_equal(options.get(key, ()), parse_value(Typed(text))) for key, text in wanted
        )


class Registry:
    """What `rlplug_register` receives.

    A target is a class, `"module:Class"` or `"file.py:Class"`.
    """

    def __init__(self, sources: Sources | None = None, source: str = "this program") -> None:
        self.sources, self.source = sources or Sources(), source
        self.agents: dict[str, AgentEntry] = {}
        self.envs: dict[str, EnvEntry] = {}
        self.loaders: dict[str, LoaderEntry] = {}
        self.studies: dict[str, Entry] = {}
        self.presets: list[Preset] = []
        self.hook_modules: list[str] = []
        self.origins: dict[tuple[str, str], str] = {}
        """The source of each (kind, name)."""
        self.plugins: list[Plugin] = []
        self.hooks = Hooks(self.sources)

    def agent(self, name: str, target: Any, **details: Any) -> None:
        """`details`: summary, observes, acts, needs."""
        self._add("agents", name, self._entry(AgentEntry, name, target, details))

    def env(self, name: str, target: Any, **details: Any) -> None:
        """`target` may also be a Gymnasium id.

        `details` are the keys of a registry file's entry.
        """
        self._add("envs", name, self._entry(EnvEntry, name, target, details))

    def loader(self, suffix: str, target: Any, **details: Any) -> None:
        """Files that end in `suffix` are environments: `target(path=FILE)`."""
        self._add("loaders", suffix.lower(), self._entry(LoaderEntry, suffix, target, details))

    def study(self, name: str, target: Any, **details: Any) -> None:
        self._add("studies", name, self._entry(Entry, name, target, details))

    def preset(self, agent: str, env: str, **settings: Any) -> None:
        """Settings, and perhaps `steps`, for one agent on one environment. A later preset wins."""
        self.presets.append(Preset(agent, env, settings))

    def include(self, path: str | Path) -> None:
        """Add the entries of a registry file."""
        self.add_manifest(read_manifest(read_text(path), Path(path)), Path(path).parent)

    def add_manifest(self, manifest: Manifest, folder: Path) -> None:
        for kind in ("agents", "envs", "loaders", "studies"):
            for name, entry in getattr(manifest, kind).items():
                changes = {"target": _beside(anchored(entry.target, folder), folder)}
                if isinstance(entry, EnvEntry):
                    changes["vector_target"] = entry.vector_target and anchored(
                        str(entry.vector_target), folder
                    )
                    changes["options"] = {k: _beside(v, folder) for k, v in entry.options.items()}
                self._add(kind, name, entry.model_copy(update=changes))
        for agent, by_env in manifest.presets.items():
            self.presets += [Preset(agent, env, settings) for env, settings in by_env.items()]
        self.hook_modules += [anchored(place, folder) for place in manifest.hooks]

    def merge(self, other: "Registry") -> None:
        """Take all of `other`'s entries or, if a name is taken, none."""
        for key in other.origins:
            self._check_free(key, other.source)
        self.origins |= other.origins
        for kind in ("agents", "envs", "loaders", "studies"):
            getattr(self, kind).update(getattr(other, kind))
        self.presets += other.presets

    def _entry(self, kind: type[Entry], name: str, target: Any, details: dict[str, Any]) -> Any:
        if "summary" not in details and callable(target):
            details["summary"] = inspect.cleandoc(target.__doc__ or "").partition("\n")[0]
        return validated(kind, {"target": target, **details}, name)

    def _add(self, kind: str, name: str, entry: Entry) -> None:
        if not re.fullmatch(r"\.[\w.]+" if kind == "loaders" else r"\w[\w.+-]*", name):
            form = (
                "start with a dot"
                if kind == "loaders"
                else "consist of letters, digits and hyphens"
            )
            raise InputError(f"{self.source}: the name {kind}.{name} must {form}.")
        keys = [(kind, name)]
        if isinstance(entry, EnvEntry) and entry.id:
            keys.append(("ids", entry.id))
        for key in keys:
            self._check_free(key, self.source)
            self.origins[key] = self.source
        getattr(self, kind)[name] = entry

    def _check_free(self, key: tuple[str, str], source: str) -> None:
        # A release that learns to read a kind of file must not break a plugin that already does.
        if key in self.origins and (key[0], self.origins[key]) != ("loaders", "rlplug"):
            raise NameTaken(
                f"{key[0]}.{key[1]} is registered by both {self.origins[key]} and {source}. Rename"
                " one."
            )


def _beside(value: Any, folder: Path) -> Any:
    """A registry file's paths are relative to it."""
    is_path = isinstance(value, str) and Path(value).suffix and os.path.isfile(folder / value)  # noqa: PTH113
    return str((folder / value).absolute()) if is_path else value
