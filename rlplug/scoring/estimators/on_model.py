"""The value of a policy on a model: solved for, or from its regrets in the model's episodes."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rlplug.core.capabilities import Dynamics
from rlplug.core.codec import Codec
from rlplug.core.statistics import mean_and_error
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.contradiction import Claim, Contradicted
from rlplug.scoring.estimators.evaluation import Evaluation, Unfit
from rlplug.scoring.estimators.exact import Solved
from rlplug.scoring.estimators.paired import as_counted
from rlplug.scoring.estimators.policy_table import ModelBatch
from rlplug.scoring.pace import Pace
from rlplug.scoring.rollouts import Episodes
from rlplug.scoring.score import Score
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.envs.dynamics_env import ModelDynamics
from rlplug.simulation.episodes import Turn

MODEL_COPIES, MODEL_EPISODES = 4096, 10
"""The model plays that many times the episodes of the environment."""


def on_offered_model(evaluation: Evaluation, solved: Solved, played: Episodes | None) -> Score:
    """A model that is written apart from `step` may describe another problem."""
    own = isinstance(evaluation.task.get(Dynamics), ModelDynamics)
    whole = (
        played
        and not played.own_limit.any()
        and not (played.failed * (played.played < evaluation.task.horizon)).any()
    )
    if played and whole and not (own or solved.illegal) and (expected := solved.within_limit()):
        claim = Claim(expected[0], reach=expected[1])
        if not claim.holds(played, evaluation.rollouts.more):
            raise Contradicted
    return _as_solved(evaluation, solved)


def on_found_model(evaluation: Evaluation, solved: Solved, played: Episodes | None) -> Score:
    """The shortfall comes from the model, and its error from the model's independent parts."""
    answer, estimate, score = (
        evaluation.answer,
        evaluation.answer.estimate,
        _as_solved(evaluation, solved),
    )
    assert estimate is not None
    assert answer.solution is not None
    if solved.illegal:  # What such an action does was not probed.
        raise Unfit
    if score.value is None:
        if (
            played
            and not played.unfinished(evaluation.task.gamma)
            and not evaluation.rollouts.pace.tight
        ):
            raise Unfit
        return score
    value, error = score.value, None
    if answer.kind != "exact":
        value += estimate.value - answer.solution.optimum
        error = _error_of_shortfall(evaluation, solved)
        total = math.hypot(error, answer.error / 3)
        score = replace(score, value=value, value_se=total, shortfall_se=error, exact=False)
    if played:
        if played.illegal.any() or (counted := as_counted(estimate, played, evaluation)) is None:
            raise Unfit
        values = answer.solution.values
        reach = np.ptp(
            np.concatenate([[0.0], values[np.isfinite(values)], solved.model.pairs.reward])
        )
        certain = estimate.spread == 0 and solved.table.max(axis=1).min() == 1
        claim = Claim(value, answer.error + 4 * (error or 0.0), found=True)
        claim = replace(claim, spread=0.0) if certain else replace(claim, reach=float(reach))
        rollouts = evaluation.rollouts
        pace = replace(
            rollouts.pace, steps=min(estimate.horizon or rollouts.pace.steps, rollouts.pace.steps)
        )
        if not claim.holds(counted, replace(rollouts, pace=pace).more):
            raise Unfit
    return score


def _error_of_shortfall(evaluation: Evaluation, solved: Solved) -> float:
    answer = evaluation.answer
    assert answer.estimate is not None
    assert answer.solution is not None
    tables = solved.table, np.eye(solved.model.n_actions)[answer.solution.policy]
    values = [
        [replace(solved, model=replica, table=table).value for table in tables]
        for replica in answer.estimate.replicas
    ]
    error = mean_and_error(np.diff(np.array(values, float))[:, 0])[1] if values else None
    return error if error is not None and math.isfinite(error) else answer.error / 3


def _as_solved(evaluation: Evaluation, solved: Solved) -> Score:
    known = {"exact": True, "illegal": solved.illegal}
    if solved.value is not None and math.isfinite(solved.value):
        return evaluation.score(value=solved.value, at_horizon=bool(solved.horizon), **known)
    # The optimum is finite, so nothing that goes on for ever can gain.
    return evaluation.score(unfinished="losing", **known)


def sampled_on(model: FiniteModel, evaluation: Evaluation) -> Score:
    """For a policy that is no table."""
    task, answer = evaluation.task, evaluation.answer
    count, horizon = (
        MODEL_EPISODES * evaluation.rollouts.pace.least,
        answer.solution and answer.solution.horizon,
    )
    pace = Pace(count, count, MODEL_COPIES, horizon or task.objective.steps)
    rollouts = replace(
        evaluation.rollouts, pace=pace, beyond=True, make_batch=partial(ModelBatch, task, model)
    )
    if horizon:
        played = rollouts.play()
        return evaluation.mean(played.values, at_horizon=True, illegal=bool(played.illegal.any()))
    codec, table = Codec.of(task.action_space), answer.regrets

    def regret(batch: Batch, turn: Turn) -> Floats:
        assert codec is not None
        assert isinstance(batch, ModelBatch)
        return np.asarray(table[batch.left, codec.encode_batch(turn.actions)])

    played = replace(rollouts, regret=regret).play()
    if played.unfinished(task.gamma):
        return evaluation.never_ending()
    known = answer.optimum is not None and played.whole and np.isfinite(played.regrets).all()
    values = (answer.optimum or 0.0) - played.regrets if known else played.values
    return evaluation.mean(values, illegal=bool(played.illegal.any()))
