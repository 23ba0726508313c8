"""The one spell of random play, from which all probes learn."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.codec import UNCOUNTABLE, Codec
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form


class RandomStep(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    choice: int | None
    """The number of the action, where it is one of a list."""


def probe_copy(form: Form, env: Env, seed: int) -> SingleEnv:
    return SingleEnv(replace(form, saved=None), seed, form.probing, env)


def random_play(
    env: SingleEnv, seed: int, recurring: int = 0, past_limits: bool = False
) -> Iterator[RandomStep]:
    """Legal actions, without end. Episodes restart as needed, or `past_limits` only at a true end.

    With `recurring`, actions that are not finite are drawn from a list of that many.
    """
    space, rng = copy.deepcopy(env.action_space), np.random.default_rng(seed)
    space.seed(seed % 2**32)
    codec, tried = Codec.of(space), [space.sample() for _ in range(recurring)]
    codec, goes_on = codec if codec and codec.size < UNCOUNTABLE else None, False
    choice: int | None
    while True:
        if not (env.running or goes_on):
            env.reset()
        if (mask := env.action_masks()) is not None:
            choice = int(rng.choice(np.flatnonzero(mask)))
        else:
            choice = int(rng.integers(codec.size if codec else recurring)) if recurring else None
        if choice is None:
            action = space.sample()
        else:
            action = codec.decode(choice) if codec else copy.deepcopy(tried[choice])
        outcome = env.step(int(action) if isinstance(action, np.integer) else action)
        goes_on = past_limits and not outcome[2]
        yield RandomStep(*outcome[:4], choice)
