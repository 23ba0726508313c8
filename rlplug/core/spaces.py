"""Elements of Gymnasium spaces, one at a time and in batches.

A batch is an array whose first axis counts the elements, or a tuple or dict of batches.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.mdp.arrays import Array, Ints

AS_GOOD_AS_INFINITE = 1e15
"""Environments write the largest float or integer where they mean no bound."""


Place = tuple[Any, ...]
Space = spaces.Space[Any]


def parts_of(space: Space, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """The innermost spaces, with the keys that lead to each."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = sorted(space.spaces) if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from parts_of(space[key], (*place, key))
    else:
        yield place, space


def part_of(batch: Any, place: Place) -> Array:
    """The array at a place that `parts_of` gave."""
    return np.asarray(reduce(getitem, place, batch))


def name_of_part(whole: str, place: Place, space: Space | None = None) -> str:
    """Such as `observation_position`, for a place that `parts_of` gave.

    Where parts of `space` would share a name, the later ones get the first free of `_2`, `_3`, ….
    """
    places = [place] if space is None else [one for one, _ in parts_of(space)]
    plain = ["_".join(map(str, (whole, *one))) for one in places]
    names: list[str] = []
    for name in plain[: places.index(place) + 1]:
        numbered = (f"{name}_{n}" for n in itertools.count(2))
        free = (one for one in numbered if one not in plain and one not in names)
        names.append(next(free) if name in names else name)
    return names[-1]


def categories(space: Any) -> tuple[Ints, Ints]:
    """The first value, and the number of values, of each component of a finite space."""
    if isinstance(space, spaces.Box):
        low = space.low.astype(np.int64).ravel()
        return low, space.high.astype(np.int64).ravel() - low + 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(size := math.prod(space.shape), np.int64), np.full(size, 2)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(space.start).astype(np.int64), np.ravel(counts).astype(np.int64)


def is_bounded(space: spaces.Box) -> bool:
    """Whether its bounds are real ones, and not the largest numbers of its type."""
    bounds = np.abs(np.array([space.low, space.high], float))
    return space.is_bounded() and bool((bounds < AS_GOOD_AS_INFINITE).all())


def is_real(space: spaces.Space[Any]) -> bool:
    """Whether it holds boxes alone, as an agent with `acts = "continuous"` needs."""
    return all(isinstance(part, spaces.Box) for part in leaves(space))


def leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from leaves(part)
    else:
        yield space


def each(function: Callable[..., Any], batch: Any, *others: Any) -> Any:
    """Apply `function` to the corresponding arrays of batches of one structure."""
    if isinstance(batch, Mapping):
        return {key: each(function, part, *(o[key] for o in others)) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(each(function, *parts) for parts in zip(batch, *others, strict=True))
    return function(batch, *others)


def take(batch: Any, rows: Any) -> Any:
    """Those rows of a batch. A single number gives that element."""
    return each(lambda array: array[rows], batch)


def stack(elements: Sequence[Any]) -> Any:
    return each(lambda *parts: np.array(parts), *elements)


def batch_size(batch: Any) -> int:
    """How many elements a batch has, also if it is a tuple or a dict of arrays."""
    while isinstance(batch, Mapping | tuple):
        batch = next(iter(batch.values() if isinstance(batch, Mapping) else batch))
    return len(batch)


def as_bytes(element: Any) -> bytes:
    """Equal for equal elements of one space."""
    if isinstance(element, Mapping):
        element = tuple(element[key] for key in sorted(element))
    if isinstance(element, tuple):
        return b"".join(map(as_bytes, element))
    array = np.asarray(element)
    # Adding 0 turns −0 into 0.
    return (array + 0).tobytes() if array.dtype.kind in "biuf" else repr(element).encode()


def checker(space: spaces.Space[Any]) -> Callable[[Any], Any]:
    """A function that copies an element, and raises ValueError if it is misshapen or not finite.

    A Box's bounds are not enforced: many working environments overstep them a little.
    """
    if isinstance(space, spaces.Dict):
        by_key = {key: checker(part) for key, part in space.items()}
        return lambda element: {key: check(element[key]) for key, check in by_key.items()}
    if isinstance(space, spaces.Tuple):
        checks = [checker(part) for part in space]
        return lambda element: tuple(c(part) for c, part in zip(checks, element, strict=True))
    if isinstance(space, spaces.Discrete):
        low, high = int(space.start), int(space.start + space.n)

        def check_number(element: Any) -> int:
            number = int(element)
            if number != element or not low <= number < high:
                raise ValueError("it is outside the space")
            return number

        return check_number
    if not isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        return copy.deepcopy
    shape, dtype, counted = space.shape, space.dtype, not isinstance(space, spaces.Box)

    def check_array(element: Any) -> Any:
        given = np.asarray(element)
        if given.shape != shape:
            raise ValueError(f"its shape is {given.shape}, not {shape}")
        if given.dtype.kind == "f" and not np.isfinite(given).all():
            raise ValueError("it is not finite")
        array = given.astype(dtype)
        if counted and array not in space:
            raise ValueError("it is outside the space")
        return array

    return check_array


def show(value: Any) -> str:
    """A space or an element on one short line."""
    text = " ".join(str(value).split())
    return text if len(text) <= 120 else text[:117] + "..."
