"""The shortfall of a policy, from episodes that the best one that was found plays too."""

from dataclasses import dataclass, field, replace
from math import ceil, hypot, log
from typing import Any

import numpy as np

from rlplug.core.solver import Estimate
from rlplug.core.statistics import mean_and_error
from rlplug.scoring.contradiction import DOUBT, ROUNDING, beyond_chance
from rlplug.scoring.estimators.evaluation import Evaluation
from rlplug.scoring.estimators.sampled import beaten_by, by_returns, check_not_beaten
from rlplug.scoring.optimum.trial import hold, policy_of
from rlplug.scoring.rollouts import Episodes, Rollouts
from rlplug.scoring.score import Score

GAP_ERROR, SHORTFALL_ERROR = 0.003, 0.02
"""More pairs are played until the error is this share of the optimum, or that of the shortfall."""
LIGHT_REST, MOST_TURNS, COVERAGE = 0.1, 99, 3.0
_LONGER = "the optimum is that of the first {:,} steps, and this policy's episodes are longer"


def as_counted(estimate: Estimate, played: Episodes, evaluation: Evaluation) -> Episodes | None:
    """The episodes, if their value counts the steps of which the estimate is the optimum."""
    task = evaluation.task
    if not played.unfinished(task.gamma):
        return played if played.played.max() <= (estimate.horizon or np.inf) else None
    whole = estimate.horizon == task.horizon <= evaluation.rollouts.pace.steps
    return played.up_to_limit() if whole else None


class _Astray(Exception):
    """In the further episodes `args[0]`, the policy did not end, ran away or broke a mask."""


@dataclass
class Rival:
    """Shared luck cancels: the start and, as far as both policies draw alike, the noise."""

    estimate: Estimate
    _played: dict[tuple[Any, ...], Episodes] = field(default_factory=dict)

    def score(self, evaluation: Evaluation, played: Episodes) -> Score:
        estimate, rollouts = self.estimate, evaluation.rollouts
        if played.diverged.any() or played.illegal.any():
            return by_returns(evaluation, played)
        if (counted := as_counted(estimate, played, evaluation)) is None:
            if not estimate.horizon or played.unfinished(evaluation.task.gamma) == "unknown":
                return by_returns(evaluation, played)
            alone = replace(evaluation, answer=replace(evaluation.answer, optimum=None))
            return replace(by_returns(alone, played), optimum_note=_LONGER.format(estimate.horizon))
        cut = bool(estimate.horizon or played.closed[played.open].any())
        own = evaluation.mean(counted.values, at_horizon=cut)
        steps = min(estimate.horizon or rollouts.pace.steps, rollouts.pace.steps)
        rollouts = replace(rollouts, pace=replace(rollouts.pace, steps=steps))
        if not estimate.has_policy:
            check_not_beaten(replace(evaluation, rollouts=rollouts), counted)
            return own
        best = self._best(rollouts, played.sizes, None, steps)
        if not evaluation.quick:
            hold(estimate, replace(rollouts, policy=policy_of(estimate)), best)
        try:
            shortfall, error, pairs = self._shortfall(rollouts, counted, best)
        except _Astray as astray:
            (more,) = astray.args
            if not more.illegal.any():
                return replace(by_returns(evaluation, more), ran_away=more.ran_away)
            return replace(own, illegal=True)
        size = max(abs(estimate.value), float(np.abs(best.values).mean()))
        slack = evaluation.answer.error + ROUNDING * size + best.rest.mean()
        certain = estimate.spread == 0 and not np.ptp(counted.values)
        if -shortfall > slack + (0.0 if certain else beyond_chance(error or 0.0, pairs)):
            raise beaten_by(estimate.value - shortfall)
        # The optimum only takes noise out of the value, and only where the episodes bear it out.
        total = error if error is None else hypot(error, estimate.error / COVERAGE)
        earned, noise = mean_and_error(best.values)
        rare = (estimate.spread or 0.0) / len(best.values) ** 0.5
        borne_out = evaluation.quick or abs(earned - estimate.value) <= slack + DOUBT * max(
            noise or 0.0, rare
        )
        if not borne_out or max(own.value_se or 0.0, rare) < (total or 0.0):
            return own
        value = estimate.value - shortfall
        return replace(own, value=value, value_se=total, shortfall_se=error, pairs=pairs)

    def _shortfall(
        self, rollouts: Rollouts, played: Episodes, best: Episodes
    ) -> tuple[float, float | None, int]:
        """Pairs are added while the gap needs them, and the pace allows."""
        sizes, size, whole = played.sizes, len(played.values), rollouts.pace.steps
        behind = early = best.values - played.values
        (shortfall, error), steps = mean_and_error(behind), _steps_of_further(rollouts)
        each = 2 * size * min(steps, float(np.maximum(played.played, best.played).mean()))
        for turn in range(int(min(rollouts.pace.paired_steps / each - 1, MOST_TURNS))):
            enough = max(GAP_ERROR * abs(self.estimate.value), SHORTFALL_ERROR * abs(shortfall))
            if (error or 0.0) <= enough:
                break
            for shorter in (
                () if turn or steps == whole else (steps // 4 + 1, steps // 2 + 1, steps)
            ):
                # The shortest that leaves only a steady rest, such as the cost of holding still.
                again, steps = rollouts.play(sizes, steps=shorter), shorter
                early = self._best(rollouts, sizes, None, steps).values - again.values
                if (mean_and_error(behind - early)[1] or 0.0) <= enough / 2:
                    break
            more = rollouts.play(sizes, turn, steps)
            endless = (
                steps == whole
                and not self.estimate.horizon
                and more.unfinished(rollouts.task.gamma)
            )
            if endless or more.diverged.any() or more.illegal.any():
                raise _Astray(more)
            early = np.append(early, self._best(rollouts, sizes, turn, steps).values - more.values)
            parts = mean_and_error(early), mean_and_error(behind - early[:size])
            shortfall, error = sum(p[0] for p in parts), hypot(*(p[1] or 0.0 for p in parts))
        return shortfall, error, len(early)

    def _best(self, rollouts: Rollouts, sizes: list[int], turn: int | None, steps: int) -> Episodes:
        """The points of a curve mostly have the same episodes, so that these are played once."""
        if (key := (rollouts.seed, *sizes, turn, steps)) not in self._played:
            own = replace(rollouts, policy=policy_of(self.estimate))
            self._played[key] = own.play(sizes, turn, steps)
        return self._played[key]


def _steps_of_further(rollouts: Rollouts) -> int:
    """Of what little weight lies beyond these, the first episodes tell enough."""
    whole, gamma = rollouts.pace.steps, rollouts.task.gamma
    early = ceil(log(LIGHT_REST) / log(gamma)) if 0 < gamma < 1 else whole
    return early if 2 * early <= whole else whole
