"""A job is a run folder with a spec. Any worker can take it from there to its result."""

import dataclasses
import hashlib
import json
import sys
from dataclasses import dataclass, field
from inspect import getmodule
from itertools import chain, count
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rlplug.core.result import Result
from rlplug.errors import InputError, RunError, log
from rlplug.registry.edits import Snapshot
from rlplug.registry.environments import registered_spec
from rlplug.registry.registry import Registry
from rlplug.registry.user_files import pack
from rlplug.runs.run import Run
from rlplug.runs.setup.references import OBJECT
from rlplug.runs.setup.reopening import rebuild
from rlplug.runs.setup.request import Request, plan
from rlplug.runs.setup.secret_options import given_secrets, secrets_of
from rlplug.runs.setup.trust import remember
from rlplug.runs.storage.folder import RunFolder, slug
from rlplug.runs.storage.spec import Spec
from rlplug.runs.training.starting import go_on
from rlplug.secrecy import PLACEHOLDER, slow_hash
from rlplug.simulation.probes.changes import Probe, agree

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Brief:
    """What a worker must know beyond the run's folder. It holds no path, so any system reads it."""

    probe: Probe
    """How the environment behaved when the job was planned, at seed 0."""
    snapshot: Snapshot
    objects: dict[str, Any]
    """The `agent`, `env`, `train_wrapper` and `given` plugins that are Python objects."""
    secrets: dict[tuple[str, str], Any] = field(repr=False)
    registered: Any = None
    """The Gymnasium spec of the environment, which only the calling script may have registered."""
    packages: frozenset[str] = frozenset()
    """Those that the agent's code names, so that a worker loads them before its first job."""


@dataclass(frozen=True, eq=False)
class Job:
    folder: Path
    seed: int
    brief: Brief
    directory: Path

    def rebuilt(self, new: bool = False, seed: int | None = None) -> Run:
        """Its code is trusted: the user named it when the job was planned."""
        folder = RunFolder(self.folder)
        spec = folder.read_spec().model_copy(update={} if seed is None else {"seed": seed})
        self.brief.snapshot.apply()
        given_secrets.update(self.brief.secrets)
        if own := self.brief.registered:
            gymnasium.registry.setdefault(own.id, own)
        return rebuild(folder, spec, **self.brief.objects, new=new, trusted=True)

    def execute(self) -> Result:
        with (folder := RunFolder(self.folder)).locked():
            run, planned = self.rebuilt(new=not folder.state_file.exists()), self.brief.probe
            # An environment may draw its problem from the seed.
            found = run.probe if agree(planned, run.probe) else self.rebuilt(seed=0).probe
            if not agree(planned.model_copy(update={"constants": {}}), found):
                raise RunError(
                    f"{run.spec.env} behaves otherwise here than when the runs were planned."
                    " Has a file changed that it reads?"
                )
            if not agree(planned, found):
                log.warning("%s holds other numbers than when the runs were planned.", run.spec.env)
            return go_on(run)


class Series:
    """One agent with its settings on one environment, for any seed.

    Planning it refuses bad input.
    """

    def __init__(self, request: Request) -> None:
        run = plan(request, RunFolder("."))
        # The runs then find it in the cache.
        run.find_optimum()
        probe = run.probe
        self.idle_options = run.agent.idle_options()
        run.task.close()
        self.spec, self._sources, self._directory = run.spec, run.registry.sources, Path.cwd()
        self._objects: dict[str, Any] = {
            "given": [p for p in request.plugins if not isinstance(p, str | Path)]
        }
        for role in ("agent", "env"):
            if getattr(self.spec, f"{role}_target").startswith(OBJECT):
                self._objects[role] = getattr(request, role)
        if any(target.startswith(OBJECT) for target in self.spec.train_wrappers):
            self._objects["train_wrapper"] = list(request.train_wrapper)
        # An object may have changed since an earlier call, and its name would not show that.
        self._state = (
            hashlib.sha256(pack(self._objects)).hexdigest() if len(self._objects) > 1 else ""
        )
        secrets = secrets_of(self.spec.agent, self.spec.env)
        if PLACEHOLDER in self.spec.model_dump_json():
            self._state += slow_hash(repr(sorted((k, str(value)) for k, value in secrets.items())))
        self.identity = identity(self.spec, self._state)
        registered = _registered(self.spec.env_target, run.registry)
        self._brief = Brief(
            probe,
            run.problem.snapshot,
            self._objects,
            secrets,
            registered,
            _packages(type(run.agent)),
        )
        self._homes: dict[Path, Path] = {}

    def job(self, parent: Path, label: str, seed: int) -> Job:
        """Other settings lead to another folder, so that their results are never mixed."""
        if (first := parent.absolute() / f"{slug(label)}-{self.identity}") not in self._homes:
            homes = chain([first], (first.with_name(f"{first.name}-{n}") for n in count(2)))
            self._homes[first] = next(filter(self._may_share, homes))
        return Job(self._homes[first] / f"seed-{seed}", seed, self._brief, self._directory)

    def _may_share(self, home: Path) -> bool:
        """Whether the runs there, if any, saw the same data and physics."""
        return all(agree(then, self._brief.probe, 0.0) for _, then in RunFolder(home).read_probes())

    def prepare(self, job: Job) -> Result | None:
        """Write the job's folder if it is new. Gives its result if it has finished."""
        folder = RunFolder(job.folder)
        if folder.spec_file.exists():
            found = folder.read_spec()
            if (identity(found, self._state), found.seed) != (self.identity, job.seed):
                raise InputError(f"{folder.path} holds another run than it should. Move it away.")
            if folder.read_changes() or len(folder.read_probes()) > 1:
                raise InputError(f"{folder.path} was resumed with other inputs. Move it away.")
            result = folder.read_result()
            checkpoint = None if result else folder.read_checkpoint(found)
            if (result or {}).get(
                "planned_steps", (checkpoint or {}).get("total", found.steps)
            ) != found.steps:
                raise InputError(f"{folder.path} was resumed to a larger budget. Move it away.")
            return None if result is None else Result(result)
        folder.discard_unfinished_start()
        folder.path.mkdir(parents=True, exist_ok=True)
        if not (home := RunFolder(job.folder.parent)).probe_file.exists():
            home.add_probe(0, self._brief.probe)
        files = self._sources.code | self._sources.data
        folder.create(
            self.spec.model_copy(update={"seed": job.seed}), {str(p): c for p, c in files.items()}
        )
        remember(self._sources)
        return None


def _packages(kind: type) -> frozenset[str]:
    homes = [getmodule(base) for base in kind.__mro__]
    named = [getmodule(value) for home in homes if home for value in list(vars(home).values())]
    packages = {one.__name__.partition(".")[0] for one in [*homes, *named] if one}
    return frozenset(packages - sys.stdlib_module_names)


def _registered(target: str, registry: Registry) -> Any:
    """A worker finds by itself the ids of a registry."""
    spec = registered_spec(target)
    if spec is None or ("ids", spec.id) in registry.origins:
        return None
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return dataclasses.replace(spec, entry_point=creator)


def identity(spec: Spec, objects: str) -> str:
    """A hash of all that decides a run's result, but the seed."""
    idle = {"seed", "versions", "save_every", "workers", "preset", "chosen_because", "step_seconds"}
    content = spec.model_dump(mode="json", exclude=idle)
    text = json.dumps([content, objects, spec.versions.get("rlplug")], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]
