"""Holds an agent's policy and values against the exact ones, on problems drawn from the seed."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from rlplug.core.agent import Agent
from rlplug.core.state import child_seed
from rlplug.errors import RunError
from rlplug.mdp.arrays import Floats
from rlplug.runs.run import Run
from rlplug.testing import random_problems
from rlplug.testing.exam import Exam
from rlplug.testing.puzzle_env import Log, Problem
from rlplug.testing.verdicts import Failed, Noted, Skipped
from rlplug.testing.wrong_rules import best_match, exact_values

LEAST_STEPS, ACTIONS = 16_000, 3
TABLE_ERROR, NETWORK_ERROR, NOISY_ERROR = 0.03, 0.1, 0.3
"""The errors that values may have, as shares of the standard deviation of the exact ones."""
_RUNS_AWAY = (
    "the update does not move the old estimate towards the target: a sign or a term is wrong"
)
_TOO_LARGE_A_STEP = "its step size is 1, or near it, so that the last sample replaces all others"


@dataclass
class Attempt:
    """What an agent showed in its last run on a problem."""

    steps: int = 0
    shares: Floats = field(default_factory=lambda: np.zeros(0))
    values: Floats | None = None
    log: Log = field(default_factory=Log)


class RandomChecks:
    def __init__(self, exam: Exam, kind: type[Agent]) -> None:
        self._exam, self._predicts = exam, hasattr(kind, "values")
        self._average = kind.objective == "average"
        rng = np.random.default_rng(child_seed(int(exam.request.seed or 0), "problems"))
        self._chain, self._coins = random_problems.chain(rng), random_problems.coins(rng)
        self._lottery, actions = (
            random_problems.lottery(rng),
            2 if exam.form.continuous else ACTIONS,
        )
        self._choices = [
            random_problems.choices(rng, actions, gamma, ends=not self._average)
            for gamma in random_problems.GAMMAS
        ]
        self._lock = random_problems.lock(rng)
        self._solved: list[tuple[Problem, Attempt]] = []
        self._error = NETWORK_ERROR if exam.form.one_hot else TABLE_ERROR

    def noise(self) -> None:
        solved, attempt = self._attempt(self._lottery, usual=0.85)
        if not solved:
            raise Failed(
                "one action pays 1 three times in four, and the other a sure 0.002. It takes the"
                f" first only {attempt.shares.mean():.0%} of the time",
                _TOO_LARGE_A_STEP,
                "it stops exploring after a poor first try",
            )

    def noisy_values(self) -> None:
        exact, errors = exact_values(self._coins), []

        def solved(run: Run) -> bool:
            values = run.values(self._exam.observations(run, self._coins.states))
            errors.append(_size(values - exact))
            return errors[-1] < 0.8  # A step size α leaves √(α / (2 − α)), which is 0.58 at ½.

        if not self._exam.masters(self._exam.env(self._coins), solved):
            raise Failed(
                f"where rewards have a noise of ±1, its values are off by {errors[-1]:.2g}",
                _TOO_LARGE_A_STEP,
            )

    def policy(self) -> None:
        for problem in self._choices:
            solved, attempt = self._attempt(problem, usual=0.6)
            if not solved:
                raise Failed(
                    f"on a random problem with {len(problem.best)} states, after {attempt.steps:,}"
                    f" steps, it prefers a wrong action in {_missed(problem, attempt.shares)} of"
                    f" them, and takes the best one {attempt.shares.mean():.0%} of the time",
                    "its target has a wrong term, index or power of γ",
                    "it learns the values of its own exploring, and explores on most steps",
                    "its step size is too large, or fades too soon",
                )
            if not self._exam.form.continuous and (recent := attempt.steps // 4):
                states, actions = np.array([attempt.log.states, attempt.log.actions])[:, -recent:]
                judged = states < len(problem.best)
                share = np.mean(problem.best[states[judged].astype(int)] == actions[judged])
                if share < 0.6 / ACTIONS:
                    raise Failed(
                        f"late in training it takes the best of {ACTIONS} actions only {share:.0%}"
                        " of the time, though it has learned which that is",
                        "it explores around the worst action in place of the best",
                    )
            self._solved.append((problem, attempt))

    def far_reward(self) -> None:
        if self._average:
            raise Skipped("its objective is the average reward")
        solved, attempt = self._attempt(self._lock, usual=0.6)
        if not solved:
            raise Failed(
                f"only the last of {len(self._lock.best)} right choices in a row pays. After"
                f" {attempt.steps:,} steps it has not learned {_missed(self._lock, attempt.shares)}"
                f" of them, and makes the right one {attempt.shares.mean():.0%} of the time",
                "its target takes the next state's value from the wrong action",
                "its baseline does not follow the returns, so that noise drowns small advantages",
                "a bonus for entropy or for exploring outweighs a reward of 1",
                "it is a search over weights, and does not declare `credits_steps = False`",
            )

    def values(self) -> None:
        if self._average:
            raise Skipped("its objective is the average reward")
        if any(attempt.values is None for _, attempt in self._solved):
            raise Skipped("it has no `action_values`, and no table named `q`")
        scale = self._scale_on_the_chain()
        for problem, attempt in self._solved:
            assert attempt.values is not None
            exact = exact_values(problem)
            # Exploration lowers the values of an on-policy agent, and a maximum raises all.
            if not (error := np.std(attempt.values / scale - exact)) <= NOISY_ERROR * exact.std():
                raise Failed(
                    f"on a noisy random problem its values are off by {error:.2g}, beyond a common"
                    f" shift. The exact ones run from {exact.min():.2g} to {exact.max():.2g}",
                    "its target has a wrong term or index",
                )
        if scale != 1:
            raise Noted(f"its values are {scale:.3g} times the exact ones.")

    def clue(self) -> tuple[str, str] | None:
        """What the agent's values show of a known mistake, and that mistake."""
        cases = [(self._chain, self._error), (self._choices[0], NOISY_ERROR / 2)]
        for problem, error in cases[: 0 if self._average else 1 if self._predicts else 2]:
            with suppress(Failed, RunError):
                if (values := self._attempt(problem, usual=None)[1].values) is None:
                    break
                if not np.abs(values).max() < 1000 * np.abs(exact_values(problem)).max():
                    return "Its values grow without bound", _RUNS_AWAY
                if words := best_match(problem, values, error * values.std()):
                    return "Its values match those of a known mistake", words
        return None

    def _scale_on_the_chain(self) -> float:
        """An agent may keep its values in units of its own."""
        exact, found = exact_values(self._chain), []

        def fitting_scale(values: Floats) -> float | None:
            for scale in (1.0, float(values @ exact / (exact @ exact))):
                if _size(values - scale * exact) < self._error * scale * exact.std():
                    return scale
            return None

        def solved(run: Run) -> bool:
            values = self._exam.values(run, self._chain)
            assert values is not None
            found.append(values)
            return fitting_scale(values) is not None

        self._exam.masters(self._exam.env(self._chain), solved, least=LEAST_STEPS)
        if (scale := fitting_scale(found[-1])) is None:
            worst = np.abs(found[-1] - exact).argmax()
            raise Failed(
                "on a chain with no noise, where the actions do not matter, it values at"
                f" {found[-1][worst]:.3g} a state that is worth {exact[worst]:.3g}",
                "its target has a wrong power of γ, or a wrong or missing term",
                "its step size fades before it has learned",
                "its table is meant to hold something else, and should not be named `q`",
            )
        return scale

    def _attempt(self, problem: Problem, usual: float | None) -> tuple[bool, Attempt]:
        """Whether it prefers the best action in all states but one, and takes it `usual`ly.

        A constant step size keeps a right agent's estimates moving, whereas a bug errs the same
        way all the time. So the last half of training counts, on average. With None, any policy
        will do.
        """
        exam, attempt = self._exam, Attempt()
        looks: list[tuple[Floats, Floats | None]] = []

        def look(run: Run) -> None:
            if 2 * run.steps >= run.spec.steps > 0:
                looks.append((exam.share_of_best(run, problem), exam.values(run, problem)))

        def good(shares: Floats) -> bool:
            return bool(_missed(problem, shares) <= 1 and shares.mean() >= (usual or 0))

        def solved(run: Run) -> bool:
            looks.append((exam.share_of_best(run, problem), exam.values(run, problem)))
            (shares, values), attempt.steps = zip(*looks, strict=True), run.steps
            looks.clear()
            # Some agents have no policy worth the name until they have finished.
            late = shares[-1].min() >= (usual or np.inf) and not good(np.mean(shares, axis=0))
            counted = slice(-1 if late else 0, None)
            attempt.shares = np.mean(shares[counted], axis=0)
            attempt.values = None if values[-1] is None else np.mean(values[counted], axis=0)
            return usual is None or good(attempt.shares)

        least = 0 if exam.form.one_hot and usual else LEAST_STEPS
        return exam.masters(exam.env(problem, attempt.log), solved, look, least), attempt


def _missed(problem: Problem, shares: Floats) -> int:
    """The states in which the best action is taken no more often than by chance."""
    return int(np.sum(shares <= 1 / problem.model.n_actions + 0.05))


def _size(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
