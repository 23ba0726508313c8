"""The user's modules as they are now, for a process that imports them afresh.

In a notebook, `tank.PRIZE = 0.1` changes the problem, and no file.
"""

import importlib
import io
import marshal
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.summaries import FILE_MODULE_PREFIX
from rlplug.registry.gym_stand_in import let_gym_be_imported
from rlplug.registry.identity import Identity, members_of

_applied: set[str] = set()


class _Member(NamedTuple):
    module: str
    names: tuple[str, ...]
    digest: str
    content: bytes
    is_code: bool


@dataclass(frozen=True)
class Snapshot:
    digest: str
    """Of the code and data that were reached, and of the versions of the libraries."""
    homes: tuple[str, ...]
    members: tuple[_Member, ...] = field(repr=False)

    @classmethod
    def of(cls, *things: Any) -> "Snapshot":
        """Take it before any instance is built, which may leave marks in its module or class."""
        kinds = [
            base for one in things for base in (one if isinstance(one, type) else type(one)).__mro__
        ]
        homes = tuple({kind.__module__ for kind in kinds if _may_be_edited(kind.__module__)})
        identity, done = Identity(homes), set[str]()
        digests, members = [identity.of(things)], list[_Member]()
        while waiting := sorted(identity.modules.keys() - done):
            for name in waiting:
                done.add(name)
                for names, value in _within(identity.modules[name], ()):
                    digests.append(f"{names} {(digest := identity.of(value))}")
                    if not name.startswith(FILE_MODULE_PREFIX) and (
                        sent := _packed(value, name, names)
                    ):
                        members.append(_Member(name, names, digest, *sent))
        whole = identity.of(["\n".join(digests), dict(sorted(identity.libraries.items()))])
        _applied.add(whole)
        return cls(whole, homes, tuple(members))

    def apply(self) -> None:
        """Once in a process, and only to what differs there."""
        if self.digest in _applied:
            return
        _applied.add(self.digest)
        let_gym_be_imported()
        identity = Identity(self.homes)
        for member in self.members:
            # What cannot be set stays as its file has it.
            with suppress(Exception):
                holder = reduce(getattr, member.names[:-1], importlib.import_module(member.module))
                name = member.names[-1]
                if name not in vars(holder) or identity.of(vars(holder)[name]) != member.digest:
                    _assign(holder, name, member)


def _may_be_edited(module: str) -> bool:
    top = module.partition(".")[0]
    framework = top in ("gym", "gymnasium") and ".envs." not in module
    return not framework and top not in sys.stdlib_module_names


def _within(holder: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    home = holder.__module__ if names else holder.__name__
    for name, value in members_of(holder):
        if isinstance(value, type) and _is_at(value, home, (*names, name)):
            yield from _within(value, (*names, name))
        else:
            yield (*names, name), value


def _is_at(thing: Any, module: str, names: tuple[str, ...]) -> bool:
    return (thing.__module__, thing.__qualname__) == (module, ".".join(names))


def _packed(value: Any, module: str, names: tuple[str, ...]) -> tuple[bytes, bool] | None:
    import cloudpickle

    if isinstance(value, ModuleType | io.IOBase):
        return None
    with suppress(Exception):
        # A pickle would name such a function, whose file may have changed since it was imported.
        if isinstance(value, FunctionType) and _is_at(value, module, names):
            code = marshal.dumps(value.__code__), value.__defaults__, value.__kwdefaults__
            return cloudpickle.dumps(code), True
        return cloudpickle.dumps(value), False
    return None


def _assign(holder: Any, name: str, member: _Member) -> None:
    """In place where it can be, since other names may refer to the same object."""
    old, new = vars(holder).get(name), pickle.loads(member.content)
    if member.is_code and old:
        old.__code__, (old.__defaults__, old.__kwdefaults__) = marshal.loads(new[0]), new[1:]
    elif type(old) is type(new) is dict:
        old.clear()
        old.update(new)
    elif type(old) is type(new) is list or (
        type(old) is type(new) is np.ndarray
        and (old.shape, old.dtype) == (new.shape, new.dtype)
        and old.ndim
    ):
        old[:] = new
    elif not member.is_code:
        setattr(holder, name, new)
