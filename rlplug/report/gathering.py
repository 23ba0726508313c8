"""Finds the runs in folders, pools their seeds, and gives each pool a short label."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from rlplug.errors import InputError, log
from rlplug.registry.sources import short_name
from rlplug.report.curves import Series
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.storage.spec import Spec
from rlplug.simulation.probes.changes import Probe, agree
from rlplug.text import read_text

MOST_NAMED, LONGEST_VALUE = 3, 24
"""A label names so many of the settings in which its runs differ from the others."""


@dataclass
class Pool:
    """Runs that differ in their seeds alone."""

    folders: list[RunFolder]
    spec: Spec
    agent: str | None = None
    env: str | None = None
    """The labels that an experiment gave them."""
    curves: list[list[dict[str, Any]]] = field(default_factory=list)

    @property
    def problem(self) -> tuple[str, Probe | None]:
        spec, probes = self.spec, self.folders[0].read_probes()
        data = [file.sha256 for file in spec.files if file.kind == "data"]
        optimum = self.curves[0][-1]["optimum"] if self.curves else None
        best = None if optimum is None else f"{optimum:.9g}"
        key = spec.env, _options(spec), spec.gamma, spec.average, spec.horizon, data, best
        return str(key), probes[-1][1] if probes else None

    @property
    def learning(self) -> dict[str, Any]:
        """All but the seed and the problem that decides what is learned."""
        spec = self.spec
        origin = spec.origin and Path(spec.origin.run).name
        wrappers = ",".join(map(short_name, spec.train_wrappers)) or None
        return {
            "from": origin,
            "wrapper": wrappers,
            "steps": spec.steps,
            "bins": spec.bins,
        } | spec.settings

    @property
    def code(self) -> tuple[Any, ...]:
        files = [file.sha256 for file in self.spec.files]
        return self.spec.agent, self.spec.agent_target, files, self.spec.origin


def results_of(path: Path) -> dict[str, Any] | None:
    """What `compare`, `tune` or a sweep of `eval` wrote into that folder."""
    if not (file := path / "results.json").is_file():
        return None
    try:
        results = dict(json.loads(read_text(file)))
        list(results["results"])
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{file} is damaged. Run its command again, which writes it anew."
        ) from None
    return results


def pools_in(paths: Sequence[Path]) -> list[Pool]:
    """Each path is a run, an experiment, or any folder with runs in it."""
    labelled, loose = list[Pool](), list[Pool]()
    for path in dict.fromkeys(paths):
        if (results := results_of(path)) and "verdicts" in results:
            labelled += _of_experiment(path, results)
            continue
        files = (
            [path / "run.json"] if (path / "run.json").exists() else sorted(path.rglob("run.json"))
        )
        for folder in [RunFolder(file.parent) for file in files] or [RunFolder(path)]:
            _join(loose, _read(Pool([folder], folder.read_spec())))
    return labelled + loose


def panels_of(pools: Sequence[Pool]) -> list[tuple[str, list[Series]]]:
    """Runs share a panel only if they share the problem, and so the optimum."""
    panels: list[list[Pool]] = []
    for pool in pools:
        if panel := next((panel for panel in panels if _same_problem(panel[0], pool)), None):
            panel.append(pool)
        else:
            panels.append([pool])
    firsts = [panel[0] for panel in panels]
    titles = _told_apart(
        firsts,
        [one.env or short_name(one.spec.env) for one in firsts],
        [
            _options(one.spec) | {"time limit": one.spec.horizon, "γ": one.spec.gamma}
            for one in firsts
        ],
    )
    return [
        (_title(title, panel[0].spec), _series(panel))
        for title, panel in zip(titles, panels, strict=True)
    ]


def _title(name: str, spec: Spec) -> str:
    return name if "γ=" in name or spec.average else f"{name}, γ = {spec.gamma:g}"


def _series(pools: list[Pool]) -> list[Series]:
    names = [pool.agent or short_name(pool.spec.agent) for pool in pools]
    labels = _told_apart(pools, names, [pool.learning for pool in pools])
    return [Series(label, pool.curves) for label, pool in zip(labels, pools, strict=True)]


def _told_apart(
    pools: Sequence[Pool], names: list[str], facts: Sequence[Mapping[str, Any]]
) -> list[str]:
    """Equal names get the fewest facts that tell them apart, or else their folders."""
    labels = list(names)
    for name in set(names):
        alike = [n for n, other in enumerate(names) if other == name]
        keys: list[str] = []

        def kinds(keys: list[str], alike: list[int] = alike) -> int:
            return len({str([facts[n].get(key) for key in keys]) for n in alike})

        for key in dict.fromkeys(key for n in alike for key in facts[n]):
            if len(keys) < MOST_NAMED and kinds([*keys, key]) > kinds(keys):
                keys.append(key)
        for n in alike:
            told = [(key, facts[n].get(key)) for key in keys]
            words = [f"{key}={str(x)[:LONGEST_VALUE]}" for key, x in told if x is not None]
            labels[n] = " ".join([name, *words])
    uses = Counter(labels)
    places = [pool.folders[0].path.absolute() for pool in pools]
    places = [path.parent if path.name.startswith("seed-") else path for path in places]
    return [
        f"{label} ({place.name})" if uses[label] > 1 else label
        for label, place in zip(labels, places, strict=True)
    ]


def _of_experiment(path: Path, results: Mapping[str, Any]) -> list[Pool]:
    """The folder may have been moved, also from another system."""
    pools = []
    for row in results["results"]:
        folders = [
            RunFolder(path.joinpath(*PureWindowsPath(run["run"]).parts[-4:])) for run in row["runs"]
        ]
        agent, env = _without_path(row, "agent"), _without_path(row, "env")
        if failed := len(row["failed"]):
            count = f"{failed} of {failed + len(folders)}"
            log.warning(f"{count} runs of {agent} on {env} failed, and are not drawn.")
        if folders:
            pools.append(_read(Pool(folders, folders[0].read_spec(), agent, env)))
    if not pools:
        raise InputError(f"no run in {path} has finished, so there is nothing to draw.")
    return pools


def _without_path(row: Mapping[str, Any], side: str) -> str:
    base = row.get(f"base_{side}", row[side])
    return short_name(base) + str(row[side]).removeprefix(base)


def _read(pool: Pool) -> Pool:
    for folder in pool.folders:
        folder.check_curve(folder.read_checkpoint(folder.read_spec()))
        if not (curve := folder.read_curve()):
            raise InputError(
                f"{folder.path} has no evaluation yet. Go on with `{folder.resume_command}`."
            )
        pool.curves.append(curve)
    return pool


def _join(pools: list[Pool], new: Pool) -> None:
    for pool in pools:
        if (pool.code, pool.learning) == (new.code, new.learning) and _same_problem(pool, new):
            if new.folders[0].path.resolve() not in [one.path.resolve() for one in pool.folders]:
                pool.folders += new.folders
                pool.curves += new.curves
            return
    pools.append(new)


def _same_problem(one: Pool, other: Pool) -> bool:
    (key, probe), (other_key, known) = one.problem, other.problem
    return key == other_key and (probe is None or known is None or agree(probe, known))


def _options(spec: Spec) -> dict[str, Any]:
    """An option that a later release added is empty unless it is used."""
    return {k: v for k, v in spec.env_settings.items() if v not in (None, {}, {"$tuple": []})}
