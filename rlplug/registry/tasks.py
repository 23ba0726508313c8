"""From an environment's name and settings to a `Task`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from rlplug.core.capabilities import DrawnOptions, Env, offered_by
from rlplug.core.state import child_seed, seeded_globals
from rlplug.core.values import parse_count
from rlplug.errors import InputError
from rlplug.mdp.model import MAX_HORIZON
from rlplug.registry.environments import EnvSource, bound_options, find_env
from rlplug.registry.registry import Registry
from rlplug.simulation.task import Task

_OUTPUT = re.compile(r"(^|_)(out|output|log|save|result|cache|tmp|temp|work)s?(_|$|dir|file|path)")


@dataclass(frozen=True)
class Problem:
    source: EnvSource
    options: dict[str, Any]
    """What builds the same environment again, with absolute paths."""
    task: Task
    given: dict[str, Any]
    """The options that the caller set."""


def open_problem(
    registry: Registry,
    env: Any,
    settings: Mapping[str, Any] | None = None,
    *,
    gamma: float | None = None,
    seed: int = 0,
    label: str | None = None,
    run_format: int | None = None,
) -> Problem:
    """`run_format` is given where `settings` come from a stored run."""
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
    inner_limit: list[int] = []

    def build(render_mode: str | None) -> Env:
        # A constructor that draws from the global generators gives every copy the same problem.
        with seeded_globals(child_seed(seed, "construction")):
            built = source.build(readable, render_mode)
        if type(built) is gymnasium.wrappers.TimeLimit:
            inner_limit.append(built._max_episode_steps)
            return built.env
        return built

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

    first = build(None)
    if drawn := ask(first, DrawnOptions):
        options, readable = options | dict(drawn.options), readable | dict(drawn.options)
        first = build(None)
    task = Task(
        source.name,
        build,
        env=first,
        gamma=gamma,
        horizon=limit.get("max_episode_steps"),
        registered_horizon=source.horizon or next(iter(inner_limit), None),
        seed=seed,
        ask=ask,
    )
    with seeded_globals(0):
        task.first_reset()
    return Problem(source, options | limit, task, bound_options(env) | settings)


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
