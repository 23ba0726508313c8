"""A policy's reward per step in the long run. docs/scoring.md gives the method."""

from dataclasses import replace

import numpy as np

from rlplug.core.statistics import mean_and_error
from rlplug.errors import RunError
from rlplug.scoring.contradiction import Claim, Contradicted
from rlplug.scoring.estimators.evaluation import Evaluation
from rlplug.scoring.estimators.exact import MAX_SWEEP_WORK, Solved
from rlplug.scoring.estimators.sampled import beaten_by
from rlplug.scoring.rollouts import Episodes
from rlplug.scoring.score import Score

LEAST_STEPS, QUICK_STEPS = 2000, 400
ENDS = "--average is for problems that never end, and an episode of %s has ended"


def long_episodes(evaluation: Evaluation, solved: bool) -> Episodes:
    """All of one length. The first half of each lets the start be forgotten."""
    task, rollouts = evaluation.task, evaluation.rollouts
    steps = max(task.horizon, 0 if solved else QUICK_STEPS if evaluation.quick else LEAST_STEPS)
    steps = min(steps, rollouts.pace.steps) if rollouts.pace.tight else steps
    played = rollouts.play(steps=steps)
    # It truncates itself for good, or fails past its time limit.
    while not (played.ended.any() or played.diverged.any()) and played.played.min() < steps:
        steps = int(played.lengths[played.played < steps].min())
        played = rollouts.play(steps=steps)
        played.closed[:] = 1
    if played.ended.any():
        raise RunError(f"{ENDS % task.name}. Leave --average out.")
    return played


def solved_average(evaluation: Evaluation, solved: Solved, played: Episodes | None) -> Score:
    from rlplug.mdp.average import policy_gains
    from rlplug.mdp.evaluation import mean_over

    answer, model, table = evaluation.answer, solved.model, solved.table
    value = mean_over(model.start, policy_gains(model, table)[0])
    if answer.estimate and played:
        _hold_model_against(evaluation, solved, played)
    if answer.kind == "exact" or not (answer.estimate and answer.solution):
        return evaluation.score(value=value, exact=True, illegal=solved.illegal)
    shortfalls = [
        mean_over(part.start, policy_gains(part, answer.solution.policy)[0])
        - mean_over(part.start, policy_gains(part, table)[0])
        for part in answer.estimate.replicas
    ]
    error = mean_and_error(np.array(shortfalls))[1] if shortfalls else None
    return evaluation.score(value=value, value_se=answer.error / 3 if error is None else error)


def played_average(evaluation: Evaluation, played: Episodes) -> Score:
    answer = evaluation.answer
    if played.ran_away:
        return evaluation.score(unfinished="gaining" if played.late_sum.min() > 0 else "losing")
    rates = _as_rates(played)
    if answer.solution and not played.illegal.any():
        # What a policy can gain by where it starts and ends is spread over the steps.
        values = answer.solution.values
        slack = answer.error + float(np.ptp(values)) / _late_steps(played)
        claim = Claim(answer.solution.optimum, slack, found=bool(answer.estimate), ceiling=True)
        if not claim.holds(rates, lambda *_: None):
            raise beaten_by(float(rates.values.mean()))
    return evaluation.mean(rates.values, at_horizon=bool(played.closed.any()))


def _hold_model_against(evaluation: Evaluation, solved: Solved, played: Episodes) -> None:
    """The model tells what those very steps earn, however slowly the start is forgotten."""
    from rlplug.mdp.evaluation import start_value

    model, steps, late = solved.model, int(played.played.max()), _late_steps(played)
    if len(model.pairs.reward) * steps > MAX_SWEEP_WORK / 10 or steps == late:
        return
    early, whole = (start_value(model, solved.table, 1.0, n) for n in (steps - late, steps))
    expected, answer = (whole - early) / late, evaluation.answer
    # The search samples little where the best policy does not go.
    error = answer.error + (0.0 if answer.kind == "exact" else 0.05 * np.ptp(model.pairs.reward))
    if not Claim(expected, float(error), found=True).holds(_as_rates(played), lambda *_: None):
        earned = played.late_sum.mean() / late
        raise Contradicted(
            f"a policy earns {earned:.4g} a step where its model says {expected:.4g}"
        )


def _late_steps(played: Episodes) -> int:
    return (steps := int(played.played.max())) - steps // 2


def _as_rates(played: Episodes) -> Episodes:
    nothing = 0 * played.rest
    return replace(
        played, values=played.late_sum / _late_steps(played), rest=nothing, unplayed=nothing
    )
