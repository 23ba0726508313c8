"""Checks an agent on the hand-made puzzles, each of which is about one classic bug."""

import numpy as np

from rlplug.core.spaces import show
from rlplug.core.state import seeded_globals
from rlplug.errors import RunError
from rlplug.runs.run import Run
from rlplug.testing.exam import DRAWS, Exam
from rlplug.testing.puzzle_env import FarTarget, Log
from rlplug.testing.puzzles import Estimate, Lesson, Path, Puzzle
from rlplug.testing.units import OTHER_UNITS, STATES, Ring, Units
from rlplug.testing.verdicts import Failed, Noted, Skipped
from rlplug.testing.wrong_rules import exact_values

RIGHT_SHARE = 0.7


def controls(exam: Exam, lessons: list[Lesson]) -> None:
    for lesson in lessons:
        if not _takes_the_good_path(exam, lesson.puzzle):
            raise Failed(lesson.seen, *lesson.causes)


def _takes_the_good_path(exam: Exam, puzzle: Puzzle) -> bool:
    problem = puzzle.problem()
    return exam.masters(
        exam.env(problem), lambda run: exam.share_of_best(run, problem).min() >= RIGHT_SHARE
    )


def predicts(exam: Exam, estimate: Estimate) -> None:
    problem, found = estimate.puzzle.problem(), []

    def solved(run: Run) -> bool:
        found.append(float(run.values(exam.observations(run, problem.states))[0]))
        return estimate.low < found[-1] < estimate.high

    if not exam.masters(exam.env(problem), solved):
        raise Failed(
            f"it values at {found[-1]:.3g} a start that is worth {exact_values(problem)[0]:.3g}",
            *estimate.causes,
        )


def varies_its_actions(exam: Exam) -> None:
    log, problem = Log(), Puzzle(Path((1,)), Path((1,))).problem()
    steps = exam.learn(exam.env(problem, log), exam.budgets[0]).steps
    if steps and np.quantile(np.abs(np.diff(log.actions[steps // 2 : steps])), 0.98) < 0.01:
        raise Failed(
            "in training, it sends all but the same action every time",
            "it adds no noise to explore",
        )


def scales_its_actions(exam: Exam) -> None:
    log, means = Log(), []

    def solved(run: Run) -> bool:
        if log.illegal:
            raise Failed(
                f"it sent {show(log.illegal[0])} to a space from 10 to 20",
                "its actions are not stretched to the space's bounds",
            )
        means.append(float(np.mean(exam.act(run, np.zeros(DRAWS, int)))))
        return abs(means[-1] - 12) < 1

    if not exam.masters(lambda: FarTarget(exam.form, log), solved):
        raise Failed(
            f"from 10 to 20, the best action is 12, and it plays {means[-1]:.3g}",
            "actions are not scaled alike for the environment, for learning and in the policy",
        )


def notes_units(exam: Exam) -> None:
    """Most algorithms as published depend on units, so that is no fault."""
    if "model" in exam.form.offers:
        raise Skipped("it plans on a model")

    def solves(units: Units, steps: int) -> bool:
        ring, states = Ring(exam.form, units), np.repeat(np.arange(STATES), DRAWS)
        try:
            run = exam.learn(lambda: Ring(exam.form, units), steps)
            with seeded_globals(0), np.errstate(all="ignore"):
                actions = run.policy(np.random.default_rng(0))(ring.shown(states), None)
        except (Failed, RunError):
            return False
        paying = ring.chance_of_paying(states, actions).reshape(STATES, -1)
        return bool(paying.mean(axis=1).min() >= RIGHT_SHARE)

    if not (steps := next((n for n in exam.budgets[:2] if solves(Units(), n)), None)):
        raise Skipped("it did not solve the problem in plain units")
    if failed := [words for words, units in OTHER_UNITS.items() if not solves(units, steps)]:
        raise Noted(
            f"it solves a small problem, but not if {', nor if '.join(failed)}. Users may"
            " have to scale their problems for it; rlplug.Scales does that."
        )
