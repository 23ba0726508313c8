"""Restarts some copies of a user's `VectorEnv`, or shows its first copy as an environment."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from rlplug.core.spaces import stack, take
from rlplug.core.state import seeded_globals, set_state, state_of
from rlplug.core.summaries import summaries, summary
from rlplug.mdp.arrays import Array, Bools
from rlplug.simulation.randomness.generators import own_generators, reseed

Vector = VectorEnv[Any, Any, Any]
Restart = Callable[[Vector, Bools], tuple[Any, dict[str, Any]]]


def by_reset_mask(vector: Vector, mask: Bools) -> tuple[Any, dict[str, Any]]:
    return vector.reset(options={"reset_mask": mask.copy()})


def by_merging(vector: Vector, mask: Bools) -> tuple[Any, dict[str, Any]]:
    """Reset all copies, and put the others' entries back into each array that has one for each."""
    before, inner = _arrays(vector), vector.unwrapped
    observations, info = copy.deepcopy(vector.reset())
    for name, old in before.items():
        along = [-1 if axis == old.shape.index(len(mask)) else 1 for axis in range(old.ndim)]
        setattr(inner, name, np.where(mask.reshape(along), getattr(inner, name), old))
    return observations, info


def restart_of(vector: Vector) -> Restart | None:
    """A way to restart one copy that is seen to leave the others as they were, if there is one."""
    if vector.num_envs == 1:
        return lambda vector, _: vector.reset()
    mask, inner = np.arange(vector.num_envs) == 0, vector.unwrapped
    space = batch_space(copy.deepcopy(vector.single_action_space), vector.num_envs)

    def leaves_the_others(restart: Restart | None) -> tuple[bool, float]:
        """Whether what they hold is the same, and a summary of their next step."""
        space.seed(0)
        for source in own_generators(inner, False):
            reseed(source, 0)
        vector.reset(seed=0)
        for _ in range(5):
            vector.step(space.sample())
        streams = [(source, state_of(source)) for source in own_generators(inner, False)]
        before = _held_by(vector, ~mask)
        with seeded_globals(1):
            if restart:
                restart(vector, mask)
        for source, stream in streams:
            set_state(source, stream)
        kept = _held_by(vector, ~mask) == before
        return kept, summary([take(part, ~mask) for part in vector.step(space.sample())[:4]])

    for restart in (by_reset_mask, by_merging):
        with suppress(Exception):
            with seeded_globals(0):
                undisturbed = leaves_the_others(None)
            with seeded_globals(0):
                if leaves_the_others(restart) == undisturbed:
                    return restart
    return None


def _arrays(vector: Vector) -> dict[str, Array]:
    return {
        name: value.copy()
        for name, value in vars(vector.unwrapped).items()
        if isinstance(value, np.ndarray) and vector.num_envs in value.shape
    }


def _held_by(vector: Vector, lanes: Bools) -> dict[str, float]:
    """Their entries of each array, and all that the copies have in common."""
    own = {n: a.compress(lanes, a.shape.index(len(lanes))) for n, a in _arrays(vector).items()}
    return summaries(vars(vector.unwrapped) | own)


class FirstLane(gymnasium.Env[Any, Any]):
    """All copies get the same action, and only the first is looked at."""

    def __init__(self, vector: Vector) -> None:
        self.vector = vector
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        self.metadata = {**vector.metadata, "render_modes": []}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observations, info = self.vector.reset(seed=seed)
        return take(observations, 0), lane_of(info, 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        *outcome, info = self.vector.step(stack([action] * self.vector.num_envs))
        observation, reward, terminated, truncated = (take(part, 0) for part in outcome)
        own = lane_of(info, 0)
        return own.pop("final_obs", observation), reward, terminated, truncated, own

    def close(self) -> None:
        self.vector.close()


def lane_of(info: Mapping[str, Any], lane: int) -> dict[str, Any]:
    """One copy's part of an `info`, in which `_name` tells the copies that have `name`."""
    return {
        name: values[lane]
        for name, values in info.items()
        if not name.startswith("_")
        and isinstance(values, np.ndarray)
        and values.ndim
        and (f"_{name}" not in info or info[f"_{name}"][lane])
    }
