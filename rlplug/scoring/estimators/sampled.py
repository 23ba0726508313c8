"""The value of a policy from episodes, where it cannot be solved for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np

from rlplug.core.capabilities import Optimum
from rlplug.core.codec import Codec
from rlplug.core.state import child_seed
from rlplug.core.statistics import mean_and_error
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.estimators.best_policy import least_regret
from rlplug.scoring.estimators.contradiction import (
    PROOF,
    Contradicted,
    More,
    counts_the_truncation,
    hold_against,
)
from rlplug.scoring.estimators.policy_table import model_batch
from rlplug.scoring.optimum.sources import Answer
from rlplug.scoring.pace import Pace
from rlplug.scoring.player import Act, Player
from rlplug.scoring.rollouts import Episodes, Regret, sample, steps_that_matter
from rlplug.scoring.score import Scores
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.dynamics_batch import DynamicsBatch

MODEL_COPIES = 4096


@dataclass
class Sampler:
    """Plays the episodes of one evaluation, and makes a value of them."""

    player: Player
    answer: Answer
    seed: int
    pace: Pace | None
    rough: bool = False
    """Whether episodes may stop where ten times the usual weight is left."""

    def play(
        self,
        count: int,
        *,
        turn: int | None = None,
        beyond: bool = True,
        most_steps: int | None = None,
        exactly: int | None = None,
        model: FiniteModel | None = None,
        policy: Callable[[], Act] | None = None,
        **how: Any,
    ) -> Episodes:
        """On `model` if there is one, else on the environment. Each `turn` has other episodes."""
        task, pace = self.player.task, None if model else self.pace
        seed = self.seed if turn is None else child_seed(self.seed, "doubt", turn)
        size = min(count, MODEL_COPIES if model else pace.copies if pace else task.most_copies)
        steps = steps_that_matter(task, self.rough) if beyond else task.horizon
        if model and self.answer.solution and self.answer.solution.horizon:
            steps = self.answer.solution.horizon
        if (estimate := self.answer.estimate) and beyond and not model:
            # A solver finds no counter where a class goes by the length of its log.
            cut = estimate.truncates_at or (task.habits.truncates_at and task.survey(10**6).cut_at)
            steps, how["outlast"] = estimate.horizon or steps, cut or math.inf
        steps = exactly or min(steps, most_steps or steps)
        if pace:
            steps, how["deadline"] = min(steps, pace.steps), pace.deadline

        def batch(group: int) -> Batch:
            if model:
                return model_batch(self.player, model, size, child_seed(seed, "model", group))
            return task.make_batch(size, child_seed(seed, "envs", group))

        rng = np.random.default_rng(child_seed(seed, "policy"))
        return sample(
            task, batch, policy or (lambda: self.player.policy(rng)), count, steps=steps, **how
        )

    def more(self, **how: Any) -> More:
        def further(turn: int, count: int) -> Episodes | None:
            if self.pace and perf_counter() > self.pace.deadline:
                return None
            return self.play(count, turn=turn, **how)

        return further

    def value_of(self, played: Episodes, optimum: Optimum | None) -> Scores:
        """The sum of regrets varies far less than the return, and is 0 for the best policy."""
        task, best = self.player.task, self.answer.optimum
        unfinished = played.unfinished(task.gamma)
        cut = bool(unfinished or played.gave_up[played.open].any())
        counted = played.up_to_limit() if unfinished else played
        if optimum and best is not None and cut and not unfinished:
            if counts_the_truncation(best, played):
                return _mean_value(best - played.regrets, cut)
        elif optimum and best is not None and (cut or played.whole):
            more = self.more(beyond=not unfinished, regret=regret_from(optimum, task.gamma))
            try:
                hold_against(best, counted, more, error=self.answer.stated_error)
            except Contradicted:
                # It may be the optimum of whole episodes, beside which no cut return may stand.
                if not cut:
                    raise
            else:
                return _mean_value(best - counted.regrets, cut)
        if best is None or self.player.contradicted or not cut:
            return _mean_value(counted.values, cut) | {"unfinished": unfinished}
        if unfinished == "unknown" and self.pace:
            return _mean_value(counted.values, cut) | {"unfinished": unfinished} | _NO_TIME
        if unfinished:
            return self.never_ending()
        return _mean_value(counted.values, cut) | self._beside_the_best(played, optimum)

    def value_on(self, model: FiniteModel, count: int) -> Scores:
        task, best = self.player.task, self.answer.optimum
        if self.answer.at_horizon:
            return _mean_value(self.play(count, model=model).values, True)
        codec, table = Codec.of(task.action_space), self.answer.regrets

        def regret(batch: Batch, rows: Ints, _: Any, actions: Any) -> Floats:
            assert codec is not None
            assert isinstance(batch, DynamicsBatch)
            return np.asarray(table[batch.states[rows], codec.encode_batch(actions)])

        played = self.play(count, regret=regret, model=model)
        if played.unfinished(task.gamma):
            return self.never_ending()
        if best is None or not (played.whole and np.isfinite(played.regrets).all()):
            return _mean_value(played.values)
        return _mean_value(best - played.regrets)

    def never_ending(self) -> Scores:
        """Beside a finite optimum, nothing that goes on for ever can gain."""
        return {"unfinished": "losing" if self.player.task.gamma == 1 else "unknown"}

    def _beside_the_best(self, played: Episodes, optimum: Optimum | None) -> Scores:
        """The best policy plays the same episodes up to their truncation."""
        if not (optimum and (policy := least_regret(self.player.task, optimum))):
            return _NOT_PLAYED
        undated = replace(self, pace=self.pace and replace(self.pace, deadline=math.inf))
        best = undated.play(len(played.values), policy=lambda: policy).values
        shortfall, error = mean_and_error(best - played.values)
        if shortfall < -PROOF * (error or 0.0) - 0.01 * abs(best.mean()):
            return _BEATEN
        gap_se = error / abs(best.mean()) if error is not None and best.mean() else None
        return {"optimum": float(best.mean()), "gap_se": gap_se}


def regret_from(optimum: Optimum, gamma: float) -> Regret:
    return lambda _batch, _rows, observations, actions: optimum.regret(observations, actions, gamma)


def _mean_value(values: Floats, at_horizon: bool = False) -> Scores:
    value, error = mean_and_error(values)
    return {"value": value, "value_se": error, "at_horizon": at_horizon}


def _without_optimum(why: str) -> Scores:
    return {"optimum": None, "optimum_note": f"the optimum is that of whole episodes, {why}"}


_NO_TIME = _without_optimum("for which there was no time. --episodes N plays them")
_NOT_PLAYED = _without_optimum("and the best policy is not known for those that are truncated")
_BEATEN = _without_optimum("and its policy does worse than this one up to the truncation")
