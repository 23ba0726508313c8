"""From an environment's name and settings to a `Task`."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from rlplug.core.capabilities import DrawnOptions, Env, is_gymnasiums, offered_by
from rlplug.core.old_gym import OldGym
from rlplug.core.state import child_seed, seeded_globals
from rlplug.core.values import parse_count
from rlplug.errors import InputError
from rlplug.mdp.model import MAX_HORIZON, FiniteModel
from rlplug.registry.building import Builder
from rlplug.registry.costs import remembered_cost
from rlplug.registry.edits import Snapshot
from rlplug.registry.environments import EnvSource, bound_options, find_env
from rlplug.registry.identity import Identity
from rlplug.registry.registry import Registry
from rlplug.secrecy import is_secret, slow_hash
from rlplug.simulation.envs.dynamics_env import DynamicsEnv
from rlplug.simulation.envs.lanes import FirstLane, Vector
from rlplug.simulation.form import StepCounter
from rlplug.simulation.objective import DEFAULT_GAMMA
from rlplug.simulation.probes.first_step import first_reset, follows_gymnasium
from rlplug.simulation.task import Task
from rlplug.simulation.wrappers import time_limit_of, without_time_limit

_OUTPUT = re.compile(r"(^|_)(out|output|log|save|result|cache|tmp|temp|work)s?(_|$|dir|file|path)")
_opened: dict[str, Task] = {}
"""The latest task of each name, in case its environment allows one instance and never frees it."""


@dataclass(frozen=True)
class Problem:
    source: EnvSource
    options: dict[str, Any]
    """What builds the same environment again, with absolute paths."""
    task: Task
    given: dict[str, Any]
    """The options that the caller set."""
    asked: Any
    """The name or the object that it was opened by."""
    snapshot: Snapshot
    identity: str
    """A hash of its code and options, and of the data in the user's modules."""


def open_problem(
    registry: Registry,
    env: Any,
    settings: Mapping[str, Any] | None = None,
    *,
    gamma: float | None = None,
    seed: int = 0,
    label: str | None = None,
    run_format: int | None = None,
    workers: int = 1,
    step_seconds: float | None = None,
    average: bool = False,
) -> Problem:
    """`run_format` and `step_seconds` are given where `settings` come from a stored run."""
    source = find_env(registry, str(env) if isinstance(env, Path) else env, label)
    settings = {name: str(v) if isinstance(v, Path) else v for name, v in (settings or {}).items()}
    horizon = settings.pop("max_episode_steps", None)
    limit = (
        {}
        if horizon is None
        else {"max_episode_steps": parse_count(horizon, "max_episode_steps", 1)}
    )
    if limit.get("max_episode_steps", 0) > MAX_HORIZON:
        raise InputError(f"max_episode_steps must be at most {MAX_HORIZON:,}, not {horizon}.")
    if "gamma" in settings and all(row["name"] != "gamma" for row in source.options()):
        raise InputError(f"{source.name} has no option 'gamma'. Set the discount with --gamma.")
    if run_format and source.config:
        settings = source.config.upgraded(settings, run_format)
    # Format 1 kept this option from the environment.
    if source.declares("max_episode_steps") and run_format != 1:
        settings |= limit
    options = source.checked(settings)
    readable = dict(options)
    for name in source.file_options:
        if isinstance(value := options.get(name), str) and _names_file(value):
            options[name] = str(path := Path(value).expanduser().absolute())
            place = registry.sources.data_file(path)
            readable[name] = value if place == path and "~" not in value else str(place)
    for row in source.options():
        value = options.get(row["name"], row["default"])
        if row["name"] not in source.file_options and _may_name_input(row["name"], value):
            registry.sources.watch(Path(value))
    build = Builder(
        source, readable, seed, run_format != 1, Snapshot.of(source.create, source.creator)
    )

    def ask(env: Env, kind: type) -> Any:
        with seeded_globals(child_seed(seed, "capabilities")):
            found = registry.hooks.call("rlplug_capability", env=env, kind=kind)
            found = offered_by(env, kind) if found is None else found
        if found is not None and not isinstance(found, kind):
            raise InputError(
                f"{source.name} was asked for a {kind.__name__} and gave a {type(found).__name__}. "
                "rlplug_capability must look at `kind`, and return None for the others."
            )
        return found

    first, earlier = _first_instance(build)
    trial = StepCounter("a probe")
    if earlier:
        build = cast(Builder, earlier.build)
    elif not (isinstance(first, DynamicsEnv | FirstLane | OldGym) or is_gymnasiums(first)):
        with seeded_globals(0):
            if not follows_gymnasium(first, trial):
                first, build = OldGym(first), replace(build, adapts=True)
    if drawn := ask(first, DrawnOptions):
        options = options | dict(drawn.options)
        first = (build := replace(build, options=readable | dict(drawn.options))).with_limit()
    stated = source.horizon or time_limit_of(first) or _default_limit(source)
    task = Task(
        source.name,
        build,
        env=without_time_limit(first, build.frees_inner_limits),
        gamma=gamma,
        horizon=limit.get("max_episode_steps"),
        registered_horizon=stated,
        seed=seed,
        ask=ask,
        workers=workers,
        vector=_vector_form(registry, build, first, limit.get("max_episode_steps", stated)),
    )
    identity = _identity(build.snapshot, options)
    task.recall_cost, task.probing.steps = partial(remembered_cost, identity), trial.steps
    if step_seconds:
        task.step_seconds = step_seconds
    if earlier:
        task.habits, task.mask_places = earlier.habits, earlier.mask_places
    else:
        with seeded_globals(0):
            first_reset(task.name, task.env)
    if not isinstance(task.env.unwrapped, DynamicsEnv):
        _opened[source.name] = task
    if average:
        _aim_at_the_average(task, gamma)
    return Problem(
        source, options | limit, task, bound_options(env) | settings, env, build.snapshot, identity
    )


def _aim_at_the_average(task: Task, gamma: float | None) -> None:
    """Near a discount of 1, the best policy is also the best in the long run."""
    from rlplug.mdp.average import check_endless

    if gamma == 1:
        raise InputError("with --average, --gamma is the discount to learn with. Keep it below 1.")
    own = gamma is not None or DEFAULT_GAMMA < task.gamma < 1
    task.objective = replace(
        task.objective, average=True, gamma=task.gamma if own else DEFAULT_GAMMA
    )
    if model := task.get(FiniteModel):
        check_endless(model)
    elif task.survey(100_000).ends:
        raise InputError(
            f"--average is for problems that never end, and episodes of {task.name} do. Leave it"
            " out, or let the last step lead to the start."
        )


def _identity(snapshot: Snapshot, options: Mapping[str, Any]) -> str:
    digest = Identity(()).of([snapshot.digest, dict(sorted(options.items()))])
    return slow_hash(digest) if any(is_secret(*option) for option in options.items()) else digest


def _first_instance(build: Builder) -> tuple[Env, Task | None]:
    """With the earlier task, if its instance has to serve because it allows no other."""
    try:
        return build.with_limit(first=True), None
    except InputError:
        earlier = _opened.get(build.source.name)
        if earlier is None or repr(cast(Builder, earlier.build).options) != repr(build.options):
            raise
        if earlier.habits.apart != "exclusive":
            raise
        return earlier.env, earlier


def _default_limit(source: EnvSource) -> int | None:
    own = {row["name"]: row["default"] for row in source.options()}.get("max_episode_steps")
    return own if type(own) is int and 0 < own <= MAX_HORIZON else None


def _vector_form(
    registry: Registry, build: Builder, first: Env, limit: int | None
) -> Callable[[int], Vector] | None:
    if isinstance(first, FirstLane):
        return partial(build.vector, build.source.create, None)
    if (target := build.source.entry.vector_target) is None:
        return None
    return partial(build.vector, registry.sources.resolve(target, ()), limit)


def _may_name_input(option: str, value: Any) -> bool:
    """What an environment writes changes with every run, and so does the working directory."""
    return (
        isinstance(value, str | Path)
        and not _OUTPUT.search(option)
        and "\0" not in str(value)
        and not Path.cwd().is_relative_to(os.path.abspath(value))  # noqa: PTH100
    )


def _names_file(value: str) -> bool:
    """A bare word is a name that the environment knows, such as a layout's; "./word" is a file."""
    return "\n" not in value and (bool(Path(value).suffix) or Path(value).name != value)
