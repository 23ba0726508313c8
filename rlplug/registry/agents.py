"""From what the user calls an agent to its class, and the agents that fit an environment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

from rlplug.core.agent import Agent, Aim
from rlplug.core.config import Config
from rlplug.errors import InputError, near_miss, quoted
from rlplug.registry.controllers import as_agent, is_controller
from rlplug.registry.environments import name_of
from rlplug.registry.manifest import AgentEntry, Kind, Need
from rlplug.registry.matching import Needs, Traits, refusals
from rlplug.registry.registry import Registry
from rlplug.registry.sources import as_file_target, is_file_target, split_target


@dataclass(frozen=True)
class AgentSource:
    """An agent that is not imported until it must be, so that a refusal is quick."""

    name: str
    entry: AgentEntry
    registry: Registry

    @property
    def needs(self) -> Needs:
        entry = self.entry
        if entry.observes and entry.acts and isinstance(entry.target, str):
            return Needs(entry.observes, entry.acts, entry.needs or ())
        kind = self.load()
        return Needs(
            entry.observes or kind.observes, entry.acts or kind.acts, entry.needs or kind.needs
        )

    def load(self) -> type[Agent]:
        kind = self.registry.sources.resolve(self.entry.target, Agent)
        if is_controller(kind):
            return as_agent(kind, self.name)
        if not (isinstance(kind, type) and issubclass(kind, Agent)):
            raise InputError(
                f"{self.name} is not an agent: it must be a subclass of rlplug.Agent, or a function"
                " from an observation to an action."
            )
        if not issubclass(kind.Config, Config):
            raise InputError(f"the Config of {self.name} must be a subclass of rlplug.Config.")
        choices: list[tuple[str, Sequence[str], Sequence[str]]] = [
            ("observes", [kind.observes], get_args(Kind)),
            ("acts", [kind.acts], get_args(Kind)),
            ("objective", [kind.objective], get_args(Aim)),
            ("needs", [kind.needs] if isinstance(kind.needs, str) else kind.needs, get_args(Need)),
        ]
        for name, words, allowed in choices:
            if any(word not in allowed for word in words):
                raise InputError(
                    f"{self.name} has {name} = {getattr(kind, name)!r}. The choices are"
                    f" {', '.join(map(repr, allowed))}."
                )
        for name in ("needs", "saved"):
            if isinstance(word := getattr(kind, name), str):
                raise InputError(f"{self.name} must give {name} as a tuple: ({word!r},).")
        return kind

    def check_fit(self, env: Traits, typed: str) -> None:
        if reasons := refusals(self.name, self.needs, env):
            names = fitting_agents(self.registry, env)
            more = f" and {len(names) - 4} more" if len(names) > 4 else ""
            listing = quoted("rlplug", "list", "agents", "--for", typed)
            others = f"Agents that fit: {', '.join(names[:4])}{more} ({listing})."
            raise InputError("\n".join([*reasons, others]))


def find_agent(registry: Registry, agent: Any, label: str | None = None) -> AgentSource:
    """`agent` is a registered name, `FILE.py:NAME`, `module:NAME`, a class or a controller."""
    if not isinstance(agent, str):
        return AgentSource(label or name_of(agent), AgentEntry(target=agent), registry)
    if agent in registry.agents:
        return AgentSource(agent, registry.agents[agent], registry)
    label, agent = label or agent, as_file_target(agent)
    if not is_file_target(agent):
        if ":" not in agent:
            hint = near_miss(agent, registry.agents)
            if agent in registry.envs:
                hint = " That is an environment: the agent comes first."
            raise InputError(
                f"there is no agent {agent!r}.{hint}\n`rlplug list agents` shows them all."
            )
        registry.sources.allow_module(split_target(agent)[0])
    return AgentSource(label or agent, AgentEntry(target=agent), registry)


def fitting_agents(registry: Registry, env: Traits) -> list[str]:
    names = []
    for name in registry.agents:
        try:
            if not refusals(name, find_agent(registry, name).needs, env):
                names.append(name)
        except InputError:
            continue  # An agent that cannot be imported fits nothing.
    return names
