"""Steps one copy of an environment at random, for the probes."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlplug.core.codec import Codec
from rlplug.simulation.envs.single_env import SingleEnv


def random_steps(env: SingleEnv, seed: int) -> Iterator[tuple[Any, float, bool, bool]]:
    """The outcome of each step under legal actions, without end. Episodes restart as needed."""
    space, rng = copy.deepcopy(env.action_space), np.random.default_rng(seed)
    space.seed(seed % 2**32)
    codec = Codec.of(space)
    while True:
        if not env.running:
            env.reset()
        if codec and (mask := env.action_masks()) is not None:
            action = codec.decode(int(rng.choice(np.flatnonzero(mask))))
        else:
            action = space.sample()
        yield env.step(int(action) if isinstance(action, np.integer) else action)[:4]
