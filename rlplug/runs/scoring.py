"""How good a policy is, and how far from the optimum. docs/scoring.md gives the method."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.batch import Batch, DynamicsBatch
from rlplug.core.capabilities import Dynamics, Measures, Optimum
from rlplug.core.codec import Codec
from rlplug.core.spaces import batch_size
from rlplug.core.state import capture, child_seed, revive, seeded_globals
from rlplug.errors import RunError, log
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.runs.exact import ExactScores
from rlplug.runs.optimum import Answer, right_answer
from rlplug.runs.policy_table import ask_by_state, model_batch, policy_table
from rlplug.runs.prediction_error import PredictionError
from rlplug.runs.result import KEYS, SCORES
from rlplug.runs.run import Run
from rlplug.runs.sampling import Episodes, Regret, mean_and_error, sample

Scores = dict[str, Any]

QUICK_STATES = 100_000
"""Points of the curve are sampled on larger models, where each exact solve takes seconds."""
LOOP_GROUP, BATCH_GROUP = 50, 4096


class Scorer:
    def __init__(self, run: Run) -> None:
        self.run, self.task = run, run.task
        self.model = self.task.get(FiniteModel)
        self._exact: ExactScores | None = None

    @cached_property
    def answer(self) -> Answer:
        return right_answer(self.task)

    def score(self, episodes: int, quick: bool = False, seed: int | None = None) -> Scores:
        """Evaluate, leaving every generator that training uses as it was.

        A `quick` score, for the curve, plays fewer episodes, or none where the value is exact.
        """
        agent = self.run.agent
        seed = child_seed(self.run.spec.seed if seed is None else seed, "evaluation", int(quick))
        generator = capture(agent.rng)
        try:
            with seeded_globals(seed):
                scores = self._score(self._few(episodes) if quick else episodes, quick, seed)
                return scores | self._further(seed, quick)
        finally:
            revive(generator, agent.rng)

    def _few(self, episodes: int) -> int:
        share, least = (10, 30) if self.task.get(Dynamics) else (20, 5)
        return max(episodes // share, min(episodes, least))

    def _score(self, count: int, quick: bool, seed: int) -> Scores:
        scores: Scores = dict.fromkeys(SCORES) | {
            "exact": False,
            "at_horizon": False,
            "episodes": 0,
        }
        scores["optimum"] = self.answer.optimum
        if self.model and not (quick and self.model.n_states > QUICK_STATES):
            scores |= self._solved(self.model, quick)
        if not (quick and scores["exact"]):
            optimum = self.task.get(Optimum) if self.model is None else None
            predicts = self.model is None and hasattr(self.run.agent, "values")
            prediction = PredictionError(self._estimates, self.task.gamma) if predicts else None
            beyond = self.model is None and (not quick or optimum is not None or predicts)
            regret = _regret_from(optimum, self.task.gamma) if optimum else None
            played = self._play(self._batches(count, seed), count, seed, beyond, regret, prediction)
            scores |= prediction.scores() if prediction else {}
            scores["return"], scores["return_se"] = mean_and_error(played.returns)
            scores |= {"episodes": count, "length": float(played.lengths.mean())}
            scores["truncated"] = float(played.cut.mean())
            if self.model is None:
                scores |= self._sampled(played, regret is not None, beyond)
            elif not scores["exact"]:
                scores |= self._sampled_on_model(self.model, 10 * count, seed)
        return scores | _gap(scores)

    def _solved(self, model: FiniteModel, quick: bool) -> Scores:
        if (table := policy_table(self.run, model, quick)) is None:
            return {}
        # A predictor's policy never changes, and a settled one seldom does.
        if self._exact is None or not np.array_equal(self._exact.table, table):
            self._exact = ExactScores(self.task, model, table, self.answer.at_horizon)
        if not hasattr(self.run.agent, "values"):
            return self._exact.value
        estimates = ask_by_state(self.run, model, "values")
        error = self._exact.error_of(self._checked(estimates, model.n_states))
        return self._exact.value | {"value_rmse": error}

    def _estimates(self, observations: Any) -> Floats:
        return self._checked(self.run.values(observations), batch_size(observations))

    def _checked(self, estimates: Floats, count: int) -> Floats:
        if estimates.shape != (count,) or not np.isfinite(estimates).all():
            raise RunError(
                f"{self.run.spec.agent} must give one finite value for each observation."
            )
        return estimates

    def _sampled(self, played: Episodes, by_regret: bool, beyond: bool) -> Scores:
        if played.whole and by_regret and self.answer.optimum is not None:
            loss, error = mean_and_error(played.regrets)
            return {"value": self.answer.optimum - loss, "value_se": error}
        if played.whole:
            return dict(zip(("value", "value_se"), mean_and_error(played.values), strict=True))
        if self.task.gamma < 1 or not beyond:
            return {}
        return self._at_horizon(played)

    def _sampled_on_model(self, model: FiniteModel, count: int, seed: int) -> Scores:
        """The sum of regrets varies far less than the return, and is 0 for the best policy."""

        def batches(group: int) -> Batch:
            return model_batch(
                self.run, model, min(count, BATCH_GROUP), child_seed(seed, "model", group)
            )

        if self.answer.at_horizon:
            return self._at_horizon(self._play(batches, count, seed, False, None))
        codec, table = Codec.of(self.task.action_space), self.answer.regrets

        def regret(batch: Batch, rows: Ints, _: Any, actions: Any) -> Floats:
            assert codec is not None
            assert isinstance(batch, DynamicsBatch)
            return np.asarray(table[batch.states[rows], codec.encode_batch(actions)])

        played = self._play(batches, count, seed, True, regret)
        return self._sampled(played, bool(np.isfinite(played.regrets).all()), True)

    def _at_horizon(self, played: Episodes) -> Scores:
        value, error = mean_and_error(played.values_at_horizon)
        return {"value": value, "value_se": error, "at_horizon": True}

    def _batches(self, count: int, seed: int) -> Callable[[int], Batch]:
        size = min(count, BATCH_GROUP if self.task.get(Dynamics) else LOOP_GROUP)
        return lambda group: self.task.make_batch(size, child_seed(seed, "envs", group))

    def _play(
        self,
        batches: Callable[[int], Batch],
        count: int,
        seed: int,
        beyond: bool,
        regret: Regret | None,
        prediction: PredictionError | None = None,
    ) -> Episodes:
        rng = np.random.default_rng(child_seed(seed, "policy"))
        return sample(
            self.task,
            batches,
            lambda: self.run.policy(rng),
            count,
            beyond=beyond,
            regret=regret,
            prediction=prediction,
        )

    def _further(self, seed: int, quick: bool) -> Scores:
        further: Scores = {}
        agent = self.run.agent
        answers = self.run.registry.hooks.answers("rlplug_metrics", agent=agent, task=agent.task)
        measures, act = self.task.get(Measures), self.run.policy(np.random.default_rng(seed))
        measured = measures.of_policy(lambda seen: act(seen, None), seed, quick) if measures else {}
        for answer in [measured, self.run.guarded("metrics", agent.metrics), *answers]:
            try:
                numbers = {str(name): float(value) for name, value in answer.items()}
            except (AttributeError, TypeError, ValueError):
                log.warning("rlplug_metrics must return names and numbers, not %r.", answer)
                continue
            further = {
                n: value if math.isfinite(value) else None for n, value in numbers.items()
            } | further
        for name in further.keys() & {*KEYS, "total", "event"}:
            log.warning("rlplug_metrics may not replace %r.", name)
            del further[name]
        if measures and not quick:
            further["baselines"] = {
                name: {key: float(value) for key, value in row.items()}
                for name, row in measures.baselines(seed).items()
            }
        return further


def _regret_from(optimum: Optimum, gamma: float) -> Regret:
    return lambda _batch, _rows, observations, actions: optimum.regret(observations, actions, gamma)


def _gap(scores: Scores) -> Scores:
    value, optimum, error = scores["value"], scores["optimum"], scores["value_se"]
    if value is None or optimum is None or abs(optimum) < 1e-300:
        return {}
    gap = (optimum - value) / abs(optimum)
    # Cut at the horizon, a policy that never ends can cost less than one that ends.
    if scores["at_horizon"] and gap < -1e-9:
        return {}
    return {
        "gap": 0.0 if abs(gap) < 1e-9 else gap,
        "gap_se": None if error is None else error / abs(optimum),
    }
