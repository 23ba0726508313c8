"""What is to be compared: agents, environments and seeds, from arguments or a TOML file."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from rlplug.core.faults import faults_of
from rlplug.errors import InputError
from rlplug.registry.environments import name_of
from rlplug.text import parse_toml, read_text

DEFAULT_SEEDS = 5


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class _Entry(_Table):
    label: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    base: str | None = None
    at: dict[str, Any] = Field(default_factory=dict)
    """A sweep sets these two: the name of the entry that it varied, and the values of this one."""


class Contender(_Entry):
    agent: Any
    steps: int | str | None = None
    bins: int | None = None
    train_wrapper: Any = None

    @property
    def name(self) -> str:
        return self.label or _name_of(self.agent)


class Arena(_Entry):
    env: Any
    gamma: float | None = None

    @property
    def name(self) -> str:
        return self.label or _name_of(self.env)


class Experiment(_Table):
    agents: list[Contender] = Field(min_length=1)
    envs: list[Arena] = Field(min_length=1)
    seeds: int | str = DEFAULT_SEEDS
    first_seed: int | str = 0
    steps: int | str | None = None
    gamma: float | None = None
    average: bool = False
    sweep: dict[str, Any] = Field(default_factory=dict)
    train_wrapper: Any = None
    bins: int | str | None = None
    episodes: int | str | None = None
    workers: int | str | None = None
    no_optimum: bool = False
    no_preset: bool = False
    plugins: list[Any] = Field(default_factory=list)
    registries: list[Any] = Field(default_factory=list)

    @field_validator("agents", "envs", mode="before")
    @classmethod
    def _names_are_tables(cls, given: Any, info: Any) -> Any:
        key = info.field_name[:-1]
        listed = given if isinstance(given, list | tuple) else [given]
        return [one if isinstance(one, dict | _Table) else {key: one} for one in listed]


def experiment_from(table: dict[str, Any], where: str) -> Experiment:
    try:
        experiment = Experiment(**table)
    except ValidationError as error:
        known = [*Experiment.model_fields, *Contender.model_fields, *Arena.model_fields]
        key, reason = next(iter(faults_of(error, known).items()))
        hint = " Name one with --env." * (key == "envs" and where == "compare")
        raise InputError(f"{where}: {key} {reason}{hint}") from None
    for kind in (experiment.agents, experiment.envs):
        name, uses = Counter(one.name for one in kind).most_common(1)[0]
        if uses > 1:
            raise InputError(
                f"{where}: {name} is there twice. Use --sweep, or give each its own label: in an"
                " experiment file, or in Python as {'agent': ..., 'label': ...}."
            )
    return experiment


def read_experiment(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def _name_of(thing: Any) -> str:
    return str(thing) if isinstance(thing, str | Path) else name_of(thing)
