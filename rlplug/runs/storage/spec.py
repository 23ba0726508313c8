"""Everything that defines a run: the content of `run.json`."""

import hashlib
import json
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rlplug.core.faults import faults_of
from rlplug.errors import InputError, describe
from rlplug.mdp.model import MAX_HORIZON
from rlplug.simulation.probes.changes import Probe
from rlplug.text import read_bytes

FORMAT = 3
MAX_EPISODES, MAX_WORKERS = 1_000_000, 1024
_SINCE = {2: {"workers", "paced"}, 3: {"runs_on", "counted_steps", "step_seconds"}}
"""The fields that each format has added."""
_OPTIONAL = ("finds_optimum", "preset", "chosen_because", "average", "train_wrappers", "origin")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


R = TypeVar("R", bound=Record)


class InputFile(Record):
    """A file that the user supplied. The run holds a copy as `inputs/<stored>`."""

    path: str
    stored: str = Field(pattern=r"^\d+/[^/\\]+$")
    sha256: str
    kind: Literal["code", "data"]

    @classmethod
    def of(cls, number: int, path: Path, content: bytes, kind: Literal["code", "data"]) -> Self:
        digest = hashlib.sha256(content).hexdigest()
        return cls(path=str(path), stored=f"{number}/{path.name}", sha256=digest, kind=kind)

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


class Change(Record):
    """From this step on, the run was trained with a new version of one of its files."""

    steps: int = Field(ge=0)
    file: InputFile


class Changes(Record):
    changes: list[Change]


class Probes(Record):
    by_step: list[tuple[int, Probe]]
    """How the environment behaved from each step on. A second entry means that it changed."""


class Origin(Record):
    """The run whose learning another began with, as it was then."""

    run: str
    steps: int
    fingerprint: str


class Spec(Record):
    format: int = FORMAT
    agent: str
    env: str
    agent_target: str
    """As `agent`, but with an absolute path, or "object:TOKEN" for a Python object."""
    env_target: str
    seed: int = Field(ge=0)
    gamma: float = Field(ge=0, le=1)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    steps: int = Field(ge=0)
    bins: int | None = Field(ge=1)
    episodes: int = Field(ge=1, le=MAX_EPISODES)
    eval_every: int = Field(ge=0)
    eval_first: int = Field(ge=0)
    """If not 0, the curve also has points from this step on, doubling up to `eval_every`."""
    save_every: float = Field(ge=0)
    settings: dict[str, Any]
    env_settings: dict[str, Any]
    plugins: list[str]
    registries: list[str]
    files: list[InputFile]
    modules: list[str]
    watched: dict[str, str]
    """The SHA-256 of files and folders that the run depends on, and holds no copy of."""
    versions: dict[str, str]
    workers: int = Field(1, ge=1, le=MAX_WORKERS)
    paced: tuple[Literal["curve", "result"], ...] = ()
    """The evaluations that the user has not sized, and that therefore keep in proportion."""
    finds_optimum: bool = False
    """Whether an optimum that the environment does not offer is looked for."""
    preset: str | None = None
    """The environment and options for which the settings were tuned."""
    chosen_because: str | None = None
    """Why a `Chooser` picked this agent."""
    average: bool = False
    """Whether the objective is the reward per step."""
    train_wrappers: list[str] = Field(default_factory=list)
    """As `agent_target`, from the innermost outward."""
    origin: Origin | None = None
    runs_on: bool = False
    counted_steps: int | None = Field(None, ge=1)
    """These two are the objective's `runs_on` and `horizon`."""
    step_seconds: float | None = Field(None, gt=0)

    def evaluation_after(self, steps: int) -> int:
        """The step at which the curve's next point is due."""
        if not self.eval_every:
            return 2**63
        regular = (steps // self.eval_every + 1) * self.eval_every
        early = (
            self.eval_first << (steps // self.eval_first).bit_length()
            if self.eval_first
            else regular
        )
        return early if 1.5 * early < self.eval_every else regular

    def on_this_system(self) -> Self:
        """With the paths of the system that made the run in this one's form."""
        paths = [file.path for file in self.files]

        def local(value: Any) -> Any:
            if isinstance(value, list):
                return [local(part) for part in value]
            if isinstance(value, dict):
                return {key: local(part) for key, part in value.items()}
            for path in paths if isinstance(value, str) else ():
                if value == path or value.startswith(f"{path}:"):
                    return str(local_path(path)) + value.removeprefix(path)
            return value

        names = (
            "agent_target",
            "env_target",
            "train_wrappers",
            "plugins",
            "registries",
            "env_settings",
        )
        return self.model_copy(update={name: local(getattr(self, name)) for name in names})

    @property
    def checksum(self) -> str:
        later = {name for since, names in _SINCE.items() if since > self.format for name in names}
        unset = {name for name in _OPTIONAL if not getattr(self, name)}
        return _checksum(self.model_dump(mode="json", exclude=later | unset))


def local_path(stored: str) -> Path:
    """An absolute path of any system, as an absolute one here."""
    if (windows := PureWindowsPath(stored)).is_absolute() and not Path(stored).is_absolute():
        return Path("/", windows.as_posix().lstrip("/"))
    return Path(stored).absolute()


def read_record(kind: type[R], path: Path) -> R:
    content = read_sealed(path)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        key, reason = next(iter(faults_of(error).items()))
        raise InputError(f"{path} is damaged: {key} {reason}") from None


def sealed(content: dict[str, Any]) -> str:
    """JSON with a checksum, by which an edit is noticed."""
    return json.dumps(content | {"checksum": _checksum(content)}, indent=2, allow_nan=False) + "\n"


def read_sealed(path: Path) -> dict[str, Any]:
    data = read_bytes(path)
    try:
        content = dict(json.loads(data))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged ({describe(error)}). Restore it from a copy."
        ) from None
    if isinstance(version := content.get("format"), int) and version > FORMAT:
        raise InputError(
            f"{path} has format version {version}, and this rlplug reads up to {FORMAT}. "
            "Upgrade rlplug."
        )
    if content.pop("checksum", None) != _checksum(content):
        raise InputError(
            f"{path} was edited: its checksum does not match. Undo the edit, or train a new run."
        )
    return content


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
