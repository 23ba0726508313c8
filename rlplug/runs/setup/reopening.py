"""`rlplug.load`: a run again, from its folder alone."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from rlplug.archive import from_json, to_json
from rlplug.core.result import Result
from rlplug.core.values import as_list, one_or_more
from rlplug.errors import InputError
from rlplug.registry.agents import find_agent
from rlplug.registry.discovery import discover
from rlplug.registry.environments import bound_options, find_env
from rlplug.registry.registry import Registry
from rlplug.registry.tasks import open_problem
from rlplug.registry.train_wrappers import find_wrappers
from rlplug.runs.checkpoint import restore_agent
from rlplug.runs.result import result_of
from rlplug.runs.run import Run, start_agent
from rlplug.runs.setup.fitting import check_spaces
from rlplug.runs.setup.references import follow
from rlplug.runs.setup.request import check_workers, fit
from rlplug.runs.setup.secret_options import with_secrets
from rlplug.runs.setup.trust import changed_files, vetted_sources
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.storage.spec import Spec, local_path
from rlplug.scoring.optimum.search import Finder, usual_seconds
from rlplug.scoring.score import is_scored
from rlplug.secrecy import PLACEHOLDER, is_secret
from rlplug.simulation.task import Task

NO_WRAPPERS = ()
"""A run that is only loaded does not train, and so needs none."""


def load(
    run: str | Path,
    *,
    env_settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    agent: Any = None,
    env: Any = None,
    workers: int | str | None = None,
    no_optimum: bool = False,
) -> Run:
    """Open a run at its last checkpoint.

    Code that the run names is executed only if you have trained with it, or give it in `plugins`
    or `registries`. `agent` and `env` supply Python objects that could not be stored. With
    `env_settings`, the policy stays as it was trained, and meets those other physics. With
    `no_optimum`, none is looked for.
    """
    folder = folder_of(run)
    spec = folder.read_spec()
    checkpoint = folder.read_checkpoint(spec)
    if checkpoint is None:
        raise InputError(
            f"{folder.path} has no checkpoint yet. Go on with `{folder.resume_command}`."
        )
    folder.check_curve(checkpoint)
    folder.read_result()
    loaded = rebuild(
        folder,
        spec,
        [*as_list(plugins), *as_list(registries)],
        agent,
        env,
        NO_WRAPPERS,
        workers=workers,
    )
    restore_agent(loaded, checkpoint)
    loaded.task.finds_optimum &= not no_optimum
    if not env_settings:
        return loaded
    with closing(loaded.task):
        return under_other_physics(loaded, env_settings)


def folder_of(run: Any) -> RunFolder:
    """A result, or a loaded run, stands for its folder."""
    path = (
        run.get("run")
        if isinstance(run, Mapping)
        else run.folder.path
        if isinstance(run, Run)
        else run
    )
    if not isinstance(path, str | PathLike):
        raise InputError("a run is named by its folder, or by the result of train.")
    return RunFolder(Path(path))


def scored_again(run: Run, episodes: int | None, seed: int) -> Result:
    """It closes the run's task."""
    try:
        if run.env_settings:
            run.find_optimum()
        changed = not run.env_settings and bool(run.env_changed or run.differences)
        score = run.scorer.exactly(episodes, seed) if episodes else run.final_score(seed)
        result = result_of(run, score, changed)
        # Like its steps, these are the run's.
        if then := not run.env_settings and run.folder.read_result():
            result["simulator_calls"] = then.get("simulator_calls")
        return Result(result | ({"env_settings": run.env_settings} if run.env_settings else {}))
    finally:
        run.task.close()


def under_other_physics(run: Run, env_settings: Mapping[str, Any]) -> Run:
    """The same policy on the environment with those options changed."""
    spec, registry, before = run.spec, run.registry, run.problem
    if "gamma" in env_settings and not before.source.declares("gamma"):
        raise InputError("a run keeps its discount. To try others, use `compare --sweep gamma=…`.")
    # The user names these options now, and so may name files that the run has no copy of.
    sources = replace(registry.sources, run=None, data=dict(registry.sources.data), watched={})
    registry = copy.copy(registry)
    registry.sources = sources
    problem = open_problem(
        registry,
        before.asked,
        before.options | dict(env_settings),
        gamma=spec.gamma,
        seed=spec.seed,
        label=spec.env,
        workers=run.task.placement.workers,
        average=spec.average,
    )
    try:
        check_spaces(run, problem.task)
        problem.task.settle()
    except BaseException:
        problem.task.close()
        raise
    problem.task.finds_optimum = run.task.finds_optimum
    Finder(problem, sources)
    shown = {name: to_json(problem.options[name]) for name in env_settings}
    shown = {
        n: PLACEHOLDER if is_secret(n, value) else _listed(value) for n, value in shown.items()
    }
    return replace(run, task=problem.task, problem=problem, env_settings=shown, contradicted=False)


def _listed(value: Any) -> Any:
    """Plain JSON, with no mark on a tuple."""
    if isinstance(value, dict) and set(value) == {"$tuple"}:
        return [_listed(part) for part in value["$tuple"]]
    return value


def rebuild(
    folder: RunFolder,
    spec: Spec,
    given: list[Any],
    agent: Any = None,
    env: Any = None,
    train_wrapper: Any = None,
    *,
    new: bool = False,
    trusted: bool = False,
    workers: int | str | None = None,
) -> Run:
    """The run as it was set up, before any learning."""
    stored, spec = spec, spec.on_this_system()
    places = [str(place) for place in given if isinstance(place, str | Path)]
    sources, differences = (
        vetted_sources(folder, spec, places, trusted),
        changed_files(spec.watched),
    )
    own = {local_path(file.path).name for file in spec.files}
    further = [p for p in given if not (isinstance(p, str | Path) and Path(p).name in own)]
    tables = [p for p in further if str(p).endswith(".toml")]
    plugins = [p for p in further if p not in tables]
    registry = discover([*spec.plugins, *plugins], [*spec.registries, *tables], sources)
    source = find_agent(
        registry, agent or follow(spec.agent_target, spec.agent, "agent"), spec.agent
    )
    try:
        settings = from_json(spec.env_settings)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{folder.spec_file} is damaged (env_settings).") from None
    if env is None:
        env = follow(spec.env_target, spec.env, "env")
    else:
        settings, others = _callers_first(registry, env, settings, spec)
        differences += others
    settings = with_secrets(spec.env, settings)
    problem = open_problem(
        registry,
        env,
        settings,
        gamma=spec.gamma,
        seed=spec.seed,
        label=spec.env,
        run_format=spec.format,
        average=spec.average,
        step_seconds=spec.step_seconds,
        workers=check_workers(spec.workers if workers is None else workers),
    )
    _restore_objective(problem.task, spec, folder)
    problem.task.finds_optimum = spec.finds_optimum and usual_seconds() > 0
    Finder(problem, sources)
    met = problem.task
    if spec.train_wrappers:
        if train_wrapper is None:
            train_wrapper = [follow(one, "wrapper", "train_wrapper") for one in spec.train_wrappers]
        met = met.wrapped(find_wrappers(registry, one_or_more(train_wrapper)))
    task, kind = fit(source, met, spec.bins), source.load()
    config = kind.Config.checked(
        kind.Config.upgraded(with_secrets(spec.agent, spec.settings), spec.format), source.name
    )
    made = start_agent(kind, spec.agent, task, config, spec.seed, new)
    return Run(
        spec.agent, problem.task, made, stored, folder, registry, problem, differences=differences
    )


def _restore_objective(task: Task, spec: Spec, folder: RunFolder) -> None:
    runs_on, horizon = spec.runs_on, spec.counted_steps
    if spec.format < 3:
        # Its own scores tell whether they went on past a truncation.
        scored = [row for row in folder.read_curve() if is_scored(row)]
        runs_on = (
            spec.gamma < 1 and bool(scored) and not any(row.get("at_horizon") for row in scored)
        )
    capped = task.objective.capped and task.horizon == spec.horizon
    task.objective = replace(
        task.objective, time_limit=spec.horizon, capped=capped, runs_on=runs_on, horizon=horizon
    )


def _callers_first(
    registry: Registry, env: Any, stored: dict[str, Any], spec: Spec
) -> tuple[dict[str, Any], list[str]]:
    """The stored settings that the caller's `env` leaves open, and the options that it changes."""
    source = find_env(registry, env)
    bound = bound_options(env)
    kept = {
        name: value
        for name, value in stored.items()
        if name not in bound and (name == "max_episode_steps" or source.takes(name))
    }
    # Format 1 did not record what a partial binds.
    defaults = find_env(registry, env.func).options() if bound and spec.format > 1 else []
    then = {row["name"]: row["default"] for row in defaults} | stored
    return kept, [
        f"{name}={value!r}"
        for name, value in bound.items()
        if name in then and not is_secret(name, value) and not _same(then[name], value)
    ]


def _same(one: Any, other: Any) -> bool:
    try:
        return bool(to_json(one) == to_json(other))
    except TypeError:
        return False
