"""`rlplug.check`: finds what is wrong with an agent or an environment."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium

from rlplug.core.agent import Agent
from rlplug.core.result import Result
from rlplug.core.values import as_list, parse_count
from rlplug.errors import InputError, near_miss
from rlplug.registry.discovery import discover
from rlplug.registry.registry import Registry
from rlplug.registry.sources import is_file_target, split_target
from rlplug.testing.agent_checks import check_agent
from rlplug.testing.env_checks import check_env


def check(
    target: Any,
    *,
    seed: int | str = 0,
    settings: Mapping[str, Any] | None = None,
    env_settings: Mapping[str, Any] | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    progress: Callable[[float, str], None] | None = None,
) -> Result:
    """Check a registered name, a class, `FILE.py:Class`, or all that `FILE.py` holds.

    Each of the result's `checks` has its `name`, a `status` of pass, fail, skip or note, and a
    `detail`.
    """
    seed, plugins, registries = parse_count(seed, "seed"), as_list(plugins), as_list(registries)
    target = str(target) if isinstance(target, Path) else target
    if isinstance(target, str) and is_file_target(target):
        # The file's own hooks may offer its capabilities.
        discover(quiet=True).sources.load(place := split_target(target)[0])
        plugins = [*plugins, place]
    registry = discover(plugins, registries)
    rows, subjects = [], list(_subjects(registry, target))
    kinds = {kind for kind, _ in subjects}
    if settings and "agent" not in kinds:
        raise InputError("--set is for agents. An environment's options go with --env-set.")
    if env_settings and "env" not in kinds:
        raise InputError("--env-set is for environments. An agent's options go with --set.")
    for kind, subject in subjects:
        name = (
            subject
            if isinstance(subject, str)
            else getattr(subject, "__name__", type(subject).__name__)
        )
        verdicts = (
            check_agent(registry, subject, settings or {}, seed, plugins, registries)
            if kind == "agent"
            else check_env(registry, subject, env_settings or {}, seed)
        )
        for number, row in enumerate(verdicts, 1):
            rows.append({"target": name, "kind": kind} | row)
            if progress:
                progress(min(number / 20, 0.99), f"{name}: {row['name']}")
    return Result(ok=all(row["ok"] for row in rows), checks=rows)


def assert_conforms(target: Any, **options: Any) -> Result:
    """`check`, as an assertion whose message holds every diagnosis."""
    result = check(target, **options)
    if failures := [row for row in result["checks"] if not row["ok"]]:
        raise AssertionError(
            "\n".join(f"{r['target']} fails {r['name']}: {r['detail']}" for r in failures)
        )
    return result


def _subjects(registry: Registry, target: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, str) and is_file_target(target):
        yield from _subjects_in_file(registry, *split_target(target))
    elif isinstance(target, str):
        if target not in (*registry.agents, *registry.envs, *gymnasium.registry) and (
            not Path(target).suffix
            and ":" not in target
            and (hint := near_miss(target, registry.agents))
        ):
            raise InputError(f"there is no agent or environment {target!r}.{hint}")
        thing = (
            registry.sources.resolve(target, Agent)
            if ":" in target and target.replace(".", "").replace(":", "").isidentifier()
            else None
        )
        yield "agent" if target in registry.agents or _is_agent(thing) else "env", target
    else:
        yield "agent" if _is_agent(target) else "env", target


def _subjects_in_file(registry: Registry, place: str, name: str) -> Iterator[tuple[str, Any]]:
    """A class that the file registers is checked under its name, with what is declared of it."""
    module, path = registry.sources.load(place), str(Path(place).expanduser().absolute())
    if broken := next((plugin.error for plugin in registry.plugins if plugin.source == path), None):
        raise InputError(f"{place} is a broken plugin: {broken}.")
    registered = [
        (kind[:-1], key)
        for (kind, key), origin in registry.origins.items()
        if origin == path and kind in ("agents", "envs")
    ]
    if name:
        thing = registry.sources.resolve(f"{place}:{name}", object)
        names = [
            (kind, key)
            for kind, key in registered
            if getattr(registry, f"{kind}s")[key].target is thing
        ]
        yield names[0] if names else ("agent" if _is_agent(thing) else "env", f"{place}:{name}")
        return
    classes = [
        ("agent" if _is_agent(thing) else "env", f"{place}:{key}")
        for key, thing in vars(module).items()
        if isinstance(thing, type)
        and issubclass(thing, Agent | gymnasium.Env)
        and thing.__module__ == module.__name__
        and not key.startswith("_")
        and not issubclass(thing, gymnasium.Wrapper)
    ]
    if not (registered or classes):
        raise InputError(f"{place} holds no agent and no environment.")
    yield from registered or classes


def _is_agent(thing: Any) -> bool:
    return isinstance(thing, type) and issubclass(thing, Agent)
