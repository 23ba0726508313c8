"""The value of a policy from its episodes: by their returns, or by their regrets."""

from dataclasses import replace

from rlplug.core.capabilities import Optimum
from rlplug.core.spaces import take
from rlplug.core.statistics import mean_and_error
from rlplug.scoring.contradiction import PROOF, Claim, Contradicted, counts_the_truncation
from rlplug.scoring.estimators.best_policy import least_regret
from rlplug.scoring.estimators.evaluation import Evaluation
from rlplug.scoring.rollouts import Episodes, Regret
from rlplug.scoring.score import Score

_OF_WHOLE = "the optimum is that of whole episodes, "
_NO_TIME = _OF_WHOLE + "for which the simulator is too slow. --episodes N plays them"
_NOT_PLAYED = _OF_WHOLE + "and the best policy is not known for those that are truncated"
_BEATEN = _OF_WHOLE + "and its policy does worse than this one up to the truncation"


def by_returns(evaluation: Evaluation, played: Episodes) -> Score:
    """The mean discounted return, which rests on nothing else."""
    answer, rollouts = evaluation.answer, evaluation.rollouts
    if played.diverged.any():
        return evaluation.score(unfinished="losing" if played.diverged.min() < 0 else "gaining")
    unfinished = played.unfinished(evaluation.task.gamma)
    values = played.values_at_horizon if unfinished else played.values
    cut = bool(unfinished or played.closed[played.open].any())
    if answer.optimum is None or played.illegal.any():
        return evaluation.mean(values, at_horizon=cut, unfinished=unfinished)
    if unfinished == "unknown" and rollouts.pace.tight:
        return evaluation.without_gap(values, _NO_TIME, at_horizon=True, unfinished=unfinished)
    if unfinished:
        return evaluation.never_ending()
    if cut:
        return evaluation.without_gap(values, _NOT_PLAYED, at_horizon=True)
    check_not_beaten(evaluation, played)
    return evaluation.mean(values)


def check_not_beaten(evaluation: Evaluation, played: Episodes) -> None:
    answer = evaluation.answer
    assert answer.optimum is not None
    claim = Claim(answer.optimum, answer.error, found=bool(answer.estimate), ceiling=True)
    if not claim.holds(played, evaluation.rollouts.more):
        raise beaten_by(float(played.values.mean()))


def beaten_by(value: float) -> Contradicted:
    return Contradicted(f"a policy has earned {value:.4g} in real episodes", beaten=True)


def regret_from(optimum: Optimum, gamma: float) -> Regret:
    return lambda _, turn: optimum.regret(take(turn.observations, turn.rows), turn.actions, gamma)


def by_regrets(evaluation: Evaluation, played: Episodes) -> Score:
    """Their sum varies far less than the return, and is 0 for the best policy."""
    answer, best = evaluation.answer, evaluation.answer.optimum
    assert best is not None
    unfinished = played.unfinished(evaluation.task.gamma)
    if played.diverged.any() or played.illegal.any():
        return by_returns(evaluation, played)
    if not unfinished and played.closed[played.open].any():
        if counts_the_truncation(best, played):
            return evaluation.mean(best - played.regrets, at_horizon=True)
        return _beside_the_best(evaluation, played)
    if unfinished or played.whole:
        counted = played.up_to_limit() if unfinished else played
        more = replace(evaluation.rollouts, beyond=not unfinished).more
        if Claim(best, answer.stated_error).holds(counted, more):
            return evaluation.mean(best - counted.regrets, at_horizon=bool(unfinished))
        # It may be the optimum of whole episodes, beside which no cut return may stand.
        if not unfinished:
            raise Contradicted
    plain = replace(evaluation, rollouts=replace(evaluation.rollouts, regret=None))
    return by_returns(plain, replace(played, regrets=0 * played.regrets))


def _beside_the_best(evaluation: Evaluation, played: Episodes) -> Score:
    """The best policy plays the same episodes up to their truncation."""
    optimum = evaluation.task.get(Optimum)
    if not (optimum and (policy := least_regret(evaluation.task, optimum))):
        return evaluation.without_gap(played.values, _NOT_PLAYED, at_horizon=True)
    rollouts = replace(evaluation.rollouts, policy=lambda _: policy, regret=None)
    best = rollouts.play(played.sizes).values
    shortfall, error = mean_and_error(best - played.values)
    if shortfall < -PROOF * (error or 0.0) - 0.01 * abs(best.mean()):
        return evaluation.without_gap(played.values, _BEATEN, at_horizon=True)
    known = {"optimum": float(best.mean()), "shortfall_se": error}
    return evaluation.mean(played.values, at_horizon=True, **known)
