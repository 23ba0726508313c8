"""Long random rollouts of an environment, recorded with no guard between it and the checks."""

import copy
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from rlplug.core.codec import Codec
from rlplug.core.state import seeded_globals
from rlplug.errors import describe
from rlplug.simulation.masks import USUAL_PLACES, legal_actions, stated_mask
from rlplug.simulation.task import Task

STEPS, SECONDS = 20_000, 8.0
"""A rollout has that many steps, or those that a slow class takes in that time."""


@dataclass
class Event:
    """A step or, with no action, a reset."""

    step: int
    observation: Any
    mask: Any
    action: Any = None
    reward: Any = 0.0
    terminated: bool = False
    truncated: bool = False

    def same_as(self, other: "Event") -> bool:
        ours, theirs = ((e.observation, e.reward, e.terminated, e.truncated) for e in (self, other))
        return data_equivalence(ours, theirs, exact=True) or repr(ours) == repr(theirs)


@dataclass
class Rollout:
    events: list[Event] = field(default_factory=list)
    error: str | None = None
    overwritten_at: int | None = None
    """The first step that changed the observation returned before it."""


def roll_out(task: Task, seed: int, noise: int, like: Rollout | None = None) -> Rollout:
    """Random legal actions, or those of `like`. `noise` seeds the global generators."""
    rollout, env, space = Rollout(), task.spare(), copy.deepcopy(task.action_space)
    space.seed(seed)
    codec, rng, events = Codec.of(space), np.random.default_rng(seed), rollout.events
    # Without a stated limit, episodes run on, to see whether they end at all.
    horizon = STEPS if task.objective.capped else task.horizon
    steps = min(STEPS, max(SECONDS / task.step_seconds, 2))
    step, elapsed, given = 0, horizon, None
    with seeded_globals(noise):
        while len(events) < len(like.events) if like else step < steps:
            try:
                action, outcome, before = None, list[Any](), given
                if elapsed >= horizon or events[-1].terminated or events[-1].truncated:
                    (given, info), elapsed = env.reset(seed=None if events else seed), 0
                else:
                    action = like.events[len(events)].action if like else None
                    legal = _legal(events[-1].mask, task)
                    if action is None:
                        action = (
                            codec.decode(rng.choice(legal))
                            if codec and len(legal)
                            else space.sample()
                        )
                    step, elapsed = step + 1, elapsed + 1
                    given, reward, terminated, truncated, info = env.step(copy.deepcopy(action))
                    outcome = [reward, bool(terminated), bool(truncated)]
                if (
                    events
                    and rollout.overwritten_at is None
                    and repr_differs(before, events[-1].observation)
                ):
                    rollout.overwritten_at = step
                seen, mask = copy.deepcopy(
                    (given, stated_mask(env, given, info, task.mask_places or USUAL_PLACES))
                )
                events.append(Event(step, seen, mask, action, *outcome))
            except Exception as error:
                rollout.error = f"at step {step:,}: {describe(error)}"
                break
    env.close()
    return rollout


def repr_differs(one: Any, other: Any) -> bool:
    """NaN differs from itself, but looks the same."""
    return not data_equivalence(one, other, exact=True) and repr(one) != repr(other)


def _legal(mask: Any, task: Task) -> Any:
    with suppress(ValueError):
        if mask is not None and task.n_actions:
            return np.flatnonzero(legal_actions(mask, task.action_space, task.n_actions))
    return ()
