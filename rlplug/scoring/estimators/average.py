"""A policy's reward per step in the long run. docs/scoring.md gives the method."""

import numpy as np

from rlplug.core.statistics import mean_and_error
from rlplug.errors import RunError
from rlplug.scoring.estimators.policy_table import policy_table
from rlplug.scoring.estimators.sampled import Sampler
from rlplug.scoring.optimum.sources import Answer
from rlplug.scoring.player import Player
from rlplug.scoring.rollouts import Episodes
from rlplug.scoring.score import Scores

LEAST_STEPS, QUICK_STEPS = 2000, 400
ENDS = "--average is for problems that never end, and an episode of %s has ended"


def solved_average(player: Player, answer: Answer, quick: bool) -> Scores:
    """Nothing, unless there is a model, and the policy is a table over its states."""
    from rlplug.mdp.average import policy_gains
    from rlplug.mdp.evaluation import mean_over

    if (model := answer.model) is None or (table := policy_table(player, model, quick)) is None:
        return {}
    if answer.estimate and table[~model.mask].any():  # What such an action does was not probed.
        return {}
    value = mean_over(model.start, policy_gains(model, table)[0])
    if answer.kind == "exact" or not (answer.estimate and answer.solution):
        return {"value": value, "exact": True}
    shortfalls = [
        mean_over(part.start, policy_gains(part, answer.solution.policy)[0])
        - mean_over(part.start, policy_gains(part, table)[0])
        for part in answer.estimate.replicas
    ]
    error = mean_and_error(np.array(shortfalls))[1] if shortfalls else None
    return {"value": value, "value_se": answer.error / 3 if error is None else error}


def played_average(
    sampler: Sampler, count: int, quick: bool, solved: bool
) -> tuple[Episodes, Scores]:
    """The first half of each episode lets the start be forgotten."""
    task = sampler.player.task
    steps = task.horizon if solved else max(task.horizon, QUICK_STEPS if quick else LEAST_STEPS)
    steps = min(steps, sampler.pace.steps) if sampler.pace else steps
    played = sampler.play(count, exactly=steps)
    if cut := bool(played.gave_up.any()):
        steps = int(played.played[played.gave_up > 0].min())
        played = sampler.play(count, exactly=steps)
    if played.ended.any():
        raise RunError(f"{ENDS % task.name}. Leave --average out.")
    if solved:
        return played, {}
    if played.played.min() < steps:  # It fails past its time limit.
        played, cut = sampler.play(count, exactly=(steps := task.horizon)), True
    value, error = mean_and_error(played.late_sum / (steps - steps // 2))
    return played, {"value": value, "value_se": error, "at_horizon": cut}
