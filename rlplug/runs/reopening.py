"""`rlplug.load` and `rlplug.eval`: a run again, from its folder alone."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlplug.archive import from_json
from rlplug.core.values import as_list, parse_count
from rlplug.errors import InputError, log
from rlplug.registry.agents import find_agent
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem
from rlplug.runs.checkpoint import restore_agent
from rlplug.runs.folder import RunFolder
from rlplug.runs.planning import check_episodes, fit
from rlplug.runs.references import follow
from rlplug.runs.result import Result, result_of
from rlplug.runs.run import Run, start_agent
from rlplug.runs.scoring import Scorer
from rlplug.runs.spec import Spec
from rlplug.runs.trust import StoredSources


def load(
    run: str | Path,
    *,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    agent: Any = None,
    env: Any = None,
) -> Run:
    """Open a run at its last checkpoint.

    Code that the run names is executed only if you have trained with it, or give it in `plugins`
    or `registries`. `agent` and `env` supply Python objects that could not be stored.
    """
    folder = RunFolder(run)
    spec = folder.read_spec()
    checkpoint = folder.read_checkpoint(spec)
    if checkpoint is None:
        raise InputError(
            f"{folder.path} has no checkpoint yet. Go on with `rlplug resume {folder.path}`."
        )
    folder.check_curve(checkpoint)
    folder.read_result()
    loaded = rebuild(folder, spec, [*as_list(plugins), *as_list(registries)], agent, env)
    restore_agent(loaded, checkpoint)
    return loaded


def eval(
    run: str | Path,
    *,
    episodes: int | str | None = None,
    seed: int | str | None = None,
    **sources: Any,
) -> Result:
    """Score a run's policy again, by default on the same episodes.

    `sources` are those of `load`.
    """
    count = None if episodes is None else check_episodes(episodes)
    loaded = load(run, **sources)
    if not loaded.folder.result_file.exists():
        log.warning("%s has not finished. `rlplug resume` goes on with it.", loaded.folder.path)
    seed = None if seed is None else parse_count(seed, "seed")
    try:
        return result_of(loaded, Scorer(loaded).score(count or loaded.spec.episodes, seed=seed))
    finally:
        loaded.task.close()


def rebuild(
    folder: RunFolder,
    spec: Spec,
    given: list[Any],
    agent: Any = None,
    env: Any = None,
    *,
    new: bool = False,
    trusted: bool = False,
) -> Run:
    """The run as it was set up, before any learning."""
    places = [str(place) for place in given if isinstance(place, str | Path)]
    sources = StoredSources(folder, spec, places, trusted)
    # All of it is vetted before any of it runs.
    for name in spec.modules:
        sources.allow_module(name)
    for file in spec.files:
        if file.kind == "code":
            sources.read_code(Path(file.path))
    sources.report_changes(spec.watched)
    further = [p for p in given if not (isinstance(p, str | Path) and sources.stands_in(str(p)))]
    tables = [p for p in further if str(p).endswith(".toml")]
    plugins = [p for p in further if p not in tables]
    registry = discover([*spec.plugins, *plugins], [*spec.registries, *tables], sources)
    source = find_agent(
        registry, agent or follow(spec.agent_target, spec.agent, "agent"), spec.agent
    )
    env = follow(spec.env_target, spec.env, "env") if env is None else env
    try:
        settings = from_json(spec.env_settings)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{folder.spec_file} is damaged (env_settings).") from None
    problem = open_problem(
        registry,
        env,
        settings,
        gamma=spec.gamma,
        seed=spec.seed,
        label=spec.env,
        run_format=spec.format,
    )
    problem.task.horizon = spec.horizon
    task, kind = fit(source, problem, spec.bins), source.load()
    config = kind.Config.checked(
        kind.Config.upgraded(dict(spec.settings), spec.format), source.name
    )
    return Run(
        spec,
        folder,
        registry,
        problem.task,
        start_agent(kind, spec.agent, task, config, spec.seed, new),
    )
