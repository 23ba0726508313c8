"""Plays the policy that a search has found on the user's class, which has the last word."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from rlplug.core.solver import Estimate
from rlplug.core.state import child_seed, seeded_globals
from rlplug.errors import RunError
from rlplug.learning.policies import uniform_policy
from rlplug.scoring.contradiction import Claim, Contradicted
from rlplug.scoring.pace import for_result
from rlplug.scoring.rollouts import Episodes, Rollouts
from rlplug.simulation.episodes import Act
from rlplug.simulation.task import Task

EPISODES, RANDOM_EPISODES = 100, 30


def policy_of(estimate: Estimate) -> Callable[[np.random.Generator], Act]:
    def fresh(_: np.random.Generator) -> Act:
        steps = count()
        return lambda observations, _: estimate.act(observations, next(steps))

    return fresh


def try_out(task: Task, estimate: Estimate, seed: int) -> None:
    """Raises `Contradicted` unless its policy earns it, and random play no more."""
    seed, pace = child_seed(seed, "trial"), for_result(task, EPISODES, 0)
    pace = replace(pace, steps=min(estimate.horizon or pace.steps, pace.steps))
    rollouts = Rollouts(task, policy_of(estimate), pace, seed, make_batch=task.searching_batch)
    with seeded_globals(seed):
        try:
            hold(estimate, rollouts, rollouts.play())
        except RunError as error:
            raise Contradicted(f"its policy fails: {str(error).rstrip('.')}") from None
        if estimate.kind != "attained" and not pace.tight:
            with suppress(RunError):  # A class need not bear random actions.
                _hold_against_chance(
                    estimate, replace(rollouts, policy=partial(uniform_policy, task))
                )


def _hold_against_chance(estimate: Estimate, rollouts: Rollouts) -> None:
    played = rollouts.play(rollouts.split(RANDOM_EPISODES))
    if played.ran_away or played.unfinished(rollouts.task.gamma):
        return
    claim = Claim(estimate.value, estimate.error, found=True, ceiling=True)
    if not claim.holds(played, rollouts.more):
        raise Contradicted(f"random play earns {played.values.mean():.4g}", beaten=True)


def hold(estimate: Estimate, rollouts: Rollouts, best: Episodes) -> None:
    """`best` are episodes of its own policy, from those `rollouts`."""
    if best.diverged.any():
        raise Contradicted("its own policy lets the plant run away")
    if best.illegal.any():
        raise Contradicted("its own policy takes illegal actions")
    if best.unfinished(rollouts.task.gamma) and best.played.max() != estimate.horizon:
        return  # They could not be played for as long as the claim counts.

    def more(turn: int, number: int) -> Episodes | None:
        if rollouts.pace.tight:
            return None
        return rollouts.play(rollouts.split(number), turn, estimate.horizon)

    claim = Claim(estimate.value, estimate.error, spread=estimate.spread, found=True)
    if not claim.holds(best, more):
        raise Contradicted(f"its own policy earns {best.values.mean():.4g} in real episodes")
