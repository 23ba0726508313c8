"""How good a policy is, and how far from the optimum. docs/scoring.md gives the method."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.capabilities import Dynamics, Measures, Optimum
from rlplug.core.codec import Codec
from rlplug.core.spaces import batch_size
from rlplug.core.state import capture, child_seed, revive, seeded_globals
from rlplug.errors import RunError, log
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.registry.hooks import Hooks
from rlplug.scoring.contradiction import Contradicted, hold_against
from rlplug.scoring.exact import ExactScores
from rlplug.scoring.keys import KEYS, SCORES, Scores
from rlplug.scoring.optimum import Answer, right_answer
from rlplug.scoring.player import Player
from rlplug.scoring.policy_table import ask_by_state, model_batch, policy_table
from rlplug.scoring.prediction_error import PredictionError
from rlplug.scoring.sampling import Episodes, Regret, mean_and_error, sample
from rlplug.simulation.batch import Batch
from rlplug.simulation.dynamics_batch import DynamicsBatch
from rlplug.simulation.envs import ModelDynamics

QUICK_STATES = 100_000
"""Points of the curve are sampled on larger models, where each exact solve takes seconds."""
LOOP_GROUP, BATCH_GROUP = 50, 4096
_CONTRADICTED = (
    "%s claims the optimum %.6g, but its episodes contradict that. `rlplug check` may show why."
    " If it owes much to a very rare event, more --episodes will show that."
)


class Scorer:
    def __init__(self, player: Player, hooks: Hooks) -> None:
        self.player, self.task, self.hooks = player, player.task, hooks
        self._exact: ExactScores | None = None

    @property
    def model(self) -> FiniteModel | None:
        return None if self.player.contradicted else self.task.get(FiniteModel)

    @cached_property
    def answer(self) -> Answer:
        return right_answer(self.task)

    def score(self, episodes: int, seed: int, quick: bool = False) -> Scores:
        """Evaluate, leaving every generator that training uses as it was.

        A `quick` score, for the curve, plays fewer episodes, or none where the value is exact.
        """
        agent = self.player.agent
        seed = child_seed(seed, "evaluation", int(quick))
        generator, count = capture(agent.rng), self._few(episodes) if quick else episodes
        try:
            with seeded_globals(seed):
                try:
                    scores = self._score(count, quick, seed)
                except Contradicted:
                    self.player.contradicted = True
                    scores = self._score(count, quick, seed)
                if self.player.contradicted and not quick:
                    log.warning(_CONTRADICTED, self.task.name, self.answer.optimum)
                return scores | self._further(seed, quick)
        finally:
            revive(generator, agent.rng)

    def _few(self, episodes: int) -> int:
        share, least = (10, 30) if self.task.get(Dynamics) else (20, 5)
        return max(episodes // share, min(episodes, least))

    def _score(self, count: int, quick: bool, seed: int) -> Scores:
        model, trusted = self.model, not self.player.contradicted
        scores: Scores = dict.fromkeys(SCORES)
        scores |= {"exact": False, "at_horizon": False, "episodes": 0}
        scores["optimum" if trusted else "contradicted"] = self.answer.optimum
        if model and not (quick and model.n_states > QUICK_STATES):
            scores |= self._solved(model, quick)
        if not (quick and scores["exact"]):
            optimum = self.task.get(Optimum) if model is None and trusted else None
            regret = _regret_from(optimum, self.task.gamma) if optimum else None
            predicts = model is None and hasattr(self.player.agent, "values")
            prediction = PredictionError(self._estimates, self.task.gamma) if predicts else None
            played = self._play(count, seed, beyond=not model, regret=regret, prediction=prediction)
            scores |= prediction.scores() if prediction else {}
            scores["return"], scores["return_se"] = mean_and_error(played.returns)
            scores |= {"episodes": count, "length": float(played.lengths.mean())}
            scores["truncated"] = float(played.cut.mean())
            if model is None:
                scores |= self._sampled(played, regret, seed)
            elif scores["exact"]:
                self._hold_model_against(played, seed)
            else:
                scores |= self._sampled_on_model(model, 10 * count, seed)
        return scores | _gap(scores, self.answer.error)

    def _solved(self, model: FiniteModel, quick: bool) -> Scores:
        if (table := policy_table(self.player, model, quick)) is None:
            return {}
        # A predictor's policy never changes, and a settled one seldom does.
        if self._exact is None or not np.array_equal(self._exact.table, table):
            self._exact = ExactScores(self.task, model, table, self.answer.at_horizon)
        if not hasattr(self.player.agent, "values"):
            return self._exact.value
        estimates = ask_by_state(self.player, model, "values")
        error = self._exact.error_of(self._checked(estimates, model.n_states))
        return self._exact.value | {"value_rmse": error}

    def _estimates(self, observations: Any) -> Floats:
        return self._checked(self.player.values(observations), batch_size(observations))

    def _checked(self, estimates: Floats, count: int) -> Floats:
        if estimates.shape != (count,) or not np.isfinite(estimates).all():
            raise RunError(f"{self.player.name} must give one finite value for each observation.")
        return estimates

    def _sampled(self, played: Episodes, regret: Regret | None, seed: int) -> Scores:
        """The sum of regrets varies far less than the return, and is 0 for the best policy."""
        unfinished = played.unfinished(self.task.gamma)
        cut = bool(unfinished or played.gave_up[played.open].any())
        counted = played.up_to_limit() if unfinished else played
        if regret is None or not (cut or played.whole):
            return _mean_value(counted.values, cut) | {"unfinished": unfinished}

        def more(turn: int, count: int) -> Episodes:
            fresh = child_seed(seed, "doubt", turn)
            return self._play(count, fresh, beyond=not unfinished, regret=regret)

        optimum = self.answer.optimum
        assert optimum is not None
        try:
            hold_against(optimum, counted, more)
        except Contradicted:
            if not cut:
                raise
            # The optimum is then that of whole episodes, and no cut return may stand beside it.
            if unfinished:
                return self._never_ending()
            return _mean_value(counted.values, cut) | {"optimum": None}
        return _mean_value(optimum - counted.regrets, cut)

    def _never_ending(self) -> Scores:
        """Beside a finite optimum, nothing that goes on for ever can gain."""
        return {"unfinished": "losing" if self.task.gamma == 1 else "unknown"}

    def _sampled_on_model(self, model: FiniteModel, count: int, seed: int) -> Scores:
        if self.answer.at_horizon:
            return _mean_value(self._play(count, seed, beyond=False, model=model).values, True)
        codec, table = Codec.of(self.task.action_space), self.answer.regrets

        def regret(batch: Batch, rows: Ints, _: Any, actions: Any) -> Floats:
            assert codec is not None
            assert isinstance(batch, DynamicsBatch)
            return np.asarray(table[batch.states[rows], codec.encode_batch(actions)])

        played = self._play(count, seed, regret=regret, model=model)
        if played.unfinished(self.task.gamma):
            return self._never_ending()
        by_regret = played.whole and np.isfinite(played.regrets).all()
        assert self.answer.optimum is not None
        return _mean_value(self.answer.optimum - played.regrets if by_regret else played.values)

    def _hold_model_against(self, played: Episodes, seed: int) -> None:
        """A model that is written apart from `step` may describe another problem."""
        if isinstance(self.task.get(Dynamics), ModelDynamics) or played.gave_up.any():
            return

        def more(turn: int, count: int) -> Episodes:
            return self._play(count, child_seed(seed, "doubt", turn), beyond=False)

        if self._exact and (expected := self._exact.within_limit()):
            hold_against(expected[0], played, more, reach=expected[1])

    def _play(
        self, count: int, seed: int, model: FiniteModel | None = None, **how: Any
    ) -> Episodes:
        """On `model` if there is one, else on the environment. `how` is for `sample`."""
        size = min(count, BATCH_GROUP if model or self.task.get(Dynamics) else LOOP_GROUP)

        def batch(group: int) -> Batch:
            if model:
                return model_batch(self.player, model, size, child_seed(seed, "model", group))
            return self.task.make_batch(size, child_seed(seed, "envs", group))

        rng = np.random.default_rng(child_seed(seed, "policy"))
        return sample(self.task, batch, lambda: self.player.policy(rng), count, **how)

    def _further(self, seed: int, quick: bool) -> Scores:
        further: Scores = {}
        agent = self.player.agent
        answers = self.hooks.call("rlplug_metrics", agent=agent, task=agent.task)
        measures, act = self.task.get(Measures), self.player.policy(np.random.default_rng(seed))
        measured = measures.of_policy(lambda seen: act(seen, None), seed, quick) if measures else {}
        for answer in [measured, self.player.guarded("metrics", agent.metrics), *answers]:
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


def _mean_value(values: Floats, at_horizon: bool = False) -> Scores:
    value, error = mean_and_error(values)
    return {"value": value, "value_se": error, "at_horizon": at_horizon}


def _gap(scores: Scores, rounding: float) -> Scores:
    """`rounding` is the error of the optimum, and about that of a value that is near it."""
    value, optimum, error = scores["value"], scores["optimum"], scores["value_se"]
    if value is None or optimum is None:
        return {}
    if abs(optimum - value) <= 2 * rounding:
        value = optimum
    found = {"value": value, "shortfall": optimum - value}
    if not optimum or not math.isfinite(gap := (optimum - value) / abs(optimum)):
        return found
    return found | {"gap": gap, "gap_se": None if error is None else error / abs(optimum)}
