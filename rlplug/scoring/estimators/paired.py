"""The shortfall of a policy, from episodes that the best one that was found plays too."""

from dataclasses import dataclass, field, replace
from itertools import count
from math import ceil, hypot, inf, log
from typing import Any

import numpy as np

from rlplug.core.solver import Estimate
from rlplug.core.statistics import mean_and_error
from rlplug.mdp.arrays import Floats
from rlplug.scoring.estimators.sampled import Sampler
from rlplug.scoring.player import Act
from rlplug.scoring.rollouts import Episodes, steps_that_matter
from rlplug.scoring.score import Scores
from rlplug.simulation.task import Task

GAP_ERROR, SHORTFALL_ERROR = 0.003, 0.02
"""More pairs are played until the error is this share of the optimum, or that of the shortfall."""
LIGHT_REST = 0.1
_GAVE_UP = (
    "the optimum is that of whole episodes, and the environment truncates some for another cause"
    " than time. Return `terminated` there, with the penalty that you mean"
)


@dataclass
class Rival:
    """Shared luck cancels: the start and, as far as both policies draw alike, the noise."""

    estimate: Estimate
    _values: dict[tuple[Any, ...], Floats] = field(default_factory=dict)

    def steps_of_further(self, task: Task) -> int:
        """Of what little weight lies beyond these, the first episodes tell enough."""
        whole = self.estimate.horizon or steps_that_matter(task)
        early = ceil(log(LIGHT_REST) / log(task.gamma)) if 0 < task.gamma < 1 else whole
        return early if 2 * early <= whole else whole

    def scores(self, sampler: Sampler, played: Episodes, most: int) -> Scores:
        """Pairs are added to those `played` while the gap needs them, up to `most` in all."""
        estimate, task, size = self.estimate, sampler.player.task, len(played.values)
        if not self._counts(played, task.gamma):
            return self._without_gap(sampler, played)
        scores: Scores = {"at_horizon": bool(estimate.horizon)}
        if not estimate.has_policy:
            value, error = mean_and_error(played.values)
            return scores | {"value": value, "value_se": error}
        behind = early = self._best(sampler, size, None, None) - played.values
        (shortfall, error), steps = mean_and_error(behind), self.steps_of_further(task)
        whole = steps == (estimate.horizon or steps_that_matter(task))
        for turn in range(most // size - 1):
            enough = max(GAP_ERROR * abs(estimate.value), SHORTFALL_ERROR * abs(shortfall))
            if (error or 0.0) <= enough:
                break
            for shorter in () if turn or whole else (steps // 4 + 1, steps // 2 + 1, steps):
                # The shortest that leaves only a steady rest, such as the cost of holding still.
                again, steps = sampler.play(size, most_steps=shorter), shorter
                early = self._best(sampler, size, None, steps) - again.values
                if (mean_and_error(behind - early)[1] or 0.0) <= enough / 2:
                    break
            more = sampler.play(size, turn=turn, most_steps=steps)
            if whole and not self._counts(more, task.gamma):
                return self._without_gap(sampler, played.with_more(more))
            early = np.append(early, self._best(sampler, size, turn, steps) - more.values)
            parts = mean_and_error(early), mean_and_error(behind - early[:size])
            shortfall, error = sum(p[0] for p in parts), hypot(*(p[1] or 0.0 for p in parts))
        return scores | {
            "value": estimate.value - shortfall,
            "value_se": error,
            "pairs": len(early),
        }

    def _counts(self, played: Episodes, gamma: float) -> bool:
        """Whether the episodes are those of which the estimate is the optimum."""
        return bool(self.estimate.horizon) or not (played.unfinished(gamma) or played.gave_up.any())

    def _without_gap(self, sampler: Sampler, played: Episodes) -> Scores:
        unfinished = played.unfinished(sampler.player.task.gamma)
        if unfinished and not sampler.pace:
            return sampler.never_ending()
        return sampler.value_of(played, None) | ({} if unfinished else {"optimum_note": _GAVE_UP})

    def _best(self, sampler: Sampler, size: int, turn: int | None, steps: int | None) -> Floats:
        """Every point of a curve has the same episodes, so that these are played once."""
        pace = sampler.pace and replace(sampler.pace, deadline=inf)
        if (key := (sampler.seed, size, turn, steps, pace)) not in self._values:
            undated = replace(sampler, pace=pace)
            played = undated.play(size, turn=turn, most_steps=steps, policy=self._policy)
            self._values[key] = played.values
        return self._values[key]

    def _policy(self) -> Act:
        steps = count()
        return lambda observations, _: self.estimate.act(observations, next(steps))
