"""The entries of a registry, and the TOML file that lists them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationError

from rlplug.core.faults import faults_of
from rlplug.errors import InputError
from rlplug.text import parse_toml

SCHEMA = 1


def _check_target(target: Any) -> Any:
    if not callable(target) and not (isinstance(target, str) and target):
        raise ValueError('it must be text such as "module:Class" or "file.py:Class"')
    return target


def _check_id(text: str) -> str:
    if not re.fullmatch(r"([\w-]+/)?[\w.-]+", text):
        raise ValueError('it must be a Gymnasium id such as "mine/Maze-v0"')
    return text


Kind = Literal["discrete", "continuous", "any"]
Need = Literal["model", "optimum", "critic", "bounded-actions", "solution", "recurrence"]
Target = Annotated[str | Callable[..., Any], PlainValidator(_check_target)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Entry(Table):
    target: Target
    summary: str = ""


class AgentEntry(Entry):
    """What is not declared here is read from the class."""

    observes: Kind | None = None
    acts: Kind | None = None
    needs: tuple[Need, ...] | None = None


class EnvEntry(Entry):
    """`observes`, `acts` and `offers` serve listings. Training looks at the environment itself."""

    id: Annotated[str, AfterValidator(_check_id)] | None = None
    vector_target: Target | None = None
    max_episode_steps: int | None = Field(None, ge=1)
    episodes: int | None = Field(None, ge=1)
    options: dict[str, Any] = {}
    observes: Kind | None = None
    acts: Kind | None = None
    offers: tuple[Need, ...] = ()


class LoaderEntry(Entry):
    """`target` is an environment class that takes the file's path as `option`."""

    option: str = "path"


class Manifest(Table):
    schema_version: int = Field(SCHEMA, alias="schema")
    hooks: tuple[str, ...] = ()
    agents: dict[str, AgentEntry] = {}
    envs: dict[str, EnvEntry] = {}
    loaders: dict[str, LoaderEntry] = {}
    studies: dict[str, Entry] = {}
    presets: dict[str, dict[str, dict[str, Any]]] = {}


T = TypeVar("T", bound=Table)


def read_manifest(text: str, path: Path) -> Manifest:
    table = parse_toml(text, path)
    if isinstance(version := table.get("schema"), int) and version > SCHEMA:
        raise InputError(
            f"{path} has schema = {version}, and this rlplug reads up to {SCHEMA}. Upgrade rlplug."
        )
    return validated(Manifest, table, str(path))


def validated(kind: type[T], table: dict[str, Any], where: str) -> T:
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        tables: list[type[Table]] = [Manifest, AgentEntry, EnvEntry, LoaderEntry]
        keys = [field.alias or key for t in tables for key, field in t.model_fields.items()]
        faults = (f"{where}: {key} {reason}" for key, reason in faults_of(error, keys).items())
        raise InputError("\n".join(faults)) from None
