"""Turns what a network chooses into legal actions of any space."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.codec import Codec
from rlplug.core.spaces import (
    AS_GOOD_AS_INFINITE,
    Place,
    Space,
    categories,
    is_bounded,
    leaves,
    parts_of,
)
from rlplug.core.state import Fixture
from rlplug.errors import InputError, log
from rlplug.mdp.arrays import Array
from rlplug.mdp.model import FiniteModel
from rlplug.simulation.task import Task

MAX_OUTPUTS = 100_000
JOINT_ACTIONS = 32
"""Up to this many combinations get a logit each. Beyond, each component is chosen by itself."""
MAX_CATEGORIES = 64
"""An integer Box with a wider range is treated as a number, and rounded."""


class Outputs(Fixture):
    """The network sees Discrete or MultiDiscrete from 0, or a flat Box from −1 to 1.

    If `masked`, each action has an output of its own, since a mask may forbid any combination.
    Where a Box lacks a bound, `original` has one at `reach` from 0, or from the other bound.
    """

    def __init__(
        self,
        task: Task,
        continuous: bool,
        multi_discrete: bool,
        masked: bool = False,
        reach: float | None = None,
    ) -> None:
        self.original = task.action_space
        if any(isinstance(p, spaces.Box) and not is_bounded(p) for p in leaves(self.original)):
            if reach is None:
                raise InputError(f"a network needs bounded actions, not {self.original}.")
            self.original = _within(self.original, reach)
            log.warning(
                "the actions lack bounds, so the policy keeps to %s. Give the space its real"
                " bounds, or --set reach=N.",
                self.original,
            )
        self.parts = list(parts_of(self.original))
        kinds = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
        if not all(isinstance(part, kinds) for _, part in self.parts):
            raise InputError(
                f"a network needs actions of a fixed number of numbers, not {self.original}."
            )
        self.codec = Codec.of(self.original)
        listed = isinstance(self.original, spaces.Discrete) or task.get(FiniteModel) is not None
        listed |= masked
        wide = any(
            isinstance(p, spaces.Box) and (p.high * 1.0 - p.low >= MAX_CATEGORIES).any()
            for _, p in self.parts
        )
        wide |= not multi_discrete and (self.codec is None or self.codec.size > JOINT_ACTIONS)
        self.space: Any
        if continuous or self.codec is None or (wide and not listed):
            self.space = spaces.Box(
                -1.0, 1.0, (sum(math.prod(part.shape) for _, part in self.parts),)
            )
        elif listed or self.codec.size <= JOINT_ACTIONS:
            self.space = spaces.Discrete(self.codec.size)
        else:
            self.space = spaces.MultiDiscrete(
                np.concatenate([categories(part)[1] for _, part in self.parts])
            )
        if (width := spaces.flatdim(self.space)) > MAX_OUTPUTS:
            why = " With masks, each combination of an action's parts needs one." * masked
            raise InputError(
                f"a network would have {width:,} outputs, and the limit is {MAX_OUTPUTS:,}.{why}"
            )

    @cached_property
    def only_scaled(self) -> bool:
        """Whether the task's actions are the network's, stretched to other bounds."""
        return _is_real(self.original) and self.original.shape == self.space.shape

    def __call__(self, chosen: Array) -> Any:
        if self.only_scaled:
            return _stretched(chosen, *self._bounds).astype(self.original.dtype)
        if isinstance(self.space, spaces.Discrete):
            assert self.codec is not None
            return self.codec.decode_batch(chosen.reshape(-1))
        by_place, first = {}, 0
        for place, part in self.parts:
            columns = chosen[:, first : (first := first + math.prod(part.shape))]
            by_place[place] = (
                self._legal(columns, part).astype(part.dtype).reshape(len(chosen), *part.shape)
            )
        return _assemble(self.original, by_place, ())

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return self.original.low[None].astype(float), self.original.high[None].astype(float)

    def explain(self) -> str | None:
        if self.only_scaled or self.original == self.space:
            return None
        how = {
            spaces.Discrete: "It numbers the actions from 0, the first component counting fastest.",
            spaces.MultiDiscrete: "It lists the components in order, each counted from 0.",
            spaces.Box: (
                "It lists the components in order. Stretch each from [-1, 1] to its own range; "
                "whole numbers take equal shares of it."
            ),
        }[type(self.space)]
        return (
            f"The network gives {self.space}, where the environment takes {self.original}.\n{how}"
        )

    def _legal(self, columns: Array, part: Any) -> Array:
        if isinstance(self.space, spaces.MultiDiscrete):
            return np.asarray(columns + categories(part)[0])
        if _is_real(part):
            return _stretched(columns, part.low.ravel(), part.high.ravel())
        (starts, counts), share = categories(part), (columns.astype(np.float64) + 1) / 2
        return np.asarray(starts + np.clip(np.floor(share * counts), 0, counts - 1))


def _within(space: Any, reach: float) -> Any:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _within(part, reach)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(_within(part, reach) for part in space)
    if not isinstance(space, spaces.Box):
        return space
    low, high = (end.astype(float) for end in (space.low, space.high))
    below, above = low <= -AS_GOOD_AS_INFINITE, high >= AS_GOOD_AS_INFINITE
    low, high = (
        np.where(below, np.minimum(high, 0) - reach, low),
        np.where(above, np.maximum(low, 0) + reach, high),
    )
    return spaces.Box(low.astype(space.dtype), high.astype(space.dtype), dtype=space.low.dtype.type)


def _stretched(columns: Array, low: Array, high: Array) -> Array:
    share = (columns.astype(np.float64) + 1.0) / 2.0
    return np.asarray(np.minimum(np.maximum(low * (1.0 - share) + high * share, low), high))


def _is_real(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.low.dtype.kind == "f"


def _assemble(space: Space, by_place: dict[Place, Any], place: Place) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _assemble(part, by_place, (*place, key)) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_assemble(part, by_place, (*place, n)) for n, part in enumerate(space))
    return by_place[place]
