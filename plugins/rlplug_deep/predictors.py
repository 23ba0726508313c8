"""Prediction with function approximation: three ways to fit the value of the uniform policy."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import rlplug
from rlplug_deep.installed import require
from rlplug_deep.linear import Linear
from rlplug_deep.options import MAX_LAYERS, Width

SMALL_TABLE, USUAL_STEPS = 5000, 300_000
MAX_KEPT_STEPS = 2_000_000
"""Episodes are learned from, as if cut, before they hold more steps than this."""


class FittedPredictor(rlplug.Agent):
    """A subclass says how to `learn_from_samples`, and how to `sweep` over the model."""

    saved = ("function",)
    uses_masks = True
    rate_share = 1.0
    """Of the largest safe step size of a linear function, the default."""

    class Config(rlplug.Config):
        function: Literal["linear", "network"] = "linear"
        """By default linear if there are features or few observations, and else a network."""
        one_hot: bool = False
        """A linear function gets a weight for each observation, whatever features there are."""
        net_arch: tuple[Width, ...] = Field((32, 32), max_length=MAX_LAYERS)
        """The width of each hidden layer of a network."""
        alpha: Annotated[
            rlplug.Schedule, rlplug.Search(1e-4, 0.5, log=True, form="linear:{}:0")
        ] = rlplug.Schedule("linear:0.003:0")
        """The step size on the mean over a batch.

        A network uses Adam. By default it suits the features.
        """
        n_envs: int = Field(16, ge=1, le=16_384)
        """Copies of the environment that step together."""
        initial_value: float = 0.0
        """A constant that the function is added to.

        By default 0, or the mean reward / (1 − γ) where episodes never end and have no features.
        """
        sweeps: bool = False
        """Sample nothing: a step is the expected update of all the model's states alike."""

    @classmethod
    def defaults(cls, task: rlplug.Task, given: Any) -> dict[str, Any]:
        few = task.get(rlplug.Features) or 0 < task.n_observations <= SMALL_TABLE
        settings: dict[str, Any] = {
            "function": "linear" if few or given.get("one_hot") else "network"
        }
        if given.get("function", settings["function"]) == "linear":
            rate = cls.rate_share * Linear(task, bool(given.get("one_hot"))).safe_rate
            settings["alpha"] = f"linear:{rate:.2g}:0"
        if not (task.get(rlplug.Features) or given.get("sweeps")):
            settings["initial_value"] = task.usual_value(given.get("steps") or USUAL_STEPS)
        return settings

    def setup(self) -> None:
        self.function: Any
        if self.config.function == "linear":
            self.function = Linear(self.task, self.config.one_hot, self.config.initial_value)
        else:
            require("function=network", "torch")
            from rlplug_deep.network import Network

            self.function = Network(self.task, self.config.net_arch, self.config.initial_value)
            self.engine = "torch"
        if self.config.sweeps and self.task.get(rlplug.FiniteModel) is None:
            raise rlplug.InputError(f"sweeps need a model, and {self.task.name} offers none.")
        if self.config.alpha.kind == "visits":
            raise rlplug.InputError(
                "alpha cannot go by visits here. Give a number, or linear:START:END."
            )

    def idle_options(self) -> dict[str, str]:
        sampling = ("n_envs", "batch_size", "reuse", "n") if self.config.sweeps else ()
        idle = dict.fromkeys(sampling, "sweeps sample nothing")
        if self.config.function == "linear":
            return idle | {"net_arch": "the function is linear, unless you set function=network"}
        return idle | {"one_hot": "it is for function=linear"}

    def default_steps(self) -> int:
        return 5000 if self.config.sweeps else USUAL_STEPS

    def learn(self, budget: rlplug.Budget) -> None:
        # Divergence is reported by the host, in words.
        with np.errstate(over="ignore", invalid="ignore"):
            if self.config.sweeps:
                self._learn_from_model(budget)
            else:
                self.function.start_scaling()
                with budget.paused():
                    batch = self.task.make_batch(self.config.n_envs)
                while budget.remaining:
                    budget.spend(self.learn_from_samples(batch, budget))

    def learn_from_samples(self, batch: rlplug.Batch, budget: rlplug.Budget) -> int:
        """One round. Gives the steps that it took."""
        raise NotImplementedError

    def sweep(self, values: rlplug.Floats, process: "Process") -> rlplug.Floats:
        """How much of each state's ∇v the expected update adds."""
        raise NotImplementedError

    def values(self, observations: Any) -> rlplug.Floats:
        return np.asarray(self.function.values(self.function.inputs(observations)))

    def probabilities(self, observations: Any, masks: rlplug.Bools | None = None) -> rlplug.Floats:
        return rlplug.uniform_probabilities(self.task, observations, masks)

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return rlplug.uniform_policy(self.task, rng)

    def parameters(self) -> rlplug.State:
        return {"weights": self.function.state_dict()["weights"]}

    def play(
        self, batch: rlplug.Batch, steps: int, restart: bool
    ) -> tuple[rlplug.Array, rlplug.Floats]:
        """Inputs, and their returns.

        Where an episode or this round is cut, the value completes them.
        """
        act, function, live = self.policy(self.rng), self.function, np.arange(batch.size)
        observations, record, taken = batch.observations, [], 0
        inputs = function.inputs(observations)
        while len(live) and taken < steps:
            rewards, terminated, truncated = batch.step(
                rlplug.take(act(observations, batch.masks), live), live
            )
            before, taken, over = inputs[live], taken + len(live), terminated | truncated
            inputs = function.inputs(observations := batch.observations)
            rest, cut = np.zeros(len(live)), ~terminated if taken >= steps else truncated
            if cut.any():
                rest[cut] = function.values(inputs[live[cut]])
            record.append((live, before, rewards + self.task.gamma * rest, ~(terminated | cut)))
            if not restart:
                live = live[~over]
            elif over.any():
                batch.restart(live[over])
                inputs = function.inputs(observations := batch.observations)
        following, returns = np.zeros(batch.size), []
        for rows, _, gained, goes_on in reversed(record):
            following[rows] = gained + self.task.gamma * goes_on * following[rows]
            returns.append(following[rows])
        return np.concatenate([step[1] for step in record]), np.concatenate(returns[::-1])

    def move_toward(self, inputs: rlplug.Array, targets: rlplug.Floats, progress: float) -> None:
        errors = targets - self.function.values(inputs)
        self.function.ascend(inputs, errors / len(errors), self.config.alpha.at(progress))

    def _learn_from_model(self, budget: rlplug.Budget) -> None:
        process, inputs = Process(self.task), self.function.inputs(self.task.state_observations())
        while budget.remaining:
            amounts = self.sweep(self.function.values(inputs), process)
            self.function.ascend(
                inputs, amounts / len(amounts), self.config.alpha.at(budget.progress)
            )
            budget.spend(1)


class Process:
    """The model under the uniform policy: v = reward + ahead · v."""

    def __init__(self, task: rlplug.Task) -> None:
        model = task.get(rlplug.FiniteModel)
        assert model is not None
        policy = model.mask / model.mask.sum(axis=1, keepdims=True)
        chain, self.reward, _ = rlplug.markov_chain(model, policy)
        self.ahead = task.gamma * chain
        self.behind = self.ahead.T.tocsr()
        self.exact = np.nan_to_num(rlplug.policy_values(model, policy, task.gamma))

    def residual(self, values: rlplug.Floats) -> rlplug.Floats:
        return np.asarray(self.reward + self.ahead @ values - values)


class FittedMC(FittedPredictor):
    """Supervised regression on the returns of whole episodes. Sutton & Barto, section 9.3."""

    rate_share = 0.1  # Whole returns are noisy.

    class Config(FittedPredictor.Config):
        batch_size: int = Field(32, ge=1)
        """Visits in an update."""
        reuse: float = Field(1.0, gt=0, le=1000)
        """How often a visit is used, on average. Below 1, it thins out long episodes."""

    def learn_from_samples(self, batch: rlplug.Batch, budget: rlplug.Budget) -> int:
        inputs, returns = self.play(batch, min(budget.remaining, MAX_KEPT_STEPS), restart=False)
        batch.restart(np.arange(batch.size))
        self.function.notice(inputs, returns)
        for _ in range(math.ceil(len(returns) * self.config.reuse / self.config.batch_size)):
            rows = self.rng.integers(len(returns), size=self.config.batch_size)
            self.move_toward(inputs[rows], returns[rows], budget.progress)
        return len(returns)

    def sweep(self, values: rlplug.Floats, process: Process) -> rlplug.Floats:
        return process.exact - values


class SemiGradientTD(FittedPredictor):
    """w ← w + α δ ∇v(s): the target is held fixed. Sutton & Barto, section 9.3."""

    class Config(FittedPredictor.Config):
        n: int = Field(1, ge=1, le=1000)
        """Steps of each copy for an update. Targets sum the rewards up to the last of them."""

    def learn_from_samples(self, batch: rlplug.Batch, budget: rlplug.Budget) -> int:
        inputs, targets = self.play(batch, self.config.n * batch.size, restart=True)
        self.function.notice(inputs, targets)
        self.move_toward(inputs, targets, budget.progress)
        return len(targets)

    def sweep(self, values: rlplug.Floats, process: Process) -> rlplug.Floats:
        return process.residual(values)


class ResidualGradient(FittedPredictor):
    """w ← w + α δ (∇v(s) − γ∇v(s')): the true gradient of the squared residual. Baird, 1995.

    It needs a second, independent s'. An environment without `Dynamics` cannot give one, and
    where such an environment is random, the values come out too smooth.
    """

    def learn_from_samples(self, batch: rlplug.Batch, budget: rlplug.Budget) -> int:
        function, gamma, observations = self.function, self.task.gamma, batch.observations
        act, masks = self.policy(self.rng), batch.masks
        second = batch.imagine(act(observations, masks))
        rewards, terminated, truncated = batch.step(act(observations, masks))
        inputs, following = function.inputs(observations), function.inputs(batch.observations)
        batch.restart(np.flatnonzero(terminated | truncated))
        function.notice(inputs, rewards + gamma * ~terminated * function.level)
        errors = (
            rewards + gamma * ~terminated * function.values(following) - function.values(inputs)
        ) / batch.size
        if second:
            following, terminated = function.inputs(second[0]), second[1]
        amounts = np.concatenate([errors, -gamma * ~terminated * errors])
        function.ascend(
            np.concatenate([inputs, following]), amounts, self.config.alpha.at(budget.progress)
        )
        return batch.size

    def sweep(self, values: rlplug.Floats, process: Process) -> rlplug.Floats:
        residual = process.residual(values)
        return np.asarray(residual - process.behind @ residual)
