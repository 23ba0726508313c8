"""Loads users' files and modules, and remembers which, so that a run can keep them."""

import hashlib
import importlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium

from rlplug.core.libraries import is_installed
from rlplug.core.old_gym import is_env_class
from rlplug.errors import InputError, describe, near_miss, quoted
from rlplug.registry.gym_stand_in import let_gym_be_imported
from rlplug.registry.neighbours import imported_neighbours, own_path, package_root
from rlplug.registry.user_files import UserFile
from rlplug.text import read_bytes

ENVS = (gymnasium.Env, gymnasium.vector.VectorEnv)
MAX_WATCHED_FILES, MAX_WATCHED_BYTES = 10_000, 2**28


@dataclass
class Sources:
    """Reads what the user names. For a reopened `run` it comes filled, and reads nothing more."""

    run: Path | None = None
    code: dict[Path, bytes] = field(default_factory=dict)
    """Python and registry files, by absolute path."""
    data: dict[Path, bytes] = field(default_factory=dict)
    origins: dict[Path, Path] = field(default_factory=dict)
    """The file that stands for a path, where that is another."""
    mirror: Path | None = None
    """A tree with the files of `code`, from which they import each other."""
    modules: set[str] = field(default_factory=set)
    watched: dict[str, str] = field(default_factory=dict)

    def read_code(self, path: Path) -> bytes:
        if path not in self.code:
            if self.run:
                raise self.refusal(str(path), "--plugin", path)
            self.code[path] = read_bytes(path)
        return self.code[path]

    def data_file(self, path: Path) -> Path:
        """Where an environment should read the file that the user called `path`."""
        if path not in self.data:
            if self.run:
                raise InputError(f"{self.run} names {path}, of which it has no copy.")
            self.data[path] = read_bytes(path)
        return self.origins.get(path, path)

    def allow_module(self, name: str) -> None:
        """Note that the user, and not an installed plugin, asks for the module `name`."""
        if self.run and name not in self.modules:
            raise self.refusal(f"the module {name}", "--plugin", name)
        self.modules.add(name)
        with suppress(ImportError, ValueError):
            origin = Path(((spec := find_spec(name)) and spec.origin) or "")
            if not is_installed(origin) and origin.is_file():
                self.watch(origin)

    def refusal(self, what: str, *option: object) -> InputError:
        return InputError(
            f"{self.run} needs {what}, which you have not trained with. Nothing was executed.\n"
            f"Read it and, if you trust it, add: {quoted(*option)}"
        )

    def watch(self, path: Path) -> None:
        """Note a file or folder that the result depends on, and of which no copy is kept."""
        with suppress(OSError, ValueError):
            if path.is_file() or path.is_dir():
                self.watched[str(path.absolute())] = file_digest(path)

    def load(self, place: str) -> ModuleType:
        """The module in the file `place`, or by that name."""
        let_gym_be_imported()
        try:
            if place.endswith(".py"):
                return self._user_file(Path(place).expanduser().absolute()).load()
            return importlib.import_module(place)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            hint = f" For a file, write {place}.py." if Path(f"{place}.py").is_file() else ""
            raise InputError(f"cannot load {place}: {describe(error)}.{hint}") from error

    def resolve(self, target: Any, base: type | tuple[type, ...]) -> Any:
        """The object `module:name` or `file.py:name`.

        A bare file gives its one subclass of `base`.
        """
        if not isinstance(target, str):
            return target
        place, name = split_target(target)
        module = self.load(place)
        own = [
            key
            for key, value in vars(module).items()
            if isinstance(value, type)
            and (issubclass(value, base) or (base == ENVS and is_env_class(value)))
            and value.__module__ == module.__name__
        ]
        # A helper may have a reset and a step too.
        own = [key for key in own if issubclass(vars(module)[key], base)] or own
        if not name and len(own) == 1:
            name = own[0]
        try:
            return reduce(getattr, name.split("."), module)
        except AttributeError:
            defined = [
                key
                for key, value in vars(module).items()
                if getattr(value, "__module__", None) == module.__name__
            ]
            fault = (
                f"{place} has no {name}.{near_miss(name, defined)}"
                if name
                else f"name a class in {place}."
            )
            wanted = (base[0] if isinstance(base, tuple) else base).__name__
            choices = ", ".join(f"{place}:{key}" for key in own)
            hint = f"Choose from {choices}." if own else f"It defines no subclass of {wanted}."
            raise InputError(f"{fault}\n{hint}") from None

    def _user_file(self, path: Path) -> UserFile:
        content = self.read_code(path)
        root = package_root(path, content, self.code if self.run else None)
        if self.run:
            beside = [o for o in self.code if o.suffix == ".py" and o.is_relative_to(root)]
        else:
            beside = imported_neighbours(path, root, self.read_code)
        neighbours = {other: self.code[other] for other in sorted(beside) if other != path}
        return UserFile(path, root, self.origins.get(path, path), content, neighbours, self.mirror)


def as_file_target(target: str) -> str:
    """`plant.tank:Tank` as `plant/tank.py:Tank`, if it lies here and cannot be imported."""
    module, name = split_target(target)
    words = module.split(".")
    if name and len(words) > 1 and not is_file_target(target) and all(map(str.isidentifier, words)):
        file = Path(*words).with_suffix(".py")
        if file.is_file() and not PathFinder.find_spec(words[0], own_path()):
            return f"{file}:{name}"
    return target


def file_digest(path: Path) -> str:
    """Of a large folder, the names and sizes of its first files stand for their content."""
    if path.is_dir():
        found = (file for file in path.rglob("*") if file.is_file() and file.suffix != ".pyc")
        sizes = {file: file.stat().st_size for file in sorted(islice(found, MAX_WATCHED_FILES))}
        small = sum(sizes.values()) <= MAX_WATCHED_BYTES
        listing = [
            (file.relative_to(path).as_posix(), file_digest(file) if small else size)
            for file, size in sizes.items()
        ]
        return hashlib.sha256(repr(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def split_target(target: str) -> tuple[str, str]:
    """The file or module of a target, and the name in it, if any."""
    place, _, name = target.rpartition(":")
    return (place, name) if place and not target.endswith(".py") else (target, "")


def short_name(target: str) -> str:
    """What a figure calls an agent or environment: the name in its file, or that of the file."""
    if is_file_target(target):
        return split_target(target)[1] or Path(target).stem
    return Path(target).name if Path(target).suffix[1:].isalpha() else target


def is_file_target(target: str) -> bool:
    return split_target(target)[0].endswith(".py")


def anchored(target: str, folder: Path) -> str:
    """`target` with its file, if it names one, made absolute."""
    if not is_file_target(target):
        return target
    place, name = split_target(target)
    return str((folder / Path(place).expanduser()).absolute()) + (f":{name}" if name else "")
