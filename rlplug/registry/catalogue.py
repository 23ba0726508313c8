"""`rlplug.list` and `rlplug.info`: what there is, and what fits what."""

import builtins
import inspect
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.spaces import show
from rlplug.core.values import as_list
from rlplug.errors import InputError, describe, near_miss
from rlplug.registry.agents import find_agent, fitting_agents
from rlplug.registry.discovery import discover
from rlplug.registry.matching import CAPABILITIES, Traits, refusals
from rlplug.registry.registry import Registry
from rlplug.registry.sources import is_file_target
from rlplug.registry.tasks import open_problem

KINDS = ("agents", "envs", "plugins", "studies", "matrix")
Row = dict[str, Any]


def list(
    kind: str | None = None,
    *,
    fitting: Any = None,
    env_settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """The "agents", "envs", "plugins", "studies" or "matrix"; by default agents and environments.

    With `fitting`, only the agents that fit that environment, or the reverse.
    """
    if kind is not None and kind not in KINDS:
        raise InputError(
            f"cannot list {kind!r}.{near_miss(kind, KINDS)}\nChoose from {', '.join(KINDS)}."
        )
    registry = discover(as_list(plugins), as_list(registries), quiet=kind == "plugins")
    if fitting is not None and kind not in (None, "agents", "envs"):
        raise InputError(f"--for picks among agents or envs, and not among the {kind}.")
    if env_settings and (fitting is None or fitting in registry.agents):
        raise InputError("--env-set needs an environment to apply to: add --for ENV.")
    if kind == "plugins":
        return Result(plugins=[asdict(one) | {"ok": not one.error} for one in registry.plugins])
    if kind == "studies":
        return Result(studies=[_row(registry, "studies", name) for name in registry.studies])
    if kind == "matrix":
        return Result(matrix=_matrix(registry))
    names = {"agents": [*registry.agents], "envs": [*registry.envs]}
    if fitting is not None:
        kind = kind or ("envs" if fitting in registry.agents else "agents")
        if kind == "agents":
            task = open_problem(registry, fitting, env_settings).task
            names[kind] = fitting_agents(registry, Traits.of(task))
        else:
            names[kind] = _fitting_envs(registry, fitting)
    kinds = [kind] if kind else names
    return Result({k: [_row(registry, k, name) for name in names[k]] for k in kinds})


def info(
    name: str,
    *,
    env_settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """The description, options and partners of an agent or environment."""
    registry = discover(as_list(plugins), as_list(registries))
    if name in registry.studies and name not in registry.envs:
        return Result(kind="study", options=[], description="", **_row(registry, "studies", name))
    if name in registry.agents or (is_file_target(name) and holds_agent(registry, name)):
        if env_settings:
            raise InputError(f"--env-set is for environments, and {name} is an agent.")
        return Result(_agent_info(registry, name))
    try:
        return Result(_env_info(registry, name, env_settings))
    except InputError as error:
        hint = near_miss(name, [*registry.agents, *registry.envs])
        if str(error).startswith("there is no environment") and hint:
            raise InputError(f"there is no agent or environment {name!r}.{hint}") from None
        raise


def holds_agent(registry: Registry, target: str) -> bool:
    try:
        find_agent(registry, target).load()
    except InputError:
        return False
    return True


def _agent_info(registry: Registry, name: str) -> Row:
    source = find_agent(registry, name)
    kind = source.load()
    return {
        "name": name,
        "kind": "agent",
        "summary": source.entry.summary,
        "description": inspect.cleandoc(kind.__doc__ or ""),
        **asdict(source.needs),
        "additions": builtins.list(kind.additions),
        "options": kind.Config.options(),
        "presets": {p.env: p.settings for p in registry.presets if p.agent == name},
        "fits": _fitting_envs(registry, name),
    }


def _env_info(registry: Registry, name: str, settings: Mapping[str, Any] | None) -> Row:
    problem = open_problem(registry, name, settings)
    source, task, traits = problem.source, problem.task, Traits.of(problem.task)
    plain = (bool, int, float, str, type(None), builtins.list)
    return {
        "name": source.name,
        "kind": "env",
        "id": source.entry.id,
        "summary": source.entry.summary,
        "description": inspect.cleandoc(source.creator.__doc__ or "").partition("\n## ")[0].strip(),
        "observation_space": show(task.observation_space),
        "action_space": show(task.action_space),
        "gamma": task.gamma,
        "horizon": task.horizon,
        "masked": task.masked,
        "offers": [name for name in CAPABILITIES if name in traits.offers],
        "options": [
            row
            if isinstance(row["default"], plain)
            and row["default"] not in (float("inf"), -float("inf"))
            else row | {"default": repr(row["default"])}
            for row in source.options()
        ],
        "fits": fitting_agents(registry, traits),
    }


def _row(registry: Registry, kind: str, name: str) -> Row:
    entry = getattr(registry, kind)[name]
    declared = entry.model_dump(
        mode="json", include={"summary", "id", "observes", "acts", "needs", "offers"}
    )
    return {"name": name, **declared, "source": registry.origins[kind, name]}


def _traits(registry: Registry, name: str) -> Traits:
    """As declared, so that nothing is imported. An environment that declares nothing is built."""
    return Traits.declared(name, registry.envs[name]) or Traits.of(
        open_problem(registry, name).task
    )


def _fitting_envs(registry: Registry, agent: Any) -> builtins.list[str]:
    find_agent(registry, agent).needs  # noqa: B018
    return [env for env, reasons in _matrix(registry, [agent])[agent].items() if not reasons]


def _matrix(registry: Registry, agents: Iterable[str] | None = None) -> dict[str, Any]:
    """For each agent and environment, the reasons why they do not fit."""
    matrix: dict[str, Any] = {agent: {} for agent in agents or registry.agents}
    for env in registry.envs:
        traits = None
        for agent, row in matrix.items():
            try:
                traits = traits or _traits(registry, env)
                row[env] = refusals(agent, find_agent(registry, agent).needs, traits)
            except InputError as error:
                row[env] = [describe(error)]
    return matrix
