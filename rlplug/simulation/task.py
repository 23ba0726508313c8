"""An environment together with the objective that is scored on it."""

import copy
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Dynamics, Env, SavedAttributes, is_gymnasiums, offered_by
from rlplug.core.codec import Codec
from rlplug.core.solver import Effort, Estimate, NoOptimum
from rlplug.core.state import Fixture, State, child_seed, seeded_globals
from rlplug.errors import InputError, RunError, log
from rlplug.mdp.model import FiniteModel, check_discount
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.counted_batch import CountedBatch
from rlplug.simulation.batches.dynamics_batch import DynamicsBatch
from rlplug.simulation.batches.vector_batch import VectorBatch
from rlplug.simulation.envs.dynamics_env import observations_of
from rlplug.simulation.envs.lanes import FirstLane, Vector, restart_of
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, Habits, StepCounter
from rlplug.simulation.ledger import Ledger
from rlplug.simulation.masks import USUAL_PLACES, MaskReader, ModelMasks, Place
from rlplug.simulation.objective import DEFAULT_GAMMA, DEFAULT_HORIZON, Objective
from rlplug.simulation.probes.cost import power_of_ten, step_cost
from rlplug.simulation.probes.endings import LONGEST_EPISODE, natural_length, with_truncation
from rlplug.simulation.probes.first_step import where_masks_are
from rlplug.simulation.probes.habits import habits_of, restores_exactly
from rlplug.simulation.probes.survey import Survey, survey_of, survey_steps
from rlplug.simulation.processes.placement import Placement
from rlplug.simulation.processes.workers import WorkerLost
from rlplug.simulation.training_envs import TrainingEnvs

T = TypeVar("T")

MAX_TABLE = 100_000_000
"""The most pairs of observation and action that a table may hold."""
_NO_LANES = (
    "the vector form of %s has fewer than %d copies, or cannot restart one alone (see Gymnasium's"
    " reset_mask). Single copies are stepped instead."
)


class Task(Fixture):
    """Spaces, discount, time limit and masks; fresh seeded environments; capabilities.

    `build(render_mode)` makes the environment without a time limit: the task applies its own.
    An environment may state `gamma` and `max_episode_steps` in its `metadata`.
    """

    def __init__(
        self,
        name: str,
        build: Callable[[str | None], Env],
        *,
        env: Env | None = None,
        gamma: float | None = None,
        horizon: int | None = None,
        registered_horizon: int | None = None,
        seed: int = 0,
        ask: Callable[[Env, type], Any] = offered_by,
        workers: int = 1,
        vector: Callable[[int], Vector] | None = None,
    ) -> None:
        self.name, self.build, self.ask = name, build, ask
        self.env = build(None) if env is None else env
        """A copy to look at. Agents step those from `make_env` and `make_batch`."""
        self.raw = self
        """The task in the environment's own spaces."""
        self.observation_space: Any = self.env.observation_space
        self.action_space: Any = self.env.action_space
        self.observation_codec: Codec | None = None
        self.action_codec: Codec | None = None
        metadata = self.env.metadata
        stated = horizon or metadata.get("max_episode_steps") or registered_horizon
        self.objective = Objective(
            check_discount(metadata.get("gamma", DEFAULT_GAMMA) if gamma is None else gamma),
            int(stated or DEFAULT_HORIZON),
            capped=not stated,
        )
        self.training = TrainingEnvs(child_seed(seed, "envs"))
        self.probing, self.scoring = StepCounter("a probe"), StepCounter("evaluation")
        self.trials, self.searching = StepCounter("evaluation"), StepCounter("the search")
        """These count the steps of the environment. Trials are an agent's own, beside training."""
        self.recall_cost: Callable[[Callable[[], float]], float] = lambda measure: measure()
        """Gives the seconds of a step: as they were remembered, or else by its argument."""
        self.ledger = Ledger()
        self.scored: Task | None = None
        """If this is the problem behind wrappers for training, the one without them."""
        self._wrapped: list[Task] = []
        self.placement = Placement(workers, metadata.get("max_step_seconds"))
        self.finder: Callable[[Effort], Estimate] | None = None
        self.finds_optimum = False
        """Whether scoring looks for an optimum that the environment does not offer."""
        self._vector, self._closed = vector, False
        self._capabilities: dict[object, Any] = {}
        self._surveys: dict[int, Survey] = {}

    @property
    def gamma(self) -> float:
        return self.objective.gamma

    @property
    def horizon(self) -> int:
        """The time limit."""
        return self.objective.time_limit

    @property
    def average(self) -> bool:
        """Whether the objective is the reward per step. `gamma` is then only for learning."""
        return self.objective.average

    def get(self, kind: Callable[..., T]) -> T | None:
        """The capability `kind`, if the environment or a plugin offers it."""
        if kind not in self._capabilities:
            self._capabilities[kind] = self.ask(self.env, cast(type, kind))
            if isinstance(self._capabilities[kind], FiniteModel):
                self.raw._check_model(self._capabilities[kind])
        found: T | None = self._capabilities[kind]
        return found

    def solve(self, effort: Effort = "asked") -> Estimate:
        """What a solver finds from the simulator, in its own spaces. Raises `NoOptimum`."""
        if self.raw.finder is None:
            raise NoOptimum("no solver takes it")
        return self.raw.finder(effort)

    @property
    def form(self) -> Form:
        return self._form(self.habits)

    @cached_property
    def habits(self) -> Habits:
        if self.raw is not self:
            return self.raw.habits
        if self.get(Dynamics):
            return Habits()
        timed = self._form(Habits(step_seconds=self.step_seconds))
        found = self.placement.examine(partial(habits_of, wary=bool(self.scored)), timed, self.env)
        return replace(found, modelled=self.get(FiniteModel) is not None)

    @cached_property
    def step_seconds(self) -> float:
        """What a step costs, as a power of ten. It is timed once for a class, unless that says."""
        if (own := self.scored or self.raw) is not self:
            return own.step_seconds
        if (stated := self.env.metadata.get("step_seconds")) is None:
            return self.recall_cost(
                lambda: self.placement.examine(step_cost, self._form(Habits()), self.env)
            )
        if not (isinstance(stated, int | float) and 0 < stated < math.inf):
            raise InputError(
                f"metadata['step_seconds'] of {self.name} must be a positive number of seconds, not"
                f" {stated!r}."
            )
        return power_of_ten(stated)

    def settle(self, horizon: int | None = None) -> None:
        """Complete the objective by what the class does. A `horizon` counts only those steps."""
        objective = replace(self.objective, horizon=horizon)
        model, ours = self.get(FiniteModel), self.get(Dynamics)
        # Training meets a hang or a crash again, and then has a checkpoint.
        with suppress(WorkerLost):
            # The cap is there so that nothing hangs, and must not cut episodes that do end.
            unending = objective.capped and not (model or ours or self.habits.ends)
            if unending and (length := self.examine(natural_length, LONGEST_EPISODE)):
                objective = replace(objective, time_limit=length, capped=False)
            if ours or is_gymnasiums(self.env) or (model and objective.gamma < 1):
                objective = replace(objective, runs_on=objective.gamma < 1)
            else:
                objective = self.examine(partial(with_truncation, objective), objective.steps)
        self.objective = objective

    def calls(self) -> dict[str, int]:
        """The steps that the environment has taken for this task, by what they served."""
        return {
            "training": self.training.stepped + self.trials.steps,
            "scoring": self.scoring.steps,
            "search": self.searching.steps,
            "probes": self.probing.steps,
        }

    def examine(self, probe: Callable[[Form, Env], T], steps: int = 0) -> T:
        """What `probe` makes of an instance that it may step: some tens of times, or `steps`."""
        if self.get(Dynamics):
            return probe(self.raw.form, self.env)
        return self.placement.examine(probe, self.raw.form, self.env, steps)

    def survey(self, budget: int) -> Survey:
        """What random play shows, in a small share of a budget of that many steps."""
        if (steps := survey_steps(budget, self.habits.step_seconds)) not in self._surveys:
            try:
                self._surveys[steps] = self.examine(partial(survey_of, steps), steps)
            except RunError:  # A worker died of it. Training will report that, and keep its work.
                self._surveys[steps] = Survey()
        return self._surveys[steps]

    def usual_value(self, budget: int) -> float:
        """Where to start values, so that a constant in the rewards changes nothing.

        It is the mean reward, earned for ever. It is 0 where episodes end, since the constant then
        is part of the problem, and where all rewards seem alike: they may be the cost of a search.
        """
        if self.gamma == 1:
            return 0.0
        if (model := self.get(FiniteModel)) is None:
            survey = self.survey(budget)
            mean = survey.mean_reward if survey.rewards_vary and not survey.ends else 0.0
        elif (pairs := model.pairs).terminated.any():
            mean = 0.0
        else:
            mean = float(np.average(pairs.reward, weights=pairs.probability))
        return mean / (1 - self.gamma)

    def hides_state(self) -> bool:
        """Whether it offers its state, and a trial shows that this is not all of it."""
        stepped = self.get(SavedAttributes) and not (self.get(Dynamics) or self.get(FiniteModel))
        return bool(stepped) and not self.examine(restores_exactly)

    def spare(self, render_mode: str | None = None) -> Env:
        """An instance in this process, to be closed: a fresh one, if it allows a second."""
        if self.habits.apart != "exclusive":
            return self.build(render_mode)
        self.env.unwrapped.render_mode = render_mode
        return _Kept(self.env)

    @property
    def most_copies(self) -> int:
        """How many copies may sensibly play evaluation episodes at once."""
        if self.get(Dynamics):
            return 4096
        if self.habits.ignores_seed:
            return 4 if self.habits.apart == "unrepeatable" else 1
        return 8 if self.habits.apart else self.lanes or 50

    def _form(self, habits: Habits) -> Form:
        raw = self.raw
        return Form(
            f"{self.name} in its training wrapper" if self.scored else self.name,
            self.build,
            raw.observation_space,
            self.observation_space,
            self.action_space,
            self.observation_codec,
            self.action_codec,
            self.horizon,
            MaskReader(raw.action_space, raw.n_actions, raw.mask_table, raw.mask_places)
            if raw.masked
            else None,
            self.get(SavedAttributes),
            habits,
            self.probing,
        )

    def make_env(self, seed: int | None = None) -> SingleEnv:
        """A fresh environment.

        Without a seed it is for training, and checkpoints hold its state.
        """
        if seed is None:
            env = self.training.add(
                lambda seed, counter, _: self.placement.single(self.form, seed, counter)
            )
            env.ledger = self.ledger
            return env
        return self.placement.single(self.form, seed, self.trials)

    def make_batch(self, size: int, seed: int | None = None) -> Batch:
        """`size` fresh environments that step together; otherwise as `make_env`."""
        if seed is None:
            return CountedBatch(self.training.add(partial(self._batch, size)), self.ledger)
        return self._batch(size, seed, self.trials, None)

    def scoring_batch(self, size: int, seed: int) -> Batch:
        return self._batch(size, seed, self.scoring, None)

    def searching_batch(self, size: int, seed: int) -> Batch:
        return self._batch(size, seed, self.searching, None)

    def _batch(self, size: int, seed: int, counter: StepCounter, stored: State | None) -> Batch:
        """A resumed run goes on with the kind of batch that it had."""
        if stored is None or "envs" not in stored:
            if dynamics := self.get(Dynamics):
                return DynamicsBatch(self.form, dynamics, size, seed, counter)
            # Where there is a single environment, it defines the problem, and so is scored.
            if self._vector and (counter.purpose == "training" or isinstance(self.env, FirstLane)):
                vector = self._vector(size)
                if vector.num_envs >= size and (restart := restart_of(vector)):
                    return VectorBatch(self.form, vector, restart, size, seed, counter)
                vector.close()
                if counter.purpose == "training":
                    log.warning(_NO_LANES, self.name, size)
        return self.placement.batch(self.form, size, seed, counter)

    def numbered(self, observations: bool, actions: bool, bins: int | None = None) -> "Task":
        """The same task with the chosen spaces replaced by Discrete(n), numbered from 0."""
        task = copy.copy(self.raw)
        if observations and (codec := Codec.of(task.observation_space, bins)):
            task.observation_codec, task.observation_space = codec, spaces.Discrete(codec.size)
        if actions and (codec := Codec.of(task.action_space, bins, ends=True)):
            task.action_codec, task.action_space = codec, spaces.Discrete(codec.size)
        task.scored = task.scored and task.scored.numbered(observations, actions, bins)
        return task

    def wrapped(self, wrap: Callable[[Env], Env]) -> "Task":
        """The task that a learner meets through `wrap`. It offers no way round the wrappers."""

        def ask(_: Env, kind: type) -> Any:
            return None if kind in (FiniteModel, Dynamics, SavedAttributes) else self.get(kind)

        task = Task(
            self.name,
            partial(_built_within, wrap, self.build),
            env=wrap(self.spare()),
            ask=ask,
            workers=self.placement.workers,
        )
        self._wrapped.append(task)
        task.objective, task.finder = self.objective, self.finder
        task.probing, task.trials, task.placement.confined = self.probing, self.trials, True
        task.mask_places = self.mask_places
        task.masked, task.mask_table = self.masked, self.mask_table if self.masked else None
        task.training, task.scored = self.training, self
        return task

    def encode(self, observations: Any) -> Any:
        """A batch of the environment's observations, as the agent sees them."""
        codec = self.observation_codec
        return codec.encode_batch(observations) if codec else observations

    def decode(self, actions: Any) -> Any:
        """A batch of the agent's actions, as the environment takes them."""
        return self.action_codec.decode_batch(actions) if self.action_codec else actions

    @property
    def n_observations(self) -> int:
        """How many observations there are; 0 if they are not finite."""
        codec = Codec.of(self.observation_space)
        return codec.size if codec else 0

    @cached_property
    def n_actions(self) -> int:
        """How many actions there are; 0 if they are not finite."""
        codec = Codec.of(self.raw.action_space)
        return codec.size if codec else 0

    @property
    def lanes(self) -> int | None:
        """The number of copies of a `VectorEnv` that was given ready-made."""
        if isinstance(self.env, FirstLane) and self.env.vector.num_envs > 1:
            return self.env.vector.num_envs
        return None

    @property
    def group(self) -> int:
        """How many successive copies of a batch are parts of one system."""
        dynamics = self.get(Dynamics)
        return dynamics.group if dynamics else 1

    def sample_observations(self) -> Any:
        """A batch of typical observations: those of the model's states, or of some starts."""
        if self.get(FiniteModel):
            return self.state_observations()
        observations = (batch := self.make_batch(min(8, self.most_copies), seed=0)).observations
        batch.close()
        return observations

    def state_observations(self, model: FiniteModel | None = None) -> Any:
        """The batch with the observation of each state of that model, or of its own."""
        model = model or self.get(FiniteModel)
        assert model is not None
        return self.encode(observations_of(model, self.raw.observation_space))

    @cached_property
    def masked(self) -> bool:
        """Whether some actions are sometimes illegal."""
        if self.raw is not self:
            return self.raw.masked
        if not 0 < self.n_actions <= MAX_TABLE:
            return False
        if model := self.get(FiniteModel):
            return model.masked
        return bool(self.mask_places)

    @cached_property
    def mask_places(self) -> tuple[Place, ...]:
        if self.get(FiniteModel):
            return USUAL_PLACES
        with seeded_globals(0):
            return where_masks_are(self.name, self.env, self.probing)

    @cached_property
    def mask_table(self) -> tuple[Codec, ModelMasks] | None:
        """The model's masks by observation, where an observation tells its mask."""
        model, codec = self.get(FiniteModel), Codec.of(self.raw.observation_space)
        if model is None or codec is None:
            return None
        if codec.size > max(model.n_states, MAX_TABLE // model.n_actions):
            return None
        masks = ModelMasks.if_told(
            model, codec.encode_batch(self.raw.state_observations()), codec.size
        )
        return None if masks is None else (codec, masks)

    def close(self) -> None:
        with ExitStack() as everything:
            everything.callback(self.placement.close)
            for task in self._wrapped:
                everything.callback(task.placement.close)
            if not self._closed:
                self._closed = True
                for task in (self, *self._wrapped):
                    everything.callback(task.env.close)
                self.training.close()

    def _check_model(self, model: FiniteModel) -> None:
        states_fit = model.observations is not None or model.n_states == self.n_observations
        if not states_fit or model.n_actions != self.n_actions:
            raise InputError(
                f"the model of {self.name} has {model.n_states} states and {model.n_actions}"
                f" actions, which does not fit its spaces, {self.observation_space} and"
                f" {self.action_space}."
            )


class _Kept(gymnasium.Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """The task closes its only instance."""


def _built_within(
    wrap: Callable[[Env], Env], build: Callable[[str | None], Env], render_mode: str | None
) -> Env:
    return wrap(build(render_mode))
