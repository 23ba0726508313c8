"""What all tabular learners share: options, the table, the choice of engine, and saving."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

import rlplug
from rlplug_tabular.engines import Learn, World, run_on_env, run_on_model
from rlplug_tabular.export import export_table
from rlplug_tabular.preludes import after_preludes
from rlplug_tabular.table import Rate, Table

MAX_DEFAULT_STEPS, MAX_DEFAULT_WALK = 200_000_000, 10**9
WARM_ALPHA, WARM_EPSILON, WARM_VISITS = 0.1, 0.2, 20
FALLING = rlplug.Schedule("geometric:0.7:0.0001")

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
    walks = 0
    """How many lists of outcomes it goes through in a step."""
    saved: ClassVar[tuple[str, ...]] = (
        "q",
        "visits",
        "state_visits",
        "clock",
        "bits",
        "world_bits",
        "position",
        "prelude",
        "memory",
        "legal",
        "n_legal",
    )

    class Config(EngineOptions):
        alpha: Alpha = rlplug.Schedule("visits:0.6")
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:…."""
        initial_value: float = 0.0
        """What every entry of the table starts at.

        By default 0, or the mean reward / (1 − γ) where episodes never end.
        """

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

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        field = cls.Config.model_fields.get("initial_value")
        if field is None or field.default or "initial_value" in given:
            return {}
        return {"initial_value": task.usual_value(cls.planned_steps(task, given))}

    @classmethod
    def inherited(cls, earlier: rlplug.Agent) -> dict[str, Any]:
        return {}

    @classmethod
    def warm_defaults(cls, task: rlplug.Task, steps: int | None, usual: Any) -> dict[str, Any]:
        alpha = getattr(usual, "alpha", None)
        if alpha is None or alpha.kind != "geometric" or alpha.start <= WARM_ALPHA:
            return {}
        return {"alpha": f"geometric:{WARM_ALPHA}:{min(alpha.end, WARM_ALPHA / 10):g}"}

    def start_from(self, earlier: rlplug.Agent, changed: bool) -> None:
        """Any table of values will do. A memory of past steps is left behind."""
        table = getattr(earlier, "action_values" if isinstance(self, Greedy) else "values", None)
        if table is None or earlier.task.observation_space != self.task.observation_space:
            raise rlplug.InputError("that has no table of such values")
        self.q[:] = np.reshape(table(np.arange(len(self.q))), self.q.shape)
        # A step size by visits is 1 at the first, which would wipe the entry out.
        self.visits[:] = np.minimum(getattr(earlier, "visits", WARM_VISITS), WARM_VISITS)
        self.memory = self.new_memory()
        self.alpha_visits.reshape(-1, self.q.size)[:] = self.visits.ravel()

    @classmethod
    def planned_steps(cls, task: rlplug.Task, given: Any) -> int:
        compiled = task.get(rlplug.FiniteModel) is not None and given.get("engine") != "python"
        return given.get("steps") or cls.usual_steps(task, compiled)

    def algorithm(self) -> Learn:
        raise NotImplementedError

    def whole_algorithm(self) -> Learn:
        starts = getattr(self.config, "exploring_starts", 0)
        return after_preludes(self.algorithm()) if starts else self.algorithm()

    def offered_model(self) -> rlplug.FiniteModel | None:
        return self.task.get(rlplug.FiniteModel)

    def make_env(self) -> Any:
        return self.task.make_env()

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
    def rows(self) -> int:
        return int(self.task.observation_space.n)

    @property
    def width(self) -> int:
        return int(self.task.action_space.n)

    def setup(self) -> None:
        task = self.task
        rows, n_actions = self.rows, int(task.action_space.n)
        self.q = np.full((rows, self.width), getattr(self.config, "initial_value", 0.0))
        self.visits = np.zeros(self.q.shape, np.int64)
        self.state_visits = np.zeros(rows, np.int64)
        self.clock = np.zeros(1, np.int64)
        self.bits, self.world_bits = (
            self.rng.integers(2**63, size=1, dtype=np.uint64) for _ in range(2)
        )
        self.position, self.prelude = np.array([0, -1, 0]), np.zeros(2, np.int64)
        self.legal = np.tile(np.arange(n_actions, dtype=np.int32), (rows, 1))
        self.n_legal = np.full(rows, n_actions, np.int32)
        self.obeys_masks = task.masked
        self.model = self.offered_model()
        self.engine = (
            "compiled" if self.config.engine == "auto" and self._adopt_masks() else "python"
        )
        self.memory = self.new_memory()

    def default_steps(self) -> int:
        return self.usual_steps(self.task, self.engine == "compiled")

    @classmethod
    def usual_steps(cls, task: rlplug.Task, compiled: bool) -> int:
        if not compiled:
            return int(np.clip(1000 * cells_of(task), 100_000, 2_000_000))
        model = task.get(rlplug.FiniteModel)
        assert model is not None
        # Noise must be averaged out before close actions can be told apart.
        noisy = model.pairs.probability.min() < 1 and cells_of(task) > 100
        steps = max(cls.length_factor, 4 * noisy) * 5000 * max(cells_of(task), 1000)
        return min(steps, cls.affordable_steps(model))

    @classmethod
    def affordable_steps(cls, model: rlplug.FiniteModel) -> int:
        """Fewer, for an algorithm that goes through the outcomes of a pair at each step."""
        outcomes = len(model.pairs.probability) / len(model.pairs.action)
        return int(min(MAX_DEFAULT_STEPS, MAX_DEFAULT_WALK / (1 + cls.walks * (4 + outcomes))))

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
            exploring_starts=getattr(self.config, "exploring_starts", 0.0),
            prelude=self.prelude,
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


def cells_of(task: rlplug.Task) -> int:
    model = task.get(rlplug.FiniteModel)
    return int(model.mask.sum() if model else task.observation_space.n * task.action_space.n)


class Greedy(Learner):
    """The scored policy takes the highest of its action values, with ties split."""

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        values = self.action_values(observations)
        values = values if masks is None else np.where(masks, values, -np.inf)
        best = values == values.max(axis=1, keepdims=True)
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def action_values(self, observations: Any) -> rlplug.Floats:
        return np.asarray(self.q[observations])

    def export(self, path: Path) -> str:
        values = self.action_values(np.arange(len(self.q)))
        return export_table(self, path, values, self.visits.sum(axis=1) > 0)


class Controller(Greedy):
    """Learns action values while it acts ε-greedily.

    The scored policy is greedy, with ties split.
    """

    updates_a_step = 1

    class Config(Learner.Config):
        alpha: Alpha = FALLING
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:….

        By default it ends the lower, the more steps there are for each entry.
        """
        epsilon: Epsilon = rlplug.Schedule("geometric:1:0.2:0.3")
        """The chance of a random action: a number, or a schedule as for alpha."""

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        settings = super().defaults(task, given)
        if cls.Config.model_fields["alpha"].default == FALLING:
            # A step size by visits would lag for rare actions, and never forget lucky draws.
            updates = cls.updates_a_step * cls.planned_steps(task, given) / cells_of(task)
            settings["alpha"] = f"geometric:0.7:{np.clip(1 / updates, 1e-5, 0.3):.2g}"
        return settings


class OnPolicyController(Controller):
    """It learns the value of the policy that explores, so exploration has to fade.

    The values then keep moving, so the step size forgets old visits. An action that is seldom tried
    then gets a large one, and is not judged by how it fared while exploration was still high.
    """

    length_factor = 4
    additions = ("Some episodes begin with steps that are not learned from (exploring_starts).",)

    class Config(Controller.Config):
        alpha: Alpha = rlplug.Schedule("visits:0.8:0.005")
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:…."""
        epsilon: Epsilon = rlplug.Schedule("geometric:1:0.002:0.6")
        """The chance of a random action: a number, or a schedule as for alpha."""
        exploring_starts: float = Field(0.0, ge=0, le=1)
        """The share of episodes that learning joins midway, after some rough play.

        By default 0.3, unless you set epsilon.
        """

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        starts = "epsilon" not in given and "exploring_starts" in cls.Config.model_fields
        return super().defaults(task, given) | ({"exploring_starts": 0.3} if starts else {})

    @classmethod
    def warm_defaults(cls, task: rlplug.Task, steps: int | None, usual: Any) -> dict[str, Any]:
        alpha, epsilon, settings = usual.alpha, usual.epsilon, {}
        if alpha.kind == "visits":
            # In a short run it would forget its visits at once, and be near 1.
            planned = cls.planned_steps(task, {"steps": steps, "engine": usual.engine})
            share = np.clip(WARM_VISITS * cells_of(task) / planned, alpha.fraction, 1)
            settings["alpha"] = f"visits:{alpha.power:g}:{share:.2g}"
        if epsilon.kind == "geometric" and epsilon.start > WARM_EPSILON > epsilon.end:
            settings["epsilon"] = f"geometric:{WARM_EPSILON}:{epsilon.end:g}:{epsilon.fraction:g}"
        return settings
