"""A short seeded trial of an environment, which tells when its data or physics have changed."""

import math
import os
import sys
import time
from contextlib import suppress
from itertools import islice
from time import perf_counter
from typing import Any

from pydantic import BaseModel, ConfigDict

from rlplug.core.capabilities import Env
from rlplug.core.state import seeded_globals
from rlplug.core.summaries import FILE_MODULE_PREFIX, summaries, summary
from rlplug.errors import InputError, RunError
from rlplug.simulation.envs.dynamics_env import ModelEnv
from rlplug.simulation.envs.random_play import random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, StepCounter

STEPS, SECONDS = 64, 0.25
"""A slow environment takes fewer steps."""
OTHER_MACHINE = 1e-6
"""How far another machine's rounding may move a number."""


class Probe(BaseModel):
    """Summaries of a trial after 1, 2, 4, … steps, and of the environment's attributes."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    rewards: list[float]
    observations: list[float]
    constants: dict[str, float]


def probe_of(form: Form, env: Env) -> Probe:
    """What differs between two trials is chance or the clock, and is left out."""
    first = _trial(form, env, STEPS, perf_counter() + SECONDS)
    other = env
    # A model takes long to build, and some simulators allow no second instance.
    with suppress(InputError):
        other = other if isinstance(other.unwrapped, ModelEnv) else form.build(None)
    second = _trial(form, other, 2 ** len(first.rewards) // 2, math.inf)
    if other is not env:
        other.close()
    repeats = (first.rewards, first.observations) == (second.rewards, second.observations)
    constants = dict(first.constants.items() & second.constants.items())
    return Probe(
        rewards=first.rewards * repeats,
        observations=first.observations * repeats,
        constants=dict(sorted(constants.items())),
    )


def agree(one: Probe, other: Probe, within: float = OTHER_MACHINE) -> bool:
    """Whether all that both have recorded is the same."""
    columns = [(one.rewards, other.rewards), (one.observations, other.observations)]
    shared = one.constants.keys() & other.constants.keys()
    columns += [([one.constants[name]], [other.constants[name]]) for name in shared]
    return all(
        abs(ours - theirs) <= within * max(map(abs, left))
        for left, right in columns
        for ours, theirs in zip(left, right, strict=False)
    )


def _trial(form: Form, raw: Env, steps: int, deadline: float) -> Probe:
    env = SingleEnv(form, 0, StepCounter("a probe"), raw)
    trial = Probe(rewards=[], observations=[], constants={})
    # A fault in the environment is for training to report.
    with seeded_globals(0), suppress(RunError):
        rewards, observations = [], [env.reset()[0]]
        trial.constants.update(_constants(raw))
        for step, (observation, reward, ended, *_) in enumerate(
            islice(random_play(env, 0), steps), 1
        ):
            observations.append(observation)
            rewards += [reward, reward * ended]
            if step.bit_count() == 1:
                trial.rewards.append(summary(rewards))
                trial.observations.append(summary(observations))
                if perf_counter() > deadline:
                    break
    return trial


def _constants(env: Env) -> dict[str, float]:
    """A prize that the trial never reaches may still lie in an attribute, or in the user's file."""
    inner = env.unwrapped
    held = vars(type(inner)) | vars(inner)
    if (module := type(inner).__module__).startswith(FILE_MODULE_PREFIX) and module in sys.modules:
        held = vars(sys.modules[module]) | held
    numeric = {
        n: v for n, v in held.items() if not (v is None or isinstance(v, str) or callable(v))
    }
    return summaries({name: value for name, value in numeric.items() if not _is_passing(value)})


def _is_passing(value: Any) -> bool:
    """The id of this process, or the time in seconds, is the same in two trials by chance."""
    return type(value) is int and (value == os.getpid() or abs(value - time.time()) < 600)
