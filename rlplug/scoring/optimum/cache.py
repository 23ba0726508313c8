"""Keeps the outcome of a search in the user's cache, until the environment changes."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from rlplug.archive import load_tree, save_tree
from rlplug.core.attributes import layers_of
from rlplug.core.solver import Coordinates, Solver
from rlplug.core.state import State
from rlplug.core.summaries import FILE_MODULE_PREFIX, summaries
from rlplug.errors import InputError
from rlplug.registry.sources import Sources
from rlplug.registry.tasks import Problem
from rlplug.secrecy import is_secret
from rlplug.simulation.probes.changes import Probe, agree
from rlplug.simulation.randomness.generators import held_in_common

MAX_BYTES = 2**30
"""Beyond it, the entries that were used longest ago are deleted."""


class Memory:
    """A folder for each version of a problem's code, options and data."""

    def __init__(self, problem: Problem, sources: Sources) -> None:
        task = problem.task
        options = {k: v for k, v in problem.options.items() if not is_secret(k, v)}
        data = [hashlib.sha256(content).hexdigest() for content in sources.data.values()]
        described = [task.gamma, task.horizon, _pickled(options), data, sources.watched]
        self._root = user_cache_path("rlplug") / "optima"
        self.folder = self._root / _digest([described, list(_code_of(problem))])

    def recall(self, probe: Probe, name: str) -> State | None:
        with suppress(InputError, OSError, KeyError, TypeError, ValueError):
            entry: State = load_tree(path := self._file(probe, name))
            if agree(Probe(**entry["probe"]), probe, 0.0):
                with suppress(OSError):
                    path.touch()
                return entry
        return None

    def keep(self, probe: Probe, name: str, entry: State) -> None:
        """A cache that cannot be written only costs time."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            save_tree(self._file(probe, name), entry | {"probe": probe.model_dump()})
            files, total = {path: path.stat() for path in self._root.glob("*/*.npz")}, 0
            for path in sorted(files, key=lambda path: -files[path].st_mtime):
                if (total := total + files[path].st_size) > MAX_BYTES:
                    path.unlink()

    def _file(self, probe: Probe, name: str) -> Path:
        # A constructor may draw another problem for each seed.
        return self.folder / f"{_digest(probe.constants)}-{name}.npz"


def _code_of(problem: Problem) -> Iterator[Any]:
    """The name of a user's file holds a hash of it and its neighbours. A package has many files."""
    task, source = problem.task, problem.source
    yield _pickled(source.create), _pickled(task.get(Coordinates))
    things = [source.creator, type(task.get(Solver)), Memory]
    things += [
        kind for layer in [*layers_of(task.env), task.env.unwrapped] for kind in type(layer).__mro__
    ]
    for package in sorted(
        {str(getattr(thing, "__module__", "")).partition(".")[0] for thing in things}
    ):
        file = getattr(sys.modules.get(package), "__file__", None)
        if package.startswith(FILE_MODULE_PREFIX) or package == "__main__" or file is None:
            yield package
        else:
            files = (
                sorted(Path(file).parent.rglob("*.py"))
                if file.endswith("__init__.py")
                else [Path(file)]
            )
            yield [
                (str(path), path.stat().st_size, path.stat().st_mtime_ns)
                for path in files
                if path.exists()
            ]
    if type(task.env.unwrapped).__module__ != "__main__":
        yield summaries({n: v for n, v in held_in_common(task.env).items() if not callable(v)})


def _pickled(thing: Any) -> str:
    """What a script or a notebook defines is pickled whole, with the globals that it uses."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(thing)
    except Exception:
        return repr(thing)
    # cloudpickle gives each class a random name.
    return hashlib.sha256(re.sub(rb"\x8c\x20[0-9a-f]{32}", b"", pickled)).hexdigest()


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:20]
