"""What an estimator works with."""

from dataclasses import dataclass, replace
from typing import Any

from rlplug.core.statistics import mean_and_error
from rlplug.mdp.arrays import Floats
from rlplug.scoring.optimum.sources import Answer
from rlplug.scoring.player import Player
from rlplug.scoring.rollouts import Rollouts
from rlplug.scoring.score import Score
from rlplug.simulation.task import Task


class Unfit(Exception):
    """The model that a search has made does not describe what this policy meets."""


@dataclass(frozen=True)
class Evaluation:
    player: Player
    answer: Answer
    rollouts: Rollouts
    quick: bool
    """For a point of the curve, which plays no episodes where the value is exact."""

    @property
    def task(self) -> Task:
        return self.player.task

    def score(self, **known: Any) -> Score:
        """Beside the answer's optimum, unless another is `known`."""
        return replace(Score(optimum=self.answer.optimum, optimum_note=self.answer.note), **known)

    def mean(self, values: Floats, **known: Any) -> Score:
        value, error = mean_and_error(values)
        return self.score(value=value, value_se=error, **known)

    def without_gap(self, values: Floats, why: str, **known: Any) -> Score:
        return self.mean(values, optimum=None, optimum_note=why, **known)

    def never_ending(self) -> Score:
        """Beside a finite optimum, nothing that goes on for ever can gain."""
        return self.score(unfinished="losing" if self.task.gamma == 1 else "unknown")
