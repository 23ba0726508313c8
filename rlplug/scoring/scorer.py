"""How good a policy is, and how far from the optimum. docs/scoring.md gives the method."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.capabilities import Optimum
from rlplug.core.spaces import batch_size
from rlplug.core.state import capture, child_seed, revive, seeded_globals
from rlplug.core.statistics import mean_and_error
from rlplug.errors import RunError, log
from rlplug.mdp.arrays import Floats
from rlplug.registry.hooks import Hooks
from rlplug.scoring import pace as paces
from rlplug.scoring.contradiction import Contradicted
from rlplug.scoring.estimators.average import long_episodes, played_average, solved_average
from rlplug.scoring.estimators.evaluation import Evaluation, Unfit
from rlplug.scoring.estimators.exact import Solved
from rlplug.scoring.estimators.on_model import on_found_model, on_offered_model, sampled_on
from rlplug.scoring.estimators.paired import Rival
from rlplug.scoring.estimators.policy_table import ask_by_state, policy_table
from rlplug.scoring.estimators.sampled import by_regrets, by_returns, regret_from
from rlplug.scoring.gap import with_gap
from rlplug.scoring.metrics import metrics_of
from rlplug.scoring.optimum.sources import Answer, right_answer, withdrawn
from rlplug.scoring.pace import Pace
from rlplug.scoring.player import Player
from rlplug.scoring.prediction_error import PredictionError
from rlplug.scoring.rollouts import Episodes, Rollouts
from rlplug.scoring.score import Score

QUICK_STATES = 100_000
"""Points of the curve are sampled on larger models, where each exact solve takes seconds."""
_ILLEGAL = "%s takes the action %s in the state %s, where it is not legal."
_CONTRADICTED = (
    "%s claims the optimum %.6g, but its episodes contradict that. `rlplug check` may show why."
    " If it owes much to a very rare event, more --episodes will show that."
)


class Scorer:
    def __init__(self, player: Player, hooks: Hooks) -> None:
        self.player, self.task, self.hooks = player, player.task, hooks
        self._solved: Solved | None = None
        self.withdrew = False
        """Whether its episodes have refuted what a search had found."""

    @cached_property
    def answer(self) -> Answer:
        return right_answer(self.task)

    @cached_property
    def _rival(self) -> Rival:
        assert self.answer.estimate is not None
        return Rival(self.answer.estimate)

    def exactly(self, episodes: int, seed: int) -> Score:
        return self._score(paces.exactly(self.task, episodes), seed, False)

    def result(self, episodes: int, seed: int, trained: int) -> Score:
        """With fewer episodes on a slow simulator, and with more where a gap needs them."""
        rivals = 2 if self.answer.estimate and not self.answer.model else 1
        return self._score(paces.for_result(self.task, episodes, trained, rivals), seed, False)

    def point(self, episodes: int, seed: int, trained: int, points: int, sized: bool) -> Score:
        """For the curve: fewer episodes, or none where the value is exact."""
        # An offered optimum is held against the episodes, which takes all of their weight.
        rough = not (self.task.get(Optimum) or self.answer.model)
        pace = paces.for_point(self.task, episodes, trained, points, sized, rough)
        return self._score(pace, seed, True)

    def _score(self, pace: Pace, seed: int, quick: bool) -> Score:
        """Every generator that training uses is left as it was."""
        player, seed = self.player, child_seed(seed, "evaluation", int(quick))
        generator, rollouts = (
            capture(player.agent.rng),
            Rollouts(self.task, player.policy, pace, seed),
        )
        if not quick:
            self.task.placement.renew()
        try:
            with seeded_globals(seed):
                try:
                    score = self._estimate(Evaluation(player, self._standing, rollouts, quick))
                except Contradicted as contradiction:
                    self._withdraw(contradiction)
                    score = self._estimate(Evaluation(player, self._standing, rollouts, quick))
                if player.contradicted and not quick:
                    log.warning(_CONTRADICTED, self.task.name, self.answer.optimum)
                metrics = metrics_of(player, self.hooks, seed, quick)
                beats, claimed = (
                    self._standing.beaten or score.beats_optimum,
                    self._standing.withdrawn,
                )
                return replace(score, beats_optimum=beats, contradicted=claimed, metrics=metrics)
        finally:
            revive(generator, player.agent.rng)

    @property
    def _standing(self) -> Answer:
        """What is left of the answer."""
        if self.player.contradicted:
            return Answer(self.task, None, withdrawn=self.answer.optimum, beaten=self.answer.beaten)
        return self.answer

    def _withdraw(self, contradiction: Contradicted) -> None:
        """What the environment offers stays false for this run, and what was found for all."""
        if self.answer.estimate:
            self.answer = withdrawn(self.answer, contradiction)
            self.withdrew = True
        else:
            self.player.contradicted, self.answer.beaten = True, contradiction.beaten

    def _estimate(self, evaluation: Evaluation) -> Score:
        answer = evaluation.answer
        if self.task.average:
            score, played = self._of_the_average(evaluation)
        elif not answer.model:
            score, played = self._from_episodes(evaluation)
        else:
            try:
                score, played = self._on_the_model(evaluation)
            except Unfit:  # Paired episodes need no trust in a model.
                score, played = self._from_episodes(evaluation)
        if played:
            score = _with_returns(score, played, evaluation.rollouts.pace)
        return with_gap(score, answer)

    def _from_episodes(self, evaluation: Evaluation) -> tuple[Score, Episodes]:
        task, answer = self.task, evaluation.answer
        estimator = self._rival.score if answer.estimate else by_returns
        optimum = None if answer.optimum is None else task.get(Optimum)
        if optimum and optimum.has_regrets:
            rollouts = replace(evaluation.rollouts, regret=regret_from(optimum, task.gamma))
            estimator, evaluation = by_regrets, replace(evaluation, rollouts=rollouts)
        predicts = hasattr(self.player.agent, "values")
        prediction = PredictionError(self._estimates, task.gamma) if predicts else None
        played = evaluation.rollouts.play(prediction=prediction)
        score = estimator(evaluation, played)
        if prediction:
            score = replace(score, estimate=prediction.estimate, return_rmse=prediction.error)
        return score, played

    def _on_the_model(self, evaluation: Evaluation) -> tuple[Score, Episodes | None]:
        answer, solved = evaluation.answer, self._table(evaluation)
        assert answer.model is not None
        if answer.estimate and (solved is None or solved.value is None):
            raise Unfit
        if not answer.estimate:
            evaluation = replace(evaluation, rollouts=replace(evaluation.rollouts, beyond=False))
        if solved and solved.value is not None:
            exact = evaluation.quick and answer.kind == "exact"
            played = None if exact else evaluation.rollouts.play()
            estimator = on_found_model if answer.estimate else on_offered_model
            score = estimator(evaluation, solved, played)
        else:
            score, played = sampled_on(answer.model, evaluation), evaluation.rollouts.play()
        if solved and hasattr(self.player.agent, "values"):
            estimates = ask_by_state(self.player, answer.model, "values")
            error = solved.error_of(self._checked(estimates, answer.model.n_states))
            score = replace(score, value_rmse=error)
        return score, played

    def _of_the_average(self, evaluation: Evaluation) -> tuple[Score, Episodes | None]:
        answer, solved = evaluation.answer, self._table(evaluation)
        if not solved or (answer.estimate and solved.illegal):
            played = long_episodes(evaluation, False)
            return played_average(evaluation, played), played
        exact = evaluation.quick and answer.kind == "exact"
        shown = None if exact else long_episodes(evaluation, not answer.estimate)
        return solved_average(evaluation, solved, shown), shown

    def _table(self, evaluation: Evaluation) -> Solved | None:
        model, solution, quick = (
            evaluation.answer.model,
            evaluation.answer.solution,
            evaluation.quick,
        )
        if model is None or (quick and model.n_states > QUICK_STATES):
            return None
        if (table := policy_table(self.player, model, quick)) is None:
            return None
        # A predictor's policy never changes, and a settled one seldom does.
        if self._solved is None or not np.array_equal(self._solved.table, table):
            self._solved = Solved(self.task, model, table, solution.horizon if solution else None)
        if not quick and (slip := self._solved.slip):
            log.warning(
                _ILLEGAL, self.player.name, model.action_label(slip[1]), model.state_label(slip[0])
            )
        return self._solved

    def _estimates(self, observations: Any) -> Floats:
        return self._checked(self.player.values(observations), batch_size(observations))

    def _checked(self, estimates: Floats, count: int) -> Floats:
        if estimates.shape != (count,) or not np.isfinite(estimates).all():
            raise RunError(f"{self.player.name} must give one finite value for each observation.")
        return estimates


def _with_returns(score: Score, played: Episodes, pace: Pace) -> Score:
    with np.errstate(all="ignore"):  # Those of a plant that ran away may overflow.
        mean, error = mean_and_error(played.returns)
    finite, own = math.isfinite(mean + (error or 0.0)), played.lengths[played.own_limit > 0]
    return replace(
        score,
        mean_return=mean if finite else None,
        return_se=error if finite else None,
        episodes=len(played.returns),
        length=float(played.lengths.mean()),
        truncated=float(played.cut.mean()),
        ran_away=score.ran_away or played.ran_away,
        illegal=score.illegal or bool(played.illegal.any()),
        horizon=int(own.max()) if own.size else _cut_sooner(played, pace),
        horizon_is_cap=False if own.size else None,
        pace=pace.record(),
    )


def _cut_sooner(played: Episodes, pace: Pace) -> int | None:
    """The steps that a slow simulator had, if they did not reach the time limit."""
    return (
        pace.steps
        if pace.tight and (played.failed * (played.lengths == pace.steps)).any()
        else None
    )
