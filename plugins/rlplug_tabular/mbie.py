"""The tabular agent that explores on purpose."""

import copy
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import rlplug
from rlplug_tabular.catalogue import Catalogue, CataloguedEnv
from rlplug_tabular.caution import Counts, cautious_values
from rlplug_tabular.engines import Learn
from rlplug_tabular.experience import new_experience, with_room
from rlplug_tabular.learner import EngineOptions, Greedy, cells_of
from rlplug_tabular.optimism import Hopes, optimistic

CATALOGUED_CELLS = 1_000_000
USUAL_STEPS = 100_000
RETRIES = 10


class MBIE(Greedy):
    """Learns a model, and explores by acting as if all that is uncertain were good.

    A pair of state and action that was seldom tried counts as the best possible, as in R-max
    (Brafman and Tennenholtz, 2002). Any other gets a bonus of some standard errors (Strehl and
    Littman, 2008). The policy that is scored is the best on the model, by a cautious reading.

    The observations may be of any space, as long as the same ones recur.
    """

    walks = 1
    needs = ("recurrence",)
    saved = (*Greedy.saved, "catalogue", "before")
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
        self.before: Any = None
        """The `Counts` of the other problem that a warm start came from."""
        cached = lru_cache(1)(
            lambda _: cautious_values(self._counts(), self.width, self.task.gamma)
        )
        self._solved: Callable[[], rlplug.Floats] = lambda: cached(int(self.clock[0]))
        super().setup()

    def begin(self) -> None:
        if self.catalogue and (met := self.task.survey(USUAL_STEPS)).distinct > 0.9 * met.steps:
            raise rlplug.InputError(
                f"mbie needs observations that recur, and those of {self.task.name} do not."
                " --bins N cuts each bounded range into N; ppo takes them as they are."
            )

    def start_from(self, earlier: rlplug.Agent, changed: bool) -> None:
        if not isinstance(earlier, MBIE):
            raise rlplug.InputError("it learns a model, and that has none")
        self.catalogue = copy.deepcopy(earlier.catalogue)
        self.visits[:] = earlier.visits
        if changed:  # It explores anew, since a model that was once known is never doubted.
            self.before = tuple(copy.deepcopy(earlier._counts()))
            return
        self.q[:], self.before = earlier.q, copy.deepcopy(earlier.before)
        learned = copy.deepcopy(earlier.memory)
        self.memory = learned._replace(
            x=learned.x._replace(planning_steps=self.config.planning_steps),
            confidence=self.config.confidence,
        )
        self.clock[:] = earlier.clock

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

    def _counts(self) -> Counts:
        """A pair's earlier counts stand until it has been tried enough in the world as it is."""
        own = Counts.of(self.memory)
        if (before := self.before) is None:
            return own
        return own.but(Counts(*before), own.tries < np.minimum(Counts(*before).tries, RETRIES))
