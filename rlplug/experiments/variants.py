"""Hands settings and sweeps to those agents and environments of an experiment that take them."""

from collections.abc import Mapping
from typing import Any

from rlplug.core.chooser import Chooser
from rlplug.errors import InputError, near_miss
from rlplug.experiments.experiment import Experiment
from rlplug.experiments.jobs import MAX_RUNS
from rlplug.experiments.sweeps import Sweep, combinations, described, shown
from rlplug.registry.agents import find_agent
from rlplug.registry.discovery import discover
from rlplug.registry.environments import find_env

SIDES = {"agents": "agent", "envs": "env"}


def with_variants(
    experiment: Experiment,
    settings: Mapping[str, Any],
    env_settings: Mapping[str, Any],
    sweep: Sweep,
) -> Experiment:
    if not (settings or env_settings or sweep):
        return experiment
    options, open_ended = _options_of(experiment)
    given = {"agents": settings, "envs": env_settings}
    entries = {s: _handed_out(given[s], getattr(experiment, s), options[s]) for s in SIDES}
    takers = {key: _takers(key, entries, options, open_ended) for key in sweep}
    for side in SIDES:
        entries[side] = [
            variant
            for n, entry in enumerate(entries[side])
            for variant in _variants(
                entry, {k: v for k, v in sweep.items() if (side, n) in takers[k]}
            )
        ]
    if len(entries["agents"]) * len(entries["envs"]) > MAX_RUNS:
        raise InputError(f"that would be over {MAX_RUNS:,} runs. Sweep fewer values.")
    return experiment.model_copy(update=entries)


def _options_of(experiment: Experiment) -> tuple[dict[str, list[list[str]]], set[tuple[str, int]]]:
    """What each entry declares, and which entries may take more."""
    registry = discover(experiment.plugins, experiment.registries, quiet=True)
    agents = [find_agent(registry, one.agent).load() for one in experiment.agents]
    envs = [find_env(registry, one.env) for one in experiment.envs]
    options = {
        "agents": [[*kind.Config.model_fields, "steps"] for kind in agents],
        "envs": [[*(row["name"] for row in env.options()), "max_episode_steps"] for env in envs],
    }
    choosers = {("agents", n) for n, kind in enumerate(agents) if issubclass(kind, Chooser)}
    loose = {("envs", n) for n, env in enumerate(envs) if not env.config and env.takes("")}
    return options, choosers or loose


def _handed_out(
    settings: Mapping[str, Any], takers: list[Any], options: list[list[str]]
) -> list[Any]:
    own = [dict(taker.settings) for taker in takers]
    labels = [taker.name.replace("-", "_") for taker in takers]
    for key, value in sorted(settings.items(), key=lambda item: "." in item[0]):
        label, _, name = key.replace("-", "_").rpartition(".")
        if label and label not in labels:
            raise InputError(
                f"{key} names nothing that is compared.{near_miss(label, [t.name for t in takers])}"
            )
        having = (
            [labels.index(label)]
            if label
            else [n for n, known in enumerate(options) if name in known]
        )
        # If none has the option, planning says so, with the near miss.
        for n in having or range(len(takers)):
            own[n][name] = value
    return [
        taker.model_copy(update={"settings": given})
        for taker, given in zip(takers, own, strict=True)
    ]


def _takers(
    key: str,
    entries: Mapping[str, list[Any]],
    options: Mapping[str, list[list[str]]],
    open_ended: set[tuple[str, int]],
) -> set[tuple[str, int]]:
    label, _, name = key.rpartition(".")
    everyone = {(side, n): one for side in SIDES for n, one in enumerate(entries[side])}
    named = {
        p for p, one in everyone.items() if label in ("", SIDES[p[0]], one.name.replace("-", "_"))
    }
    if not named:
        names = [one.name for one in everyone.values()]
        raise InputError(f"{key} names nothing that is compared.{near_miss(label, names)}")
    having = {(side, n) for side, n in named if name in options[side][n]}
    if name == "gamma":
        having = {place for place in named if place[0] == "envs"}
    if len({side for side, _ in having}) > 1:
        raise InputError(
            f"both an agent and an environment have the option {name}. Sweep agent.{name} or"
            f" env.{name}."
        )
    if not (having := having or named & open_ended):
        known = sorted({option for side, n in named for option in options[side][n]})
        raise InputError(
            f"nothing that is compared has the option {name!r}.{near_miss(name, known)}\n"
            f"Their options: {', '.join(known)}."
        )
    return having


def _variants(entry: Any, sweep: Sweep) -> list[Any]:
    variants = []
    for values in combinations(sweep) if sweep else ():
        settings = {key.rpartition(".")[2]: value for key, value in values.items()}
        if len(settings) < len(values) or (settings.keys() & entry.settings.keys()):
            name = next(iter(settings.keys() & entry.settings.keys() or settings))
            raise InputError(
                f"{name} of {entry.name} is given twice. Keep the sweep or the setting."
            )
        update = {"label": f"{entry.name} {described(values)}", "base": entry.name, "at": values}
        if "gamma" in settings and hasattr(entry, "gamma"):
            update["gamma"] = shown("gamma", settings.pop("gamma"))
        variants.append(entry.model_copy(update=update | {"settings": entry.settings | settings}))
    return variants or [entry]
