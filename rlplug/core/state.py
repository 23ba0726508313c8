"""Turns live objects into arrays and plain values, and back."""

import copy
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from rlplug.archive import Tensor
from rlplug.core.attributes import GENERATORS
from rlplug.errors import near_miss

State = dict[str, Any]
"""Arrays, numbers, strings and None, in any nesting of dicts, lists and tuples."""


class Fixture:
    """What an agent works with, such as its task, and not a part of its state."""


def state_of(source: Any) -> Any:
    if isinstance(source, np.random.Generator):
        return source.bit_generator.state
    if isinstance(source, np.random.RandomState):
        return source.get_state(legacy=False)
    return source.getstate()


def set_state(source: Any, state: Any) -> None:
    if isinstance(source, np.random.Generator):
        source.bit_generator.state = state
    elif isinstance(source, np.random.RandomState):
        source.set_state(state)
    else:
        source.setstate(state)


def capture(value: Any) -> Any:
    """`value` as a part of a `State`, or TypeError. Arrays are shared, not copied."""
    if value is None or isinstance(value, bool | int | float | complex | str | Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcU":
        return value
    if isinstance(value, Mapping):
        return {capture(key): capture(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(capture, value))
    if isinstance(value, list | deque):
        return list(map(capture, value))
    if isinstance(value, set):
        return sorted(map(capture, value), key=repr)
    if isinstance(value, GENERATORS):
        return capture(state_of(value))
    if hasattr(value, "state_dict"):
        return capture(value.state_dict())
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return Tensor(value.detach().cpu().numpy())
    raise TypeError(f"a {type(value).__name__} cannot be saved")


def revive(stored: Any, current: Any = None) -> Any:
    """The live form of `stored`. An object that was captured is refilled in place: `current`."""
    if isinstance(stored, Tensor):
        tensor = sys.modules["torch"].tensor(stored.array)
        if hasattr(current, "copy_"):
            current.data.copy_(tensor)
            return current
        return tensor
    if isinstance(current, GENERATORS):
        set_state(current, stored)
        return current
    if hasattr(current, "load_state_dict"):
        current.load_state_dict(revive(stored))
        return current
    if isinstance(stored, dict):
        known = current if isinstance(current, dict) else {}
        revived = copy.copy(known)  # Keeps a defaultdict's factory.
        revived.clear()
        for key, part in stored.items():
            revived[key] = revive(part, known.get(key))
        return revived
    if isinstance(stored, list | tuple):
        paired = isinstance(current, list | tuple) and len(current) == len(stored)
        parts = [revive(part, current[i] if paired else None) for i, part in enumerate(stored)]
        if isinstance(current, deque):
            return deque(parts, current.maxlen)
        if hasattr(current, "_make"):
            return current._make(parts)
        return set(parts) if isinstance(current, set) else type(stored)(parts)
    return stored.copy() if isinstance(stored, np.ndarray) else stored


def capture_attributes(owner: Any, names: Iterable[str]) -> State:
    """Raises AttributeError for a name that is missing, and TypeError for what cannot be saved."""
    state = {}
    for name in names:
        where = f"{type(owner).__name__}.{name}"
        if not hasattr(owner, name):
            raise AttributeError(
                f"`saved` names {where}, which is not set.{near_miss(name, vars(owner))}"
            )
        try:
            state[name] = capture(getattr(owner, name))
        except TypeError as error:
            raise TypeError(
                f"{where}: {error}. Give it state_dict and load_state_dict, or list what to save in"
                " `saved`"
            ) from None
    return state


def revive_attributes(owner: Any, state: State) -> None:
    for name, stored in state.items():
        setattr(owner, name, revive(stored, getattr(owner, name, None)))


def global_generators() -> State:
    torch = sys.modules.get("torch")
    return {
        "random": random.getstate(),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state().numpy() if torch else None,
    }


def restore_global_generators(state: State) -> None:
    random.setstate(state["random"])
    np.random.set_state(state["numpy"])
    if state["torch"] is not None and (torch := sys.modules.get("torch")):
        torch.set_rng_state(torch.tensor(state["torch"]))


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators for a while. SB3 and many environments draw from them."""
    before = global_generators()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        restore_global_generators(before)


def child_seed(seed: int, *purpose: int | str) -> int:
    """An independent seed for each purpose. Neighbouring seeds share no streams."""
    key = [part if isinstance(part, int) else int.from_bytes(part.encode()) for part in purpose]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1, np.uint64)[0] >> 1)
