"""What all tabular learners share: options, the table, the choice of engine, and saving."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import field_validator

import rlplug
from rlplug_tabular.engines import Learn, World, run_on_env, run_on_model
from rlplug_tabular.export import export_table
from rlplug_tabular.table import Rate, Table

MAX_DEFAULT_STEPS = 200_000_000

Alpha = Annotated[rlplug.Schedule, rlplug.Search(0.005, 1.0, log=True, form="linear:{}:0")]
Epsilon = Annotated[rlplug.Schedule, rlplug.Search(0.001, 1.0, log=True, form="geometric:1:{}:0.5")]


class EngineOptions(rlplug.Config):
    engine: Literal["auto", "python"] = "auto"
    """`python` steps the real environment even where a model could be sampled."""


class Learner(rlplug.Agent):
    """A subclass gives its `algorithm`, and in `new_memory` the arrays that this keeps."""

    observes = "discrete"
    acts = "discrete"
    uses_masks = True
    export_suffix = ".csv"
    length_factor = 1
    """How many times Q-learning's compiled steps it needs by default."""
    saved: ClassVar[tuple[str, ...]] = (
        "q",
        "visits",
        "state_visits",
        "clock",
        "bits",
        "world_bits",
        "position",
        "memory",
        "legal",
        "n_legal",
    )

    class Config(EngineOptions):
        alpha: Alpha = rlplug.Schedule("visits:0.6")
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:…."""
        initial_value: float = 0.0
        """What every entry of the table starts at."""

        @field_validator("alpha", "epsilon", check_fields=False)
        @classmethod
        def _is_a_share(cls, schedule: rlplug.Schedule, info: Any) -> rlplug.Schedule:
            if schedule.largest > 1:
                raise ValueError("it must be at most 1")
            if info.field_name == "alpha" and not schedule.largest:
                raise ValueError("it must be above 0")
            if info.field_name == "epsilon" and schedule.kind == "visits" and schedule.fraction < 1:
                raise ValueError("only alpha can forget visits")
            return schedule

    def algorithm(self) -> Learn:
        raise NotImplementedError

    def new_memory(self) -> Any:
        return ()

    def reserve(self, steps: int) -> None:
        """Make room in `memory` for `steps` more steps."""

    def forget_episode(self) -> None:
        """Drop what `memory` holds of an episode that a resumed run cannot go on with."""

    @property
    def alpha_visits(self) -> rlplug.Ints:
        """The counts that the step size goes by."""
        return self.visits

    @property
    def width(self) -> int:
        return int(self.task.action_space.n)

    def setup(self) -> None:
        task = self.task
        rows, n_actions = int(task.observation_space.n), int(task.action_space.n)
        self.q = np.full((rows, self.width), getattr(self.config, "initial_value", 0.0))
        self.visits = np.zeros(self.q.shape, np.int64)
        self.state_visits = np.zeros(rows, np.int64)
        self.clock = np.zeros(1, np.int64)
        self.bits, self.world_bits = (
            self.rng.integers(2**63, size=1, dtype=np.uint64) for _ in range(2)
        )
        self.position = np.array([0, -1, 0])
        self.legal = np.tile(np.arange(n_actions, dtype=np.int32), (rows, 1))
        self.n_legal = np.full(rows, n_actions, np.int32)
        self.obeys_masks = task.masked
        self.model = task.get(rlplug.FiniteModel)
        self.engine = (
            "compiled" if self.config.engine == "auto" and self._adopt_masks() else "python"
        )
        self.memory = self.new_memory()

    def default_steps(self) -> int:
        return self.usual_steps(self.task, self.engine == "compiled")

    @classmethod
    def usual_steps(cls, task: rlplug.Task, compiled: bool) -> int:
        if compiled:
            return min(cls.length_factor * 5000 * max(_cells(task), 1000), MAX_DEFAULT_STEPS)
        return int(np.clip(500 * _cells(task), 100_000, 1_000_000))

    def learn(self, budget: rlplug.Budget) -> None:
        table = self.table(budget.total)
        if self.model is not None and self.engine == "compiled":
            world = World.of(self.task, self.model, self.world_bits, self.position)
            run_on_model(self, world, table, budget)
        else:
            run_on_env(self, self.position, table, budget)

    def table(self, total: int) -> Table:
        n_actions = self.legal.shape[1]
        return Table(
            q=self.q.reshape(-1),
            visits=self.visits.reshape(-1),
            state_visits=self.state_visits,
            width=self.width,
            legal=self.legal,
            n_legal=self.n_legal,
            behaviour=np.zeros((0, n_actions)),
            gamma=self.task.gamma,
            alpha=Rate.of(getattr(self.config, "alpha", rlplug.Schedule(0)), total),
            epsilon=Rate.of(getattr(self.config, "epsilon", rlplug.Schedule(0)), total),
            clock=self.clock,
            bits=self.bits,
            row=np.zeros(n_actions),
            chances=np.zeros(n_actions),
        )

    def probabilities(
        self, observations: rlplug.Ints, masks: rlplug.Bools | None = None
    ) -> rlplug.Floats:
        raise NotImplementedError

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return lambda observations, masks=None: rlplug.draw_actions(
            self.probabilities(observations, masks), rng
        )

    def parameters(self) -> rlplug.State:
        return {"q": self.q}

    def known_masks(self, observations: rlplug.Ints) -> rlplug.Bools:
        """The legal actions, as last seen."""
        masks = np.zeros((len(observations), self.legal.shape[1]), bool)
        rows, places = np.nonzero(np.arange(masks.shape[1]) < self.n_legal[observations, None])
        masks[rows, self.legal[observations[rows], places]] = True
        return masks

    def export(self, path: Path) -> str:
        return export_table(self, path, self.q, self.visits.sum(axis=1) > 0)

    def _adopt_masks(self) -> bool:
        """Take the model's masks. False without a model, or if look-alike states differ in them."""
        if self.model is None or not self.task.masked:
            return self.model is not None
        seen, mask = self.task.state_observations(), self.model.mask
        by_observation = np.ones(self.legal.shape, bool)
        by_observation[seen] = mask
        self.legal[:] = np.argsort(~by_observation, axis=1, kind="stable")
        self.n_legal[:] = by_observation.sum(axis=1)
        return np.array_equal(by_observation[seen], mask)


def _cells(task: rlplug.Task) -> int:
    model = task.get(rlplug.FiniteModel)
    return int(model.mask.sum() if model else task.observation_space.n * task.action_space.n)


class Controller(Learner):
    """Learns action values while it acts ε-greedily.

    The scored policy is greedy, with ties split.
    """

    hurries = True
    """Whether the default step size starts large where there are few steps for each entry."""

    class Config(Learner.Config):
        epsilon: Epsilon = rlplug.Schedule("linear:1:0.1:0.5")
        """The chance of a random action: a number, or a schedule as for alpha."""

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        if not cls.hurries:
            return {}
        compiled = task.get(rlplug.FiniteModel) is not None and given.get("engine") != "python"
        steps_per_cell = (given.get("steps") or cls.usual_steps(task, compiled)) / _cells(task)
        if steps_per_cell >= 2500:
            return {}
        return {"alpha": f"linear:{min(400 / steps_per_cell, 0.7):.2g}:0"}

    def probabilities(
        self, observations: rlplug.Ints, masks: rlplug.Bools | None = None
    ) -> rlplug.Floats:
        values = (
            self.q[observations]
            if masks is None
            else np.where(masks, self.q[observations], -np.inf)
        )
        best = values == values.max(axis=1, keepdims=True)
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def action_values(self, observations: rlplug.Ints) -> rlplug.Floats:
        return self.q[observations]


class OnPolicyController(Controller):
    """It learns the value of the policy that explores, so exploration has to fade.

    The values then keep moving, so the step size forgets old visits. An action that is seldom tried
    then gets a large one, and is not judged by how it fared while exploration was still high.
    """

    length_factor = 4
    hurries = False

    class Config(Controller.Config):
        alpha: Alpha = rlplug.Schedule("visits:0.8:0.02")
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:…."""
        epsilon: Epsilon = rlplug.Schedule("geometric:1:0.002:0.6")
        """The chance of a random action: a number, or a schedule as for alpha."""
