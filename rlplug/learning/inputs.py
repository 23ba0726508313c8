"""Turns any observation into the input of a network."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.spaces import Place, Space, categories, part_of, parts_of
from rlplug.core.state import Fixture
from rlplug.errors import InputError, log
from rlplug.mdp.arrays import Array, Bools

MAX_INPUTS = 1_000_000
MIN_IMAGE_SIDE = 36
"""The least that the usual convolutional network takes. A smaller picture is flattened."""


class Inputs(Fixture):
    """Categories count from 0, numbers lie in one flat vector, and images have channels first.

    With `squares`, the vector ends with the square of each of its numbers. It is float32 unless
    `precise`, which numbers far from 0 need until they are standardised.
    """

    def __init__(
        self, space: Space, squares: bool = False, one_hot: bool = False, precise: bool = False
    ) -> None:
        self.original, self.squares = space, squares
        self._dtype = np.float64 if precise else np.float32
        parts = _usable_parts(space)
        self.images = {
            f"image{n}": part for n, part in enumerate(p for p in parts if _is_image(p[1]))
        }
        self.flat = [part for part in parts if not _is_image(part[1])]
        self.categorical = not (self.images or one_hot) and all(
            _is_category(part) for _, part in self.flat
        )
        width = sum(spaces.flatdim(part) for _, part in self.flat)
        if width > MAX_INPUTS:
            raise InputError(
                f"a network would have {width:,} inputs for {space}, and the limit is"
                f" {MAX_INPUTS:,}."
            )
        by_key: dict[str, Space] = {
            key: spaces.Box(0, 255, _channels_first(np.empty((0, *part.shape))).shape[1:], np.uint8)
            for key, (_, part) in self.images.items()
        }
        if self.categorical:
            counts = np.concatenate([categories(part)[1] for _, part in self.flat])
            by_key["vector"] = spaces.MultiDiscrete(counts)
        elif self.flat:
            by_key["vector"] = spaces.Box(-np.inf, np.inf, (width * (1 + squares),), self._dtype)
        self.space: Any = spaces.Dict(by_key) if len(by_key) > 1 else next(iter(by_key.values()))
        self.has_numbers = bool(self.flat) and not self.categorical
        self._as_it_is = isinstance(space, spaces.Box) and not (self.images or squares)

    def __call__(self, batch: Any) -> Any:
        if self._as_it_is:
            return batch.reshape(len(batch), -1).astype(self._dtype)
        adapted = {
            key: _channels_first(part_of(batch, place)) for key, (place, _) in self.images.items()
        }
        if self.flat:
            columns = [self._columns(part_of(batch, place), part) for place, part in self.flat]
            vector = columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
            if self.squares and not self.categorical:
                vector = np.concatenate([vector, vector**2], axis=1)
            adapted["vector"] = vector
        return adapted if len(adapted) > 1 else next(iter(adapted.values()))

    @property
    def only_flattened(self) -> bool:
        """Whether flattening the original observation, or making it one-hot, gives the same."""
        original = self.original
        if isinstance(original, spaces.Discrete):
            return bool(original.start == 0)
        numeric = isinstance(original, spaces.Box | spaces.MultiBinary) and bool(original.shape)
        return numeric and original.dtype != np.uint8 and not self.squares

    def binary_columns(self) -> Bools:
        """Which numbers of the vector are only ever 0 or 1."""
        binary = [
            np.full(spaces.flatdim(part), not isinstance(part, spaces.Box) or _is_binary(part))
            for _, part in self.flat
        ]
        return np.tile(np.concatenate(binary), 1 + self.squares)

    def explain(self) -> str | None:
        """How to make the network's input from an observation; None if they are the same."""
        original, adapted = self.original, self.space
        if (
            original == adapted
            or self.only_flattened
            or (_is_image(original) and len(original.shape or ()) == 3)
        ):
            return None
        lines = [f"The network takes {adapted}, made from an observation o of {original}:"]
        lines += [
            f"  {key}: {_name(place)}, channels first" for key, (place, _) in self.images.items()
        ]
        how = "minus its start" if self.categorical else "one-hot"
        pieces = [
            _name(place) + (f" ({how})" if _is_category(part) else "") for place, part in self.flat
        ]
        squares = ", then the square of each number" if self.squares and self.has_numbers else ""
        return "\n".join(
            [*lines, *[f"  vector: flatten and join {', '.join(pieces)}{squares}"] * bool(pieces)]
        )

    def _columns(self, values: Array, part: Any) -> Array:
        values = values.reshape(len(values), -1)
        if not _is_category(part):
            return values.astype(self._dtype)
        starts, counts = categories(part)
        if self.categorical:
            return np.asarray(values - starts)
        one_hot = np.zeros((len(values), counts.sum()), self._dtype)
        np.put_along_axis(one_hot, values - starts + np.cumsum(counts) - counts, 1.0, axis=1)
        return one_hot


def _usable_parts(space: Space) -> list[tuple[Place, Any]]:
    parts = list(parts_of(space))
    usable = [
        p for p in parts if _is_category(p[1]) or isinstance(p[1], spaces.Box | spaces.MultiBinary)
    ]
    if not usable:
        raise InputError(
            f"a network needs observations of a fixed number of numbers, not {space}. "
            "Wrap the environment so that it gives such."
        )
    for place, part in parts:
        if all(place != kept for kept, _ in usable):
            log.warning(
                "the network does not see %s: a %s is not a fixed number of numbers.",
                _name(place),
                type(part).__name__,
            )
    return usable


def _name(place: Place) -> str:
    return "o" + "".join(f"[{key!r}]" for key in place)


def _is_category(space: Space) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)


def _is_binary(space: spaces.Box) -> bool:
    return space.low.dtype.kind != "f" and bool(space.low.min() >= 0 and space.high.max() <= 1)


def _is_image(space: Space) -> bool:
    if (
        not isinstance(space, spaces.Box)
        or space.dtype != np.uint8
        or len(space.shape) not in (2, 3)
    ):
        return False
    sides = _channels_first(np.empty((0, *space.shape))).shape[2:]
    return min(sides) >= MIN_IMAGE_SIDE and bool((space.high == 255).all())


def _channels_first(images: Array) -> Array:
    if images.ndim == 3:
        return images[:, None]
    return images.transpose(0, 3, 1, 2) if images.shape[3] < images.shape[1] else images
