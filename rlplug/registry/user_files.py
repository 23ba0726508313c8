"""Executes a user's Python file, here and again in any process that gets an object from it."""

import hashlib
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from rlplug.core.summaries import FILE_MODULE_PREFIX
from rlplug.errors import InputError, describe
from rlplug.registry.gym_stand_in import let_gym_be_imported
from rlplug.registry.neighbours import make_importable

_loaded: dict[str, "UserFile"] = {}


@dataclass(frozen=True)
class UserFile:
    path: Path
    root: Path
    """Its folder or, if it lies in a package, the folder above that."""
    origin: Path
    """Where `content` was read: a run's copy, if the file itself has changed."""
    content: bytes
    neighbours: dict[Path, bytes]
    mirror: Path | None

    def load(self) -> ModuleType:
        for folder in dict.fromkeys([self.path.parent, self.root]):
            search = [mirrored(self.mirror, folder), folder] if self.mirror else [folder]
            within = {p: code for p, code in self.neighbours.items() if p.is_relative_to(folder)}
            make_importable(folder, search, within)
        whole = b"\0".join([bytes(self.path), self.content, *self.neighbours.values()])
        name = FILE_MODULE_PREFIX + hashlib.sha256(whole).hexdigest()[:12]
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(self.path if self.path.exists() else self.origin)
            module.__package__ = ".".join(self.path.parent.relative_to(self.root).parts)
            try:
                exec(compile(self.content, self.origin, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
            _loaded[name] = self
        return sys.modules[name]


def mirrored(mirror: Path, path: Path) -> Path:
    return mirror.joinpath(*(part.replace(":", "").strip("/\\.") or "_" for part in path.parts))


def pack(thing: Any) -> bytes:
    """`thing` for `unpack` in another process, with the users' files that define its classes."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(thing)
    except Exception as error:
        raise InputError(f"cannot send this to another process: {describe(error)}.") from None
    return pickle.dumps(([file for n, file in _loaded.items() if n.encode() in pickled], pickled))


def unpack(packed: bytes) -> Any:
    let_gym_be_imported()
    files, pickled = pickle.loads(packed)
    for file in files:
        file.load()
    return pickle.loads(pickled)
