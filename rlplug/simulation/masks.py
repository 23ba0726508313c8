"""Finds out which actions are legal, however an environment says it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any, Literal, cast

import numpy as np
from gymnasium import spaces

from rlplug.core.attributes import layers_of
from rlplug.core.capabilities import Env
from rlplug.core.codec import Codec
from rlplug.core.spaces import categories
from rlplug.mdp.arrays import Bools, Ints
from rlplug.mdp.model import FiniteModel


@dataclass(frozen=True)
class ModelMasks:
    """A model's masks, indexed by the code of an observation. Rows are made as they are read."""

    model: FiniteModel
    state_of: Ints
    """A state that looks like each observation, or −1."""

    @classmethod
    def if_told(cls, model: FiniteModel, codes: Ints, size: int) -> "ModelMasks | None":
        """None if states that look alike have different masks."""
        states, state_of = np.arange(model.n_states), np.full(size, -1, np.int32)
        state_of[codes] = states
        twins = np.flatnonzero(state_of[codes] != states)
        for part in np.array_split(twins, 1 + len(twins) * model.n_actions // 1_000_000):
            if not np.array_equal(model.masks(part), model.masks(state_of[codes[part]])):
                return None
        return cls(model, state_of)

    def __getitem__(self, codes: Any) -> Bools:
        if (states := self.state_of[codes]).ndim == 0:
            state = int(states)
            return self.model.masks(state) if state >= 0 else np.ones(self.model.n_actions, bool)
        return np.asarray(self.model.masks(states.clip(0)) | (states < 0)[..., None])


Place = tuple[Literal["info", "observation", "attribute"], str]
USUAL_PLACES: tuple[Place, ...] = (("info", "action_mask"), ("attribute", "action_masks"))
"""Gymnasium's and sb3-contrib's."""
_NAME = re.compile(r"_?(get_)?((valid|legal)_)?actions?_masks?|(valid|legal)_mask")
_LIST = re.compile(r"_?(get_)?(valid|legal|available)_actions")


def stated_mask(
    env: Env, observation: Any, info: Any, places: Iterable[Place] = USUAL_PLACES
) -> Any:
    """What the first of those places holds, or None."""
    for kind, name in places:
        if kind != "attribute":
            holder = info if kind == "info" else observation
            if not (isinstance(holder, Mapping) and name in holder):
                continue
            stated = holder[name]
        elif env.has_wrapper_attr(name):
            stated = stated() if callable(stated := env.get_wrapper_attr(name)) else stated
        else:
            continue
        return _from_list(stated, env.action_space) if _LIST.fullmatch(name) else stated
    return None


def _from_list(actions: Any, space: Any) -> Any:
    """The legal actions themselves, unless the entries repeat or are truth values."""
    listed = np.array(list(actions))
    if listed.dtype == bool or len(set(listed.tolist())) < len(listed):
        return listed
    if not all(int(action) == action and int(action) in space for action in listed):
        raise ValueError(f"it lists {listed.tolist()}, which are not all in {space}")
    return np.isin(np.arange(space.start, space.start + space.n), listed)


def places_of_masks(env: Env, observation: Any, info: Any, count: int) -> tuple[Place, ...]:
    """Those that hold a mask now. Under an unusual name, only one that fits the actions counts."""
    named: list[Place] = [
        *(("info", name) for name in (info if isinstance(info, Mapping) else ())),
        *(
            ("observation", name)
            for name in (observation if isinstance(observation, Mapping) else ())
        ),
        *(("attribute", name) for name in dir(env.unwrapped)),
    ]

    def fits(place: Place) -> bool:
        kind, name = place[0], str(place[1])
        plain = name == "mask" and kind != "attribute"  # Tianshou calls it just that.
        if not (_NAME.fullmatch(name) or _LIST.fullmatch(name) or plain):
            return False
        try:
            stated = stated_mask(env, observation, info, [place])
            binary = isinstance(stated, tuple | Mapping) or np.isin(stated, (0, 1)).all()
            return bool(binary and legal_actions(stated, env.action_space, count).size)
        except Exception:
            return False

    if stated_mask(env, observation, info) is not None:
        # A wrapper that states masks may have changed the actions of those in `info`.
        outer = any(hasattr(type(layer), "action_masks") for layer in layers_of(env))
        return USUAL_PLACES[::-1] if outer else USUAL_PLACES
    return tuple(islice(filter(fits, named), 1))


@dataclass(frozen=True)
class MaskReader:
    space: spaces.Space[Any]
    count: int
    table: tuple[Codec, ModelMasks] | None
    places: tuple[Place, ...]

    def read(self, env: Env, observation: Any, info: dict[str, Any]) -> Bools:
        """A truth value for each action, in the codec's order. A model overrules the env."""
        if self.table is not None:
            codec, masks = self.table
            return masks[codec.encode(observation)]
        return flat_mask(stated_mask(env, observation, info, self.places), self.space, self.count)


def flat_mask(stated: Any, space: spaces.Space[Any], count: int) -> Bools:
    mask = np.ones(count, bool) if stated is None else legal_actions(stated, space, count)
    # Environments often leave a last state with no legal action.
    return mask if np.count_nonzero(mask) else np.ones(count, bool)


def legal_actions(stated: Any, space: spaces.Space[Any], count: int) -> Bools:
    """From an entry for each action, Gymnasium's form for the space, or sb3-contrib's."""
    if not isinstance(stated, tuple | Mapping) and np.shape(stated) == (count,):
        return np.array(stated, bool)
    mask = reduce(np.logical_and.outer, reversed(list(_choices(stated, space)))).ravel()
    if mask.shape != (count,):
        raise ValueError(f"its shape is {mask.shape}, and there are {count} actions")
    return np.asarray(mask)


def _choices(stated: Any, space: Any) -> Iterator[Bools]:
    """The legal values of each component, in the codec's order."""
    if stated is None:
        yield np.ones(cast(Codec, Codec.of(space)).size, bool)
    elif isinstance(space, spaces.Dict | spaces.Tuple):
        if not isinstance(stated, Mapping | tuple | list) or len(stated) != len(space):
            raise ValueError(f"it must have a part for each of those of {space}")
        for key in sorted(space.spaces) if isinstance(space, spaces.Dict) else range(len(space)):
            yield from _choices(cast(Any, stated)[key], cast(Any, space)[key])
    elif isinstance(space, spaces.MultiBinary) and np.shape(stated) == space.shape:
        # 0 and 1 fix a bit, and 2 leaves it free.
        yield from (np.array([bit != 1, bit != 0]) for bit in np.ravel(stated))
    elif isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        sizes = categories(space)[1]
        if len(flat := _joined(stated)) != sizes.sum():
            raise ValueError(f"it has {len(flat)} entries, where {space} has {sizes.sum()} values")
        yield from np.split(flat, np.cumsum(sizes)[:-1])
    else:
        yield _joined(stated)


def _joined(stated: Any) -> Bools:
    if isinstance(stated, tuple):
        return np.concatenate([_joined(part) for part in stated])
    return np.ravel(stated).astype(bool)
