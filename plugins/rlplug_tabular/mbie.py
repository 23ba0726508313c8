"""The tabular agent that explores on purpose."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.catalogue import Catalogue, CataloguedEnv
from rlplug_tabular.engines import Learn
from rlplug_tabular.experience import ENDED, OUTCOMES, new_experience, with_room
from rlplug_tabular.learner import EngineOptions, Greedy, cells_of
from rlplug_tabular.optimism import Hopes, optimistic

CATALOGUED_CELLS = 1_000_000
USUAL_STEPS = 100_000
ALMOST_ONE = 1 - 1e-7
"""At γ = 1, the counts may show no way to an end yet, or a loop that gains."""


class MBIE(Greedy):
    """Learns a model, and explores by acting as if all that is uncertain were good.

    A pair of state and action that was seldom tried counts as the best possible, as in R-max
    (Brafman and Tennenholtz, 2002). Any other gets a bonus of some standard errors (Strehl and
    Littman, 2008). The policy that is scored is the best on the model, by a cautious reading.

    The observations may be of any space, as long as the same ones recur.
    """

    walks = 1
    needs = ("recurrence",)
    saved = (*Greedy.saved, "catalogue")
    additions = (
        "The bonus comes from the measured spread of each pair's outcomes, so it has no units.",
        "The bonus guides the choice in its own state only, and is not backed up.",
        "The tries after which a pair is known grow with the logarithm of the steps.",
    )

    class Config(EngineOptions):
        confidence: float = Field(2.0, ge=0)
        """The bonus, in standard errors."""
        planning_steps: int = Field(60, ge=1, le=100_000)
        """The outcomes that are backed up after each real step."""

    def setup(self) -> None:
        listed = self.task.observation_codec is not None
        rows = max(CATALOGUED_CELLS // self.width, 2)
        self.catalogue = None if listed else Catalogue(rows)
        cached = lru_cache(1)(lambda _: self._cautious_values())
        self._solved: Callable[[], rlplug.Floats] = lambda: cached(int(self.clock[0]))
        super().setup()

    def begin(self) -> None:
        if self.catalogue and (met := self.task.survey(USUAL_STEPS)).distinct > 0.9 * met.steps:
            raise rlplug.InputError(
                f"mbie needs observations that recur, and those of {self.task.name} do not."
                " --bins N cuts each bounded range into N; ppo takes them as they are."
            )

    @property
    def rows(self) -> int:
        return self.catalogue.rows if self.catalogue else super().rows

    def offered_model(self) -> rlplug.FiniteModel | None:
        return None if self.catalogue else super().offered_model()

    def make_env(self) -> Any:
        env = super().make_env()
        return CataloguedEnv(env, self.catalogue) if self.catalogue else env

    def default_steps(self) -> int:
        if self.catalogue:
            return 1_000_000
        most = min(10_000_000, self.affordable_steps(self.model)) if self.model else 2_000_000
        return int(np.clip(2000 * cells_of(self.task), 200_000, most))

    def algorithm(self) -> Learn:
        return optimistic

    def new_memory(self) -> Hopes:
        x, size = new_experience(self.q.size, self.config.planning_steps), self.q.size
        arrays = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(len(self.q)), np.zeros(5)
        return Hopes(x, *arrays, np.zeros(2, np.int64), self.config.confidence)

    def reserve(self, steps: int) -> None:
        self.memory = self.memory._replace(x=with_room(self.memory.x, steps, len(self.q)))

    def action_values(self, observations: Any) -> rlplug.Floats:
        rows = self.catalogue.find(observations) if self.catalogue else observations
        return self._solved()[rows]

    def export(self, path: Path) -> str:
        if self.catalogue:
            raise rlplug.InputError(
                "mbie keeps no names for these observations, so it has no table to write."
                " Use rlplug.load(run).predict."
            )
        return super().export(path)

    def _cautious_values(self) -> rlplug.Floats:
        """Those of the learned model, with a standard error taken from each reward.

        Among many actions, the one that looks best is otherwise often just the luckiest.
        """
        h, width, gamma = self.memory, self.width, min(self.task.gamma, ALMOST_ONE)
        x, rows = h.x, slice(1, h.x.used[OUTCOMES] + 1)
        if not len(cell := x.source[rows]):
            return np.zeros(self.q.shape)
        state, share, rewards = cell // width, x.times[rows] / x.tries[cell], x.mean_reward[rows]
        ended = x.following[rows] == ENDED
        # Only the last state of a cut episode may have no action tried: the step stands still.
        unknown = ended | ~x.tries.reshape(-1, width).any(axis=1)[x.following[rows]]
        met, (source, following) = np.unique(
            [state, np.where(unknown, state, x.following[rows])], return_inverse=True
        )

        def by_cell(terms: rlplug.Floats) -> rlplug.Floats:
            return np.asarray(np.bincount(cell, share * terms, self.q.size), float)

        def targets(paid: rlplug.Floats) -> rlplug.Floats:
            columns = source, cell % width, share, following, paid, ended
            model = rlplug.FiniteModel.from_outcomes(*columns, shape=(len(met), width))
            return np.asarray(
                paid + gamma * ~ended * rlplug.solve_model(model, gamma).values[following]
            )

        plain, tries = targets(rewards), np.maximum(x.tries, 1)
        variances = by_cell((plain - by_cell(plain)[cell]) ** 2 - (rewards - h.means[cell]) ** 2)
        errors = np.sqrt(np.maximum(variances + h.scatter / tries, 0) / tries)
        values = by_cell(targets(rewards - errors[cell]))
        least = values[x.tries > 0].min()
        return np.where(x.tries > 0, values, np.nextafter(least, -np.inf)).reshape(self.q.shape)
