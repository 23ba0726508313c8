"""Finds out which actions are legal, however an environment says it."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Env
from rlplug.core.codec import Codec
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
        states = self.state_of[codes]
        if states.ndim == 0:
            return self.model.masks(states) if states >= 0 else np.ones(self.model.n_actions, bool)
        return np.asarray(self.model.masks(states.clip(0)) | (states < 0)[..., None])


def stated_mask(env: Env, info: dict[str, Any]) -> Any:
    """Gymnasium's `info["action_mask"]`, else sb3-contrib's `action_masks()`, else None."""
    if "action_mask" in info:
        return info["action_mask"]
    return env.get_wrapper_attr("action_masks")() if env.has_wrapper_attr("action_masks") else None


@dataclass(frozen=True)
class MaskReader:
    space: spaces.Space[Any]
    count: int
    table: tuple[Codec, ModelMasks] | None

    def read(self, env: Env, observation: Any, info: dict[str, Any]) -> Bools:
        """A truth value for each action, in the codec's order. A model overrules the env."""
        if self.table is not None:
            codec, masks = self.table
            return masks[codec.encode(observation)]
        return flat_mask(stated_mask(env, info), self.space, self.count)


def flat_mask(stated: Any, space: spaces.Space[Any], count: int) -> Bools:
    if stated is None:
        return np.ones(count, bool)
    mask = np.hstack(stated).astype(bool) if isinstance(stated, tuple) else np.array(stated, bool)
    if isinstance(space, spaces.MultiDiscrete) and mask.shape == (space.nvec.sum(),):
        parts = np.split(mask, np.cumsum(space.nvec.ravel())[:-1])
        mask = reduce(np.logical_and.outer, reversed(parts)).ravel()
    if mask.shape != (count,):
        raise ValueError(f"its shape is {mask.shape}, and there are {count} actions")
    # Environments often leave a last state with no legal action.
    return mask if mask.any() else np.ones(count, bool)
