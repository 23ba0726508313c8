"""A short seeded trial of an environment, which tells when its data or physics have changed."""

import os
import sys
import time
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from rlplug.core.capabilities import Env
from rlplug.core.libraries import is_installed
from rlplug.core.state import seeded_globals
from rlplug.core.summaries import summaries, summary
from rlplug.errors import InputError, RunError
from rlplug.secrecy import is_secret
from rlplug.simulation.envs.dynamics_env import ModelEnv
from rlplug.simulation.envs.random_play import random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form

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
    first = _trial(form, env, form.habits.affordable(SECONDS, 1, STEPS))
    other = env
    # A model takes long to build, and some simulators allow no second instance.
    with suppress(InputError):
        other = other if isinstance(other.unwrapped, ModelEnv) else form.build(None)
    second = _trial(form, other, 2 ** len(first.rewards) // 2)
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


def _trial(form: Form, raw: Env, steps: int) -> Probe:
    env = SingleEnv(form, 0, form.probing, raw)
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
    return trial


def _constants(env: Env) -> dict[str, float]:
    """A prize that the trial never reaches may still lie in an attribute, or in the user's file."""
    inner = env.unwrapped
    held = vars(type(inner)) | vars(inner)
    home = getattr(sys.modules.get(name := type(inner).__module__), "__dict__", {})
    if name != "__main__" and not is_installed(home.get("__file__") or ""):
        held = home | held
    numeric = {
        n: v for n, v in held.items() if not (v is None or isinstance(v, str) or callable(v))
    }
    texts = {
        f"{n} as text": summary(v.tolist() if isinstance(v, np.ndarray) else v, whole=True)
        for n, v in held.items()
        if _is_map(n, v)
    }
    return summaries({n: value for n, value in numeric.items() if not _is_passing(value)}) | texts


def _is_map(name: str, value: Any) -> bool:
    """A single line is more often a path or a date, which differ though the problem does not."""
    if name.startswith("__") or is_secret(name, value):
        return False
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        value = value.tolist()
    while isinstance(value, list | tuple) and len(value) and not isinstance(value[0], str):
        value = value[0]
    rows = isinstance(value, list | tuple) and len(value) > 1 and os.sep not in value[0]
    return bool(rows or (isinstance(value, str) and "\n" in value))


def _is_passing(value: Any) -> bool:
    """The id of this process, or the time in seconds, is the same in two trials by chance."""
    return type(value) is int and (value == os.getpid() or abs(value - time.time()) < 600)
