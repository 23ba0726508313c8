"""A run in memory: its spec, task and agent."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.agent import Agent
from rlplug.core.budget import Budget, Overspent
from rlplug.core.spaces import each, take
from rlplug.core.state import child_seed, seeded_globals
from rlplug.errors import InputError, RunError, describe, log
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.registry.registry import Registry
from rlplug.registry.sources import short_name
from rlplug.registry.tasks import Problem
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.storage.spec import Spec
from rlplug.scoring.player import Player
from rlplug.scoring.regret import judge_of
from rlplug.scoring.score import Score
from rlplug.scoring.scorer import Scorer
from rlplug.simulation.episodes import Act
from rlplug.simulation.probes.changes import Probe, agree, probe_of
from rlplug.simulation.task import Task


@dataclass
class Run(Player):
    """What `rlplug.load` returns, and what the record hook receives."""

    spec: Spec
    folder: RunFolder
    registry: Registry
    problem: Problem
    steps: int = 0
    planned_steps: int = 0
    seconds: float = 0.0
    iteration: int = 0
    """How many iterations a planner has shown to `watch`."""
    overspent: bool = False
    """Whether the host had to stop an agent that went on past its budget."""
    resumed_exactly: bool | None = None
    differences: list[str] = field(default_factory=list)
    """The options and watched files that are not as they were in training."""
    env_settings: dict[str, Any] = field(default_factory=dict)
    """The options with which it was loaded in place of those of training."""
    earlier_calls: dict[str, int] = field(default_factory=dict)
    """The steps of the simulator before it was reopened."""
    _acting: Act | None = field(default=None, repr=False)
    _episodes: int = field(default=0, repr=False)

    @property
    def curve(self) -> list[dict[str, Any]]:
        """The evaluations during training."""
        return self.folder.read_curve()

    @property
    def title(self) -> str:
        return f"{short_name(self.spec.agent)} on {short_name(self.spec.env)}"

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self, self.registry.hooks)

    @cached_property
    def probe(self) -> Probe:
        return self.task.examine(probe_of)

    @property
    def env_changed(self) -> bool:
        """Whether the environment behaves otherwise than when the run was last trained."""
        return any(not agree(then, self.probe) for _, then in self.folder.read_probes()[-1:])

    @property
    def regret(self) -> float | None:
        """What training has lost so far: the sum of V*(s) − Q*(s, a) over its steps."""
        return self.costs()["regret"]

    @property
    def training_reward(self) -> float | None:
        """The sum of the rewards of training so far."""
        return self.costs()["training_reward"]

    def costs(self) -> dict[str, float | None]:
        totals = self.agent.task.ledger.totals(self.steps)
        return totals | ({"regret": None} if self.contradicted or self.scorer.withdrew else {})

    def calls(self) -> dict[str, int]:
        return {use: n + self.earlier_calls.get(use, 0) for use, n in self.task.calls().items()}

    def final_score(self, seed: int) -> Score:
        if "result" in self.spec.paced:
            return self.scorer.result(self.spec.episodes, seed, self.planned_steps)
        return self.scorer.exactly(self.spec.episodes, seed)

    def curve_point(self) -> Score:
        spec, points = self.spec, -(-self.planned_steps // self.spec.eval_every)
        sized = "curve" not in spec.paced
        return self.scorer.point(spec.episodes, spec.seed, self.planned_steps, points, sized)

    def find_optimum(self) -> None:
        """Search now, if at all, so that the time is not counted as that of training or scoring."""
        if self.task.finds_optimum and not self.task.get(FiniteModel):
            self.scorer.answer  # noqa: B018

    def learn(self, budget: Budget) -> None:
        """Let the agent spend the budget. The caller has seeded the global generators."""
        if budget.remaining:
            with budget.paused(), budget.interruptible(), seeded_globals(0):
                self._open_ledger()
        try:
            if budget.remaining or not budget.spent:
                self.agent.learn(budget)
        except Overspent:
            self.overspent = True
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(
                f"at step {budget.spent:,}, {self.name} raised {describe(error)}."
            ) from error

    def _open_ledger(self) -> None:
        view = self.agent.task
        if view.scored:  # A wrapper may change what is seen, done and paid.
            view.ledger.reward = math.nan
        else:
            view.ledger.judge = judge_of(self.scorer.answer, view)
        if view.ledger.judge is None:
            view.ledger.regret = math.nan

    def action_values(self, observations: Any = None) -> Floats:
        """The agent's table: a row for each observation, and a column for each action.

        By default the rows are all observations, in order. An action that a model masks is NaN.
        """
        view, table = self.agent.task, getattr(self.agent, "action_values", None)
        if table is None:
            raise InputError(f"{self.name} keeps no action values. The tabular control agents do.")
        if isinstance(observations, list):
            observations = self._batch_of(observations)
        if observations is None:
            if not (codec := view.observation_codec):
                raise InputError("these observations cannot be listed. Pass those that you want.")
            observations = codec.decode_batch(np.arange(codec.size))
        values = np.array(self.guarded("action_values", table, view.encode(observations)), float)
        if self.task.masked and self.task.mask_table:
            codec, masks = self.task.mask_table
            values[~masks[codec.encode_batch(observations)]] = np.nan
        return values

    def predict(self, observation: Any, mask: Any = None, *, episode_start: bool = False) -> Any:
        """The scored policy's action, in the environment's own spaces. A stochastic policy samples.

        Pass `episode_start` to clear a recurrent policy's memory. A model's masks apply by
        themselves; other masks are passed as `mask`.
        """
        batch = self._batch_of([observation])
        masks = None if mask is None else np.array([mask], bool)
        if masks is None and self.task.masked and self.task.mask_table:
            codec, table = self.task.mask_table
            masks = table[codec.encode_batch(batch)]
        if self._acting is None or episode_start:
            self._episodes += 1
            rng = np.random.default_rng(child_seed(self.spec.seed, "predict", self._episodes))
            self._acting = self.policy(rng)
        action = take(self._acting(batch, masks), 0)
        return each(lambda part: part.item() if isinstance(part, np.integer) else part, action)


def start_agent(
    kind: type[Agent], name: str, task: Task, config: Any, seed: int, new: bool
) -> Agent:
    """Construct and set up an agent. Nothing has been written yet, so any failure is a refusal."""
    try:
        with seeded_globals(child_seed(seed, "setup")):
            agent = kind(task, config, child_seed(seed, "agent"))
            agent.setup()
            if new:
                if kind.learn is Agent.learn and kind.learns:
                    log.warning(
                        "%s defines no learn(self, budget), so its policy is scored untrained.",
                        name,
                    )
                agent.begin()
                agent.state()
    except (InputError, RunError):
        raise
    except MemoryError as error:
        raise InputError(f"{name} is too large for this machine: {error}.") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot set up {name}: {describe(error)}.") from error
    return agent
