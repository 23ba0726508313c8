"""Keeps the outcome of a search in the user's cache, until the problem changes."""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from rlplug.archive import load_tree, save_tree
from rlplug.core.solver import Coordinates, Solver
from rlplug.core.state import State
from rlplug.errors import InputError
from rlplug.registry.edits import Snapshot
from rlplug.registry.identity import Identity
from rlplug.registry.sources import Sources
from rlplug.registry.tasks import Problem
from rlplug.scoring.optimum.reads import unchanged
from rlplug.simulation.probes.changes import Probe, agree

MAX_BYTES = 2**30
"""Beyond it, the entries that were used longest ago are deleted."""


class Cache:
    """A folder for each problem. An entry also lists what its search has read."""

    def __init__(self, problem: Problem, sources: Sources) -> None:
        task = problem.task
        solver = Snapshot.of(type(task.get(Solver)), task.get(Coordinates)).digest
        described = [
            problem.identity,
            solver,
            __file__,
            task.gamma,
            task.horizon,
            task.step_seconds,
        ]
        self._root = user_cache_path("rlplug") / "optima"
        self.folder = self._root / Identity(()).of(
            [described, [*sources.data.values()], sources.watched]
        )

    def recall(self, probe: Probe, name: str) -> State | None:
        with suppress(InputError, OSError, KeyError, TypeError, ValueError):
            entry: State = load_tree(path := self._file(probe, name))
            if agree(Probe(**entry["probe"]), probe, 0.0) and unchanged(entry["read"]):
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
        return self.folder / f"{Identity(()).of(probe.constants)}-{name}.npz"
