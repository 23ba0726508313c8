"""One reset and one step, before anything relies on their form."""

import copy
from contextlib import suppress
from typing import Any

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.codec import Codec
from rlplug.errors import InputError, describe
from rlplug.simulation.form import StepCounter
from rlplug.simulation.masks import Place, flat_mask, places_of_masks, stated_mask

MOST_MASKED = 100_000_000


def first_reset(name: str, env: Env) -> tuple[Any, dict[str, Any]]:
    try:
        return env.reset(seed=0)
    except Exception as error:
        raise InputError(f"{name} raised {describe(error)} in reset.") from error


def follows_gymnasium(env: Env, counter: StepCounter) -> bool:
    """False also if it fails, since it may only want its seed or its action in another form."""
    try:
        outcome: Any = env.reset(seed=0)
        if not (isinstance(outcome, tuple) and len(outcome) == 2 and isinstance(outcome[1], dict)):
            return False
        outcome = _step(env, *outcome, counter)
        return len(outcome) != 4 and outcome[0] is not None
    except (AttributeError, TypeError):
        return False
    except (Exception, SystemExit):
        return True


def where_masks_are(name: str, env: Env, counter: StepCounter) -> tuple[Place, ...]:
    """A class may state none until it has taken a step."""
    if not (count := _count(env)):
        return ()
    observation, info = first_reset(name, env)
    if not (places := places_of_masks(env, observation, info, count)):
        with suppress(Exception, SystemExit):
            observation, *_, info = _step(env, observation, info, counter)
            return places_of_masks(env, observation, info, count)
    return places


def _count(env: Env) -> int:
    codec = Codec.of(env.action_space)
    return codec.size if codec and codec.size <= MOST_MASKED else 0


def _step(env: Env, observation: Any, info: Any, counter: StepCounter) -> Any:
    (space := copy.deepcopy(env.action_space)).seed(0)
    action, count, codec = space.sample(), _count(env), Codec.of(space)
    if codec and count and (places := places_of_masks(env, observation, info, count)):
        legal = flat_mask(stated_mask(env, observation, info, places), space, count)
        action = codec.decode(int(np.flatnonzero(legal)[0]))
    counter.steps += 1
    return env.step(int(action) if isinstance(action, np.integer) else action)
