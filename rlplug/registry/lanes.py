"""Gymnasium's own vector environments only loop over single ones, which the host does itself."""

import copy
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rlplug.core.attributes import layers_of
from rlplug.core.capabilities import Env
from rlplug.core.summaries import summaries, summary
from rlplug.errors import InputError
from rlplug.simulation.randomness.generators import seeded_entropy

Looping = SyncVectorEnv | AsyncVectorEnv
STEPS = 64
_DATA = (bool, int, float, str, np.generic, np.ndarray, list, tuple, dict)
_OF_THE_LANE = re.compile(
    r"(^|_)(seed|rank|idx|index|id|episode|np_random)s?(_|$)|^(metadata|spec)$"
)


def _makers(vector: Looping) -> list[Callable[[], Env]]:
    """Each builds a lane as it is now, also after `set_attr`."""
    fresh = vector.env_fns[0]()
    names = {
        name
        for layer in [*layers_of(fresh), fresh.unwrapped]
        for name in dir(layer)
        if not (name.startswith("_") or _OF_THE_LANE.search(name))
        and isinstance(vars(layer).get(name, getattr(type(layer), name, None)), _DATA)
    }
    fresh.close()
    held = {}
    for name in sorted(names) if not vector.closed else ():
        with suppress(AttributeError):  # The lanes are of other classes, as their steps will show.
            held[name] = vector.get_attr(name)
    return [
        partial(_lane, make, {name: values[lane] for name, values in held.items()})
        for lane, make in enumerate(vector.env_fns)
    ]


def _lane(make: Callable[[], Env], held: dict[str, Any]) -> Env:
    env = make()
    for name, value in copy.deepcopy(held).items():
        env.set_wrapper_attr(name, value)
    return env


def one_lane(name: str, vector: Looping, compared: bool = True) -> Callable[[], Env]:
    """What builds any of its lanes. It is refused if they are `compared`, and differ."""
    makers = _makers(vector)

    def behaviour(lane: int) -> dict[str, float]:
        with seeded_entropy(0):
            env = makers[lane]()
            (space := copy.deepcopy(env.action_space)).seed(0)
            played: list[Any] = [env.reset(seed=0)[0]]
            held = {n: x for n, x in vars(env.unwrapped).items() if not _OF_THE_LANE.search(n)}
            found = summaries(held)
            for _ in range(STEPS):
                played.append(outcome := env.step(space.sample())[:4])
                if any(outcome[2:]):
                    break
            env.close()
        return found | {"their steps": summary(played, whole=True)}

    others = range(1, len(makers) * compared)
    first = behaviour(0) if others else {}
    for lane in others:
        if differing := [key for key, value in behaviour(lane).items() if first.get(key) != value]:
            raise InputError(
                f"lanes 0 and {lane} of {name} differ in {differing[0]}, so they are not one"
                " problem. Pass one of them, or draw what differs in the reset of one class."
            )
    return makers[0]
