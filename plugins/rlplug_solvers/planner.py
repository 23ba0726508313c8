"""Any other problem: look ahead on the simulator before each step. What that earns is attained."""

import math
from collections.abc import Iterator
from contextlib import closing

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.outcome import Outcome
from rlplug_solvers.problem import BATCH_GAIN, REPLICAS, Problem, Visits
from rlplug_solvers.sight import Sight
from rlplug_solvers.signals import Endless, Unsuited
from rlplug_solvers.trial import COVERAGE, Stage
from rlplug_solvers.work import ROUND

LAST_WEIGHT, LONGEST_LOOK, MOST_PLANS, MOST_CALLS = 1e-3, 100, 64, 200_000
"""The last are for one decision."""
LEAST_CALLS = 32


class Lookahead:
    """A random search among sequences of actions. Each decision starts from the last one's."""

    def __init__(
        self, problem: Problem, sight: Sight, calls: float, rng: np.random.Generator
    ) -> None:
        self._problem, self._sight, self._rng = problem, sight, rng
        self._look = int(min(LONGEST_LOOK, math.sqrt(2 * calls), problem.depth(0.05)))
        self._plans = int(np.clip(calls / self._look, 4, MOST_PLANS))
        self._rounds = max(int(calls / self._look / self._plans), 1)
        self._kept = np.zeros((0, self._look, problem.sim.actions.size))
        self._states = np.zeros((0, len(problem.columns)))

    def __call__(self, seen: Floats, times: Ints) -> Floats:
        states, actions, time = self._sight(seen), self._problem.sim.actions, int(times[0])
        if time:
            # Where episodes have ended, each that is left goes on with the nearest one's plan.
            scale = np.ptp(np.concatenate([states, self._states]), axis=0).clip(1e-300)
            nearest = (((states[:, None] - self._states) / scale) ** 2).sum(axis=2).argmin(axis=1)
            best = self._kept if len(states) == len(self._kept) else self._kept[nearest]
        else:
            best = np.tile(
                np.floor(actions.most / 2)
                if actions.count
                else actions.least / 2 + actions.most / 2,
                (len(states), self._look, 1),
            )
        look = min(self._look, (self._problem.steps or time + self._look) - time)
        for _ in range(self._rounds):
            plans = self._varied(best)
            earned = self._earned(states, time, plans[:, :, :look])
            best = plans[np.arange(len(states)), earned.argmax(axis=1)]
        self._kept, self._states = np.concatenate([best[:, 1:], best[:, -1:]], axis=1), states
        return np.asarray(best[:, 0])

    def _varied(self, best: Floats) -> Floats:
        """The best plan so far, and changes to it of many sizes and lengths."""
        actions = self._problem.sim.actions
        rng = self._rng
        shape = (len(best), self._plans, self._look, best.shape[2])
        blocks = np.arange(self._look) // 2 ** rng.integers(4, size=(*shape[:2], 1))
        sizes = 10 ** rng.uniform(-1.2 if actions.count else -2.5, 0, (*shape[:2], 1, 1))
        sizes[:, 0] = 0.0

        def held(values: Floats) -> Floats:
            return np.take_along_axis(values, blocks[..., None], axis=2)

        if actions.count:
            others = held(actions.random(math.prod(shape[:3]), rng).reshape(shape))
            return np.where(held(rng.random(shape)) < sizes, others, best[:, None])
        changes = held(rng.normal(size=shape)) * sizes * (actions.most - actions.least) / 2
        return np.asarray((best[:, None] + changes).clip(actions.low, actions.high))

    def _earned(self, states: Floats, time: int, plans: Floats) -> Floats:
        """All plans meet the same noise, which is not that of the real episode."""
        problem, plans = self._problem, plans.reshape(-1, *plans.shape[2:])
        states = states.repeat(self._plans, axis=0)
        live = np.arange(len(plans))
        earned = np.zeros(len(plans))
        for ahead in range(plans.shape[1]):
            chance = problem.sim.noise.independent(1, self._rng).for_each(len(live))
            steps = problem.step(states, time + ahead, plans[live, ahead], chance)
            earned[live] += np.where(steps.failed, -np.inf, problem.gamma**ahead * steps.rewards)
            on = ~(steps.ended | steps.failed)
            if not (live := live[on]).size:
                break
            states = steps.states[on]
        return earned.reshape(-1, self._plans)


def can_plan(problem: Problem) -> bool:
    """With the whole budget."""
    return (
        not problem.sim.inquiry.legal and _calls(problem, problem.sim.work.seconds) >= LEAST_CALLS
    )


def _lanes(problem: Problem) -> int:
    return 1 if problem.one_start and not problem.noisy else REPLICAS


def _calls(problem: Problem, seconds: float) -> float:
    """For one decision. They come in rounds of few, each of which has its own cost."""
    lanes, each = _lanes(problem), problem.sim.step_seconds / (BATCH_GAIN if problem.batched else 1)
    cost = each + 2 * ROUND / (lanes * 16)
    return min(0.7 * seconds / cost / problem.depth(LAST_WEIGHT) / lanes, MOST_CALLS)


def plan_ahead(
    problem: Problem, reached: Visits, sight: Sight, rng: np.random.Generator
) -> Iterator[Outcome]:
    sim, depth = problem.sim, problem.depth(LAST_WEIGHT)
    if problem.gamma == 1 and not (problem.steps or reached.ended.any()):
        raise Endless
    if sim.inquiry.legal:
        raise Unsuited("")
    sim.work.doing = "planning ahead"
    lanes, calls = _lanes(problem), _calls(problem, sim.work.left)
    if calls < LEAST_CALLS:
        sim.work.expect(sim.work.left * LEAST_CALLS / max(calls, 1e-3))
    with closing(Stage(problem)) as stage:
        played = stage.play(Lookahead(problem, sight, calls, rng), 0, depth, rng, lanes)
    visits, gamma = played.visits, problem.gamma
    if gamma == 1 and played.unplayed.any():
        raise Endless if visits.rewards.mean() > 0 else Unsuited("")
    late = visits.rewards[2 * visits.times >= depth]
    rest = played.unplayed * (
        late.mean() / (1 - gamma) if played.unplayed.any() and late.size else 0.0
    )
    values = played.returns + rest
    value, error = rlplug.mean_and_error(values)
    yield Outcome(
        "a planner that looks ahead",
        value,
        COVERAGE * (error or 0.0) + float(np.abs(rest).mean()),
        math.inf,
        abs(value),
    )
