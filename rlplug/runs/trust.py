"""A reopened run executes only code that this user has trained with, or names again."""

import atexit
import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from platformdirs import user_state_path

from rlplug.errors import InputError, log, quoted
from rlplug.registry.sources import Sources, file_digest
from rlplug.runs.folder import RunFolder
from rlplug.runs.spec import InputFile, Spec
from rlplug.text import read_bytes


def remember(sources: Sources) -> None:
    marks = [_file_mark(path, content) for path, content in sources.code.items()]
    try:
        for mark in marks + [_module_mark(name) for name in sources.modules]:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    except OSError as error:
        log.warning("cannot write %s, so reopening this run will need --plugin.", error.filename)


class StoredSources(Sources):
    """Reads the copies in a run's folder. `given` files and modules come from the user, now."""

    def __init__(
        self, folder: RunFolder, spec: Spec, given: Iterable[str], trusted: bool = False
    ) -> None:
        super().__init__()
        self._folder, self._trusted = folder, trusted
        self._files = folder.current_files(spec)
        self._given_modules = set(given)
        self._given_files = [Path(place).expanduser().absolute() for place in self._given_modules]
        self._origins: dict[Path, Path] = {}
        self._vetted: dict[Path, Path] = {}

    def stands_in(self, place: str) -> bool:
        """Whether `place` names one of the run's own files, rather than a further plugin."""
        return any(Path(place).name == path.name for path in self._files)

    def read_code(self, path: Path) -> tuple[bytes, Path]:
        if path not in self.code:
            self.code[path], self._origins[path] = self._find_code(path)
        return self.code[path], self._origins[path]

    def data_file(self, path: Path) -> Path:
        if path not in self._files:
            raise InputError(
                f"{self._folder.spec_file} names {path}, of which the run has no copy."
            )
        self._read_copy(self._files[path])
        return self._folder.inputs / self._files[path].stored

    def allow_module(self, name: str) -> None:
        if not (self._trusted or name in self._given_modules or _module_mark(name).exists()):
            raise self._refusal(f"the module {name}", f"--plugin {name}")
        super().allow_module(name)

    def search_folders(self, folder: Path) -> list[Path]:
        beside = {
            path: origin for path, origin in self._origins.items() if path.is_relative_to(folder)
        }
        if len(beside) < 2 or all(path == origin for path, origin in beside.items()):
            return [folder]
        if folder in self._vetted:
            return [self._vetted[folder], folder]
        # Not the run's own folder: a stranger could have put further modules there.
        vetted = self._vetted[folder] = Path(tempfile.mkdtemp(prefix="rlplug-"))
        atexit.register(shutil.rmtree, vetted, ignore_errors=True)
        for path in beside:
            if ".." not in (relative := path.relative_to(folder)).parts:
                (vetted / relative).parent.mkdir(parents=True, exist_ok=True)
                (vetted / relative).write_bytes(self.code[path])
        return [vetted, folder]

    def neighbours(self, path: Path) -> list[Path]:
        stored = [other for other, file in self._files.items() if file.kind == "code"]
        return sorted(
            o for o in stored if o != path and o.suffix == ".py" and o.is_relative_to(path.parent)
        )

    def changed(self, watched: Mapping[str, str]) -> list[str]:
        names = [
            n for n, then in watched.items() if Path(n).exists() and file_digest(Path(n)) != then
        ]
        for name in names:
            log.warning("%s has changed since training, and is used as it is now.", name)
        return names

    def _find_code(self, path: Path) -> tuple[bytes, Path]:
        file = self._files.get(path)
        named = [given for given in self._given_files if given.name == path.name]
        if named:
            contents = {given: read_bytes(given) for given in named}
            same = [g for g, content in contents.items() if file and file.matches(content)]
            if file and not same:
                log.warning("%s has changed since the run was trained with it.", named[0])
            return contents[(same or named)[0]], (same or named)[0]
        if file is None:
            # Named by an installed or trusted plugin, but not loaded in training.
            raise self._refusal(str(path), quoted("--plugin", path))
        content, copy = self._read_copy(file), self._folder.inputs / file.stored
        if not (self._trusted or _file_mark(path, content).exists()):
            option = "--plugin" if path.suffix == ".py" else "--registry"
            raise self._refusal(path.name, quoted(option, copy))
        if path.is_file() and read_bytes(path) == content:
            return content, path
        if path.is_file():
            log.warning(
                "%s has changed since training, so the run's own copy is used. "
                "To use the new one, pass it with --plugin.",
                path,
            )
        return content, copy

    def _read_copy(self, file: InputFile) -> bytes:
        copy = self._folder.inputs / file.stored
        if not copy.is_file() or not file.matches(content := read_bytes(copy)):
            raise InputError(f"{copy} is missing or was edited. Restore it from a copy.")
        return content

    def _refusal(self, what: str, option: str) -> InputError:
        return InputError(
            f"{self._folder.path} needs {what}, which you have not trained with. Nothing was"
            f" executed.\nRead it and, if you trust it, add: {option}"
        )


def describe_files(sources: Sources) -> list[InputFile]:
    numbers = count(1)
    return [
        *(InputFile.of(next(numbers), *file, "code") for file in sources.code.items()),
        *(InputFile.of(next(numbers), *file, "data") for file in sources.data.items()),
    ]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_mark(path: Path, content: bytes) -> Path:
    # The path counts too, since a file imports its neighbours.
    return user_state_path("rlplug") / "trusted" / _digest(bytes(path) + b"\0" + content)


def _module_mark(name: str) -> Path:
    return user_state_path("rlplug") / "trusted" / _digest(b"module\0" + name.encode())
