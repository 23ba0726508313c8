"""A reopened run executes only code that this user has trained with, or names again."""

import atexit
import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from platformdirs import user_state_path

from rlplug.errors import InputError, log
from rlplug.registry.sources import Sources, file_digest
from rlplug.registry.user_files import mirrored
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.storage.spec import InputFile, Spec
from rlplug.text import read_bytes

_FILES = (".py", ".toml")


def remember(sources: Sources) -> None:
    marks = [_file_mark(path, content) for path, content in sources.code.items()]
    try:
        for mark in marks + [_module_mark(name) for name in sources.modules]:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    except OSError as error:
        log.warning("cannot write %s, so reopening this run will need --plugin.", error.filename)


def vetted_sources(folder: RunFolder, spec: Spec, given: list[str], trusted: bool) -> Sources:
    """All that the run may load, settled before any of it runs. The user names `given` now."""
    sources = Sources(run=folder.path)
    for name in spec.modules:
        if not (trusted or name in given or _module_mark(name).exists()):
            raise sources.refusal(f"the module {name}", "--plugin", name)
    sources.modules = {*spec.modules, *(name for name in given if not name.endswith(_FILES))}
    named = {
        p: read_bytes(p)
        for n in given
        if n.endswith(_FILES)
        for p in [Path(n).expanduser().absolute()]
    }
    files = folder.current_files(spec)
    for path, file in files.items():
        if file.kind == "code" and (origin := _stand_in(file, path, named)):
            sources.code[path], sources.origins[path] = named[origin], origin
            continue
        copy = folder.inputs / file.stored
        if not copy.is_file() or not file.matches(content := read_bytes(copy)):
            raise InputError(f"{copy} is missing or was edited. Restore it from a copy.")
        if file.kind == "data":
            sources.data[path], sources.origins[path] = content, copy
            continue
        if not (trusted or _file_mark(path, content).exists()):
            raise sources.refusal(
                path.name, "--plugin" if path.suffix == ".py" else "--registry", copy
            )
        sources.code[path] = content
        if not _is_unchanged(path, content):
            sources.origins[path] = copy
    sources.mirror = _mirror(sources)
    sources.code |= {p: c for p, c in named.items() if all(p.name != own.name for own in files)}
    return sources


def changed_files(watched: Mapping[str, str]) -> list[str]:
    names = [n for n, then in watched.items() if Path(n).exists() and file_digest(Path(n)) != then]
    for name in names:
        log.warning("%s has changed since training, and is used as it is now.", name)
    return names


def _stand_in(file: InputFile, path: Path, named: Mapping[Path, bytes]) -> Path | None:
    namesakes = [given for given in named if given.name == path.name]
    same = [given for given in namesakes if file.matches(named[given])]
    if namesakes and not same:
        log.warning("%s has changed since the run was trained with it.", namesakes[0])
    return next(iter(same or namesakes), None)


def _is_unchanged(path: Path, content: bytes) -> bool:
    if (there := path.is_file()) and read_bytes(path) != content:
        log.warning(
            "%s has changed since training, so the run's own copy is used. "
            "To use the new one, pass it with --plugin.",
            path,
        )
        return False
    return there


def _mirror(sources: Sources) -> Path | None:
    """Not the run's own folder: a stranger could have put further modules there."""
    if len(sources.code) < 2 or all(sources.origins.get(p, p) == p for p in sources.code):
        return None
    mirror = Path(tempfile.mkdtemp(prefix="rlplug-"))
    atexit.register(shutil.rmtree, mirror, ignore_errors=True)
    for path, content in sources.code.items():
        (copy := mirrored(mirror, path)).parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    return mirror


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
