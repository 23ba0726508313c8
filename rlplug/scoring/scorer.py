"""How good a policy is, and how far from the optimum. docs/scoring.md gives the method."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.capabilities import Dynamics, Measures, Optimum
from rlplug.core.spaces import batch_size
from rlplug.core.state import capture, child_seed, revive, seeded_globals
from rlplug.core.statistics import mean_and_error
from rlplug.errors import RunError, log
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.registry.hooks import Hooks
from rlplug.scoring.estimators.average import played_average, solved_average
from rlplug.scoring.estimators.contradiction import Contradicted, hold_against
from rlplug.scoring.estimators.exact import ExactScores
from rlplug.scoring.estimators.paired import Rival
from rlplug.scoring.estimators.policy_table import ask_by_state, policy_table
from rlplug.scoring.estimators.sampled import Sampler, regret_from
from rlplug.scoring.gap import gap_of
from rlplug.scoring.optimum.sources import Answer, right_answer
from rlplug.scoring.pace import OutOfTime, Pace, pace_within
from rlplug.scoring.player import Player
from rlplug.scoring.prediction_error import PredictionError
from rlplug.scoring.rollouts import Episodes
from rlplug.scoring.score import KEYS, Scores, unscored
from rlplug.simulation.envs.dynamics_env import ModelDynamics

PAIRED_STEPS, QUICK_STEP = 1_000_000, 6e-5
QUICK_STATES = 100_000
"""Points of the curve are sampled on larger models, where each exact solve takes seconds."""
_CONTRADICTED = (
    "%s claims the optimum %.6g, but its episodes contradict that. `rlplug check` may show why."
    " If it owes much to a very rare event, more --episodes will show that."
)


class Scorer:
    def __init__(self, player: Player, hooks: Hooks) -> None:
        self.player, self.task, self.hooks = player, player.task, hooks
        self._exact: ExactScores | None = None
        self._model_fails = False
        """Whether a model that a solver made cannot score this policy."""

    @property
    def model(self) -> FiniteModel | None:
        return None if self.player.contradicted or self._model_fails else self.answer.model

    @cached_property
    def answer(self) -> Answer:
        return right_answer(self.task)

    @cached_property
    def _rival(self) -> Rival | None:
        estimate = self.answer.estimate
        return Rival(estimate) if estimate and not self.task.average else None

    def most_episodes(self, episodes: int) -> int:
        """How many may be played, if a gap needs them. On a quick class the clock has no say."""
        if not self._rival or self.task.get(Dynamics) is not None:
            return 100 * episodes
        steps = PAIRED_STEPS * min(QUICK_STEP / (self.task.habits.step_seconds or QUICK_STEP), 1)
        return int(min(steps / 2 / self._rival.steps_of_further(self.task), 100 * episodes))

    def score(
        self,
        episodes: int,
        seed: int,
        quick: bool = False,
        within: float | Pace | None = None,
        most: int = 0,
    ) -> Scores:
        """Evaluate, leaving every generator that training uses as it was.

        A `quick` score, for the curve, plays fewer episodes, or none where the value is exact.
        `within` some seconds, a slow environment plays fewer still. Up to `most` are played where
        the gap from an estimated optimum needs them.
        """
        agent = self.player.agent
        seed = child_seed(seed, "evaluation", int(quick))
        generator, count = capture(agent.rng), self._few(episodes) if quick else episodes
        if isinstance(within, float):
            # The best policy may have to play as many episodes.
            twice = (self.task.get(Optimum) or self._rival) and not self.model
            within = pace_within(self.task, count, within / (2 if twice else 1), quick)
        try:
            with seeded_globals(seed):
                # An offered optimum is held against the episodes, which takes all of their weight.
                rough = quick and not (self.task.get(Optimum) or self.answer.model)
                sampler = Sampler(self.player, self.answer, seed, within, rough)
                self._model_fails = False
                try:
                    scores = self._score(count, quick, sampler, most)
                except Contradicted:
                    # Paired episodes need no trust in a model.
                    self._model_fails, self.player.contradicted = True, not self._rival
                    scores = self._score(count, quick, sampler, most)
                if self.player.contradicted and not quick:
                    log.warning(_CONTRADICTED, self.task.name, self.answer.optimum)
                return scores | self._further(seed, quick)
        finally:
            revive(generator, agent.rng)

    def _few(self, episodes: int) -> int:
        share, least = (10, 30) if self.task.get(Dynamics) else (20, 5)
        return max(episodes // share, min(episodes, least))

    def _score(self, count: int, quick: bool, sampler: Sampler, most: int) -> Scores:
        if self.task.average:
            return self._score_average(count, quick, sampler)
        model, trusted = self.model, not self.player.contradicted
        scores = unscored() | {"optimum_note": self.answer.note}
        scores["optimum" if trusted else "contradicted"] = self.answer.optimum
        if model and not (quick and model.n_states > QUICK_STATES):
            scores |= self._solved(model, quick)
        if (solved := scores["exact"]) and self._rival:
            scores |= self._on_derived_model()
        if not (quick and scores["exact"]):
            optimum = self.task.get(Optimum) if model is None and trusted else None
            optimum = optimum if optimum and optimum.has_regrets else None
            regret = regret_from(optimum, self.task.gamma) if optimum else None
            predicts = model is None and hasattr(self.player.agent, "values")
            prediction = PredictionError(self._estimates, self.task.gamma) if predicts else None
            beyond = not model or bool(self._rival and solved and not quick)
            played = sampler.play(count, beyond=beyond, regret=regret, prediction=prediction)
            scores |= prediction.scores() if prediction else {}
            if model is None and self._rival:
                scores |= self._rival.scores(sampler, played, 0 if sampler.pace else most)
            elif model is None:
                scores |= sampler.value_of(played, optimum)
            elif not solved:
                scores |= sampler.value_on(model, 10 * count)
            elif not self._rival:
                self._hold_model_against(played, sampler)
            elif (
                beyond and scores["value"] is not None and (played.whole or self.answer.at_horizon)
            ):
                self._hold_derived_model_against(scores, played, sampler)
            scores |= self._of_returns(played, sampler.pace, quick)
        return scores | gap_of(scores, self.answer)

    def _score_average(self, count: int, quick: bool, sampler: Sampler) -> Scores:
        scores = unscored() | {"optimum": self.answer.optimum, "optimum_note": self.answer.note}
        scores |= (solved := solved_average(self.player, self.answer, quick))
        if not (quick and scores["exact"]):
            played, sampled = played_average(sampler, count, quick, bool(solved))
            scores |= sampled | self._of_returns(played, sampler.pace, quick)
        return scores | gap_of(scores, self.answer)

    def _on_derived_model(self) -> Scores:
        """The shortfall comes from the model, and its error from the model's independent parts."""
        answer, exact = self.answer, self._exact
        if not (answer.estimate and answer.solution and answer.model and exact):
            return {}
        # What an illegal action does was not probed.
        if exact.table[~answer.model.mask].any():
            raise Contradicted
        if answer.kind == "exact" or "value" not in exact.value:
            return {}
        best = np.eye(answer.model.n_actions)[answer.solution.policy]
        shortfalls = [
            np.diff(
                [
                    ExactScores(self.task, replica, table, exact.horizon).value.get("value", np.nan)
                    for table in (exact.table, best)
                ]
            )[0]
            for replica in answer.estimate.replicas
        ]
        error = mean_and_error(np.array(shortfalls))[1] if shortfalls else None
        value = exact.value["value"] + answer.estimate.value - answer.solution.optimum
        return {
            "value": value,
            "value_se": error if error is not None and math.isfinite(error) else answer.error / 3,
            "exact": False,
        }

    def _hold_derived_model_against(
        self, scores: Scores, played: Episodes, sampler: Sampler
    ) -> None:
        """A learner may have found what the solver missed."""
        assert self.model is not None
        assert self.answer.solution is not None
        values = self.answer.solution.values
        reach = np.ptp(
            np.concatenate([[0.0], values[np.isfinite(values)], self.model.pairs.reward])
        )
        error = self.answer.error + 4 * (scores["value_se"] or 0.0)
        hold_against(scores["value"], played, sampler.more(), float(reach), error)

    def _of_returns(self, played: Episodes, pace: Pace | None, quick: bool) -> Scores:
        scores: Scores = dict(
            zip(("return", "return_se"), mean_and_error(played.returns), strict=True)
        )
        scores |= {"episodes": len(played.returns), "length": float(played.lengths.mean())}
        scores["truncated"] = float(played.cut.mean())
        if (own := played.lengths[(played.own_limit > 0) & (played.cut > 0)]).size:
            scores |= {"horizon": int(own.max()), "horizon_is_cap": False}
        if pace and pace.steps < self.task.horizon and played.failed.any():
            if quick:
                raise OutOfTime
            scores["horizon"] = pace.steps
        return scores | ({"pace": pace.record()} if pace else {})

    def _solved(self, model: FiniteModel, quick: bool) -> Scores:
        if (table := policy_table(self.player, model, quick)) is None:
            return {}
        if not (quick or self.player.agent.learns) and model.masked:
            _warn_of_illegal_actions(self.player, model, table)
        # A predictor's policy never changes, and a settled one seldom does.
        if self._exact is None or not np.array_equal(self._exact.table, table):
            horizon = self.answer.solution.horizon if self.answer.solution else None
            self._exact = ExactScores(self.task, model, table, horizon)
        if not hasattr(self.player.agent, "values"):
            return self._exact.value
        estimates = ask_by_state(self.player, model, "values")
        error = self._exact.error_of(self._checked(estimates, model.n_states))
        return self._exact.value | {"value_rmse": error}

    def _estimates(self, observations: Any) -> Floats:
        return self._checked(self.player.values(observations), batch_size(observations))

    def _checked(self, estimates: Floats, count: int) -> Floats:
        if estimates.shape != (count,) or not np.isfinite(estimates).all():
            raise RunError(f"{self.player.name} must give one finite value for each observation.")
        return estimates

    def _hold_model_against(self, played: Episodes, sampler: Sampler) -> None:
        """A model that is written apart from `step` may describe another problem."""
        cut_sooner = played.gave_up.any() or (
            sampler.pace and sampler.pace.steps < self.task.horizon
        )
        if isinstance(self.task.get(Dynamics), ModelDynamics) or cut_sooner:
            return
        if self._exact and (expected := self._exact.within_limit()):
            hold_against(expected[0], played, sampler.more(beyond=False), reach=expected[1])

    def _further(self, seed: int, quick: bool) -> Scores:
        further: Scores = {}
        agent = self.player.agent
        answers = self.hooks.call("rlplug_metrics", agent=agent, task=agent.task)
        measures, act = self.task.get(Measures), self.player.policy(np.random.default_rng(seed))
        measured = measures.of_policy(lambda seen: act(seen, None), seed, quick) if measures else {}
        for answer in [measured, self.player.guarded("metrics", agent.metrics), *answers]:
            try:
                numbers = {str(name): float(value) for name, value in answer.items()}
            except (AttributeError, TypeError, ValueError):
                log.warning("rlplug_metrics must return names and numbers, not %r.", answer)
                continue
            further = {
                n: value if math.isfinite(value) else None for n, value in numbers.items()
            } | further
        for name in further.keys() & {*KEYS, "total", "event"}:
            log.warning("rlplug_metrics may not replace %r.", name)
            del further[name]
        if measures and not quick:
            further["baselines"] = {
                name: {key: float(value) for key, value in row.items()}
                for name, row in measures.baselines(seed).items()
            }
        return further


def _warn_of_illegal_actions(player: Player, model: FiniteModel, table: Floats) -> None:
    """A learner that ignores masks learns what such an action does. A hand-made rule has a slip."""
    from rlplug.mdp.evaluation import visited_states

    illegal = (table > 0) & ~model.mask & visited_states(model, table)[:, None]
    for state, action in np.argwhere(illegal)[:1].tolist():
        log.warning(
            "%s takes the action %s in the state %s, where it is not legal. The environment then"
            " plays another, which for a table is that state's first.",
            player.name,
            model.action_label(action),
            model.state_label(state),
        )
