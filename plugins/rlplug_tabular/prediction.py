"""The base of learners that estimate the value of a given policy."""

from pathlib import Path
from typing import Any

import numpy as np

import rlplug
from rlplug_tabular.learner import Alpha, Learner
from rlplug_tabular.table import Table

CHUNK = 65_536


class PolicyOptions(rlplug.Config):
    policy: str = "uniform"
    """The policy to evaluate: `uniform` over the legal actions, or the folder of a run."""


class Predictor(Learner):
    saved = (*Learner.saved, "behaviour", "obeys_masks")

    class Config(PolicyOptions, Learner.Config):
        alpha: Alpha = rlplug.Schedule("visits:0.7")
        """The step size: a number, visits:POWER[:FRACTION], linear:START:END or geometric:…."""

    @property
    def width(self) -> int:
        return 1

    @classmethod
    def inherited(cls, earlier: rlplug.Agent) -> dict[str, Any]:
        return {"policy": earlier.config.policy} if isinstance(earlier, Predictor) else {}

    def setup(self) -> None:
        super().setup()
        self.behaviour: rlplug.Floats = np.ones(self.legal.shape)

    def begin(self) -> None:
        if self.config.policy.lower() == "uniform":
            return
        if not Path(self.config.policy).expanduser().is_dir():
            raise rlplug.InputError(
                f"policy must be `uniform` or a run's folder, not {self.config.policy}."
            )
        run, task = rlplug.load(self.config.policy), self.task
        theirs, ours = ((t.observation_space, t.action_space) for t in (run.task, task.raw))
        if theirs != ours:
            raise rlplug.InputError(
                f"the run {self.config.policy} acts on {run.spec.env}, whose spaces are not those"
                f" of {task.name}."
            )
        if task.n_actions != self.behaviour.shape[1]:
            raise rlplug.InputError(
                "a run's policy can be evaluated only where the actions are discrete."
            )
        assert task.observation_codec is not None
        seen = (
            np.arange(len(self.q)) if self.model is None else np.unique(task.state_observations())
        )
        if task.masked and self.model is None and run.agent.uses_masks:
            raise rlplug.InputError(
                f"the policy of {self.config.policy} depends on masks, which only a model could"
                " list."
            )
        for start in range(0, len(seen), CHUNK):
            rows = seen[start : start + CHUNK]
            observations = task.observation_codec.decode_batch(rows)
            self.behaviour[rows] = run.probabilities(
                observations, self.known_masks(rows) if task.masked else None
            )
        if task.masked and not run.agent.uses_masks:
            # The run's policy is evaluated as it is: it may take masked actions.
            self.obeys_masks = False
            self.legal[:], self.n_legal[:] = np.arange(task.n_actions), task.n_actions

    def table(self, total: int) -> Table:
        return super().table(total)._replace(behaviour=self.behaviour)

    def probabilities(
        self, observations: rlplug.Ints, masks: rlplug.Bools | None = None
    ) -> rlplug.Floats:
        legal = (
            masks if self.obeys_masks and masks is not None else np.ones(self.behaviour.shape[1])
        )
        weights = self.behaviour[observations] * legal
        weights = np.where(weights.any(axis=1, keepdims=True), weights, legal)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def values(self, observations: rlplug.Ints) -> rlplug.Floats:
        return np.asarray(self.q[observations, 0])
