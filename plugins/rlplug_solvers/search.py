"""Tries the methods in turn, from the sharpest to the most general."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

import rlplug
from rlplug_solvers.finite import looks_finite, solve_finite
from rlplug_solvers.linear import solve_linear
from rlplug_solvers.outcome import Outcome
from rlplug_solvers.planner import can_plan, plan_ahead
from rlplug_solvers.problem import Problem
from rlplug_solvers.reach import reach
from rlplug_solvers.relevance import Overlooked
from rlplug_solvers.sight import Sight, clock_reading, sight_of
from rlplug_solvers.signals import Endless, OutOfWork, Restart, Unsuited
from rlplug_solvers.simulator import Simulator
from rlplug_solvers.survey import survey

T = TypeVar("T")
MAX_RESTARTS, COARSE_ROUNDS = 30, 2
SPARE = 0.05
"""With less than this share of the work left, no further method begins."""
MORE_WORK = "`rlplug solve` with more --seconds may help"
WAY_OUT = ("A smaller version of it may be solved", "`rlplug solve` says what a planner attains")


def search(inquiry: rlplug.Inquiry) -> rlplug.State:
    return surveyed(inquiry, _solved, set())


def surveyed(
    inquiry: rlplug.Inquiry, work: Callable[[Problem, np.random.Generator], T], assumed: set[str]
) -> T:
    """Do `work` on the problem, and again from the start whenever more is learned of its state."""
    sim = Simulator(inquiry)
    try:
        # A probe may overflow where no episode would.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            for attempt in range(MAX_RESTARTS):
                rng = np.random.default_rng([inquiry.seed, attempt])
                try:
                    return work(survey(sim, assumed, rng), rng)
                except Overlooked as overlooked:
                    assumed.update(overlooked.args[0])
                except Restart:
                    continue
    except OutOfWork as signal:
        raise rlplug.NoOptimum(sim.work.too_short(signal, inquiry.calls.steps)) from None
    finally:
        sim.env.close()
    raise rlplug.NoOptimum(
        "ever more of its attributes turn out to change, or to change their form"
    )


def _solved(problem: Problem, rng: np.random.Generator) -> rlplug.State:
    try:
        return _found(problem, _best_outcome(problem, rng))
    except Endless:
        limit = problem.sim.inquiry.time_limit
        problem = problem.counting(min(problem.clock.truncates_at or limit, limit))
        return _found(problem, _best_outcome(problem, rng))


def _best_outcome(problem: Problem, rng: np.random.Generator) -> Outcome:
    sim, reasons, attained = problem.sim, list[str](), list[Outcome]()
    effort, short = sim.inquiry.effort, None
    for method in _methods(problem, rng):
        last: Outcome | None = None
        try:
            for number, last in enumerate(method(), 1):
                if last.is_precise or (effort == "coarse" and number == COARSE_ROUNDS):
                    break
        except Unsuited as refusal:
            # A check that fails refutes the rounds before it too.
            last = None
            reasons.append(str(refusal))
        except OutOfWork as signal:
            if effort == "coarse":
                raise
            short = short or (None if last else sim.work.too_short(signal, sim.inquiry.calls.steps))
        last = last if last and np.isfinite(last.value) else None
        if last and (last.is_optimum or effort == "coarse"):
            return last
        if last and last.visits and "sight" in last.parts:
            Sight.restored(last.parts["sight"]).check(problem, last.visits)
        attained += [last] if last else []
        reasons += [last.why] if last and last.parts else []
        # A grid would reduce the noise of a problem that was listed, and might lose a rare prize.
        if sim.work.left < SPARE * sim.work.seconds or (last and "table" in last.parts):
            break
    why = ", and ".join(dict.fromkeys(filter(None, [*reasons, short]))) or "no method suits it"
    if effort != "asked" or not attained:
        hint = MORE_WORK if "settle" in why else WAY_OUT[effort == "usual" and can_plan(problem)]
        raise rlplug.NoOptimum(why if short else f"{why}. {hint}")
    best = max(attained, key=lambda outcome: outcome.value - outcome.sampling_error)
    return replace(best, why=why)


def _methods(
    problem: Problem, rng: np.random.Generator
) -> Iterator[Callable[[], Iterator[Outcome]]]:
    if looks_finite(problem):
        yield lambda: solve_finite(problem, rng)
    problem.sim.work.doing = "exploring where a policy can get to"
    problem, reached = reach(problem, rng)
    given = problem, reached, sight_of(problem, reached), rng
    yield lambda: solve_linear(*given)
    from rlplug_solvers.grid import solve_on_grid, solve_without_deadline

    yield lambda: solve_without_deadline(*given)
    yield lambda: solve_on_grid(*given)
    if problem.sim.inquiry.effort == "asked":
        yield lambda: plan_ahead(*given)


def _found(problem: Problem, outcome: Outcome) -> rlplug.State:
    reading = clock_reading(problem, outcome.visits, outcome.parts.get("table"))
    return {
        **outcome.described(),
        **outcome.parts,
        "why": None if outcome.is_optimum else outcome.why,
        "horizon": problem.horizon,
        "steps": outcome.parts.get("steps", problem.steps),
        "labels": outcome.parts.get("labels", problem.labels),
        "clock": reading and reading.state(),
    }
