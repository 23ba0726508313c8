"""Trains the agent that is being checked, and asks what it has learned."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, RunError
from rlplug.mdp.arrays import Floats, Ints
from rlplug.runs.run import Run
from rlplug.runs.setup.request import Request, plan
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.training.starting import start
from rlplug.runs.training.watching import Watch, learn_in_memory
from rlplug.testing.puzzle_env import Form, Log, Problem, PuzzleEnv
from rlplug.testing.verdicts import Failed, Skipped

BUDGETS = (4_000, 16_000, 64_000, 256_000)
"""An agent that fails a problem tries again with the next budget."""
RETRY_SECONDS = 120.0
"""If that would take longer, the check is aborted, and gives no verdict."""
DRAWS, LOOKS = 100, 64
LOOK_EVERY = 250
"""A long run gets more looks, so that their own noise does not fail an agent that wavers."""


class Exam:
    def __init__(self, request: Request, form: Form, folder: Path) -> None:
        self.request, self.form, self._folder, self._runs = request, form, folder, 0
        self.budgets: tuple[int, ...] = BUDGETS

    def env(self, problem: Problem, log: Log | None = None, first_action: int = 0) -> Any:
        return lambda: PuzzleEnv(problem, self.form, log or Log(), first_action)

    def train(self, env: Any, steps: int, **changes: Any) -> Run:
        """As `rlplug train` does, with checkpoints and a score."""
        self._runs += 1
        with _as_failure():
            request = replace(self.request, env=env, steps=steps, **changes)
            run = plan(request, RunFolder(self._folder / str(self._runs)))
            with run.folder.locked():
                start(run)
        return run

    def learn(self, env: Any, steps: int, watch: Watch | None = None) -> Run:
        with _as_failure():
            run = plan(replace(self.request, env=env, steps=steps), RunFolder(self._folder))
            with closing(run.task):
                learn_in_memory(run, watch, min(steps // LOOKS, LOOK_EVERY))
        return run

    def masters(
        self, env: Any, solved: Callable[[Run], bool], watch: Watch | None = None, least: int = 0
    ) -> bool:
        """A slow learner gets more steps from then on: some bugs show only after learning."""
        for steps in [n for n in self.budgets if n >= min(least, self.budgets[-1])]:
            if solved(run := self.learn(env, steps, watch)):
                if steps > max(least, BUDGETS[0]) and not self.form.one_hot:
                    self.budgets = BUDGETS[1:]
                return True
            if not run.steps:
                break
            if steps < self.budgets[-1] and 4 * run.seconds > RETRY_SECONDS:
                raise Skipped(
                    f"it had not learned it in {steps:,} steps, and more would take too long"
                )
        return False

    def observations(self, run: Run, states: Ints) -> Any:
        space = run.task.observation_space
        return self.form.observations(states, space.shape[0] if space.shape else space.n)

    def act(self, run: Run, states: Ints) -> Any:
        with seeded_globals(0):
            return run.policy(np.random.default_rng(0))(self.observations(run, states), None)

    def share_of_best(self, run: Run, problem: Problem) -> Floats:
        """For each judged state, how often the policy takes the best action."""
        actions = self.act(run, np.repeat(problem.states, DRAWS))
        best = np.repeat(problem.best, DRAWS)
        if self.form.continuous:
            second = self.form.chance_of_second(actions)
            return np.asarray(np.where(best, second, 1 - second).reshape(-1, DRAWS).mean(axis=1))
        return np.asarray((np.ravel(actions) == best).reshape(-1, DRAWS).mean(axis=1))

    def values(self, run: Run, problem: Problem) -> Floats | None:
        """What it takes each judged state to be worth, or None if it does not say."""
        observations = self.observations(run, problem.states)
        if hasattr(run.agent, "values"):
            return run.values(observations)
        if hasattr(run.agent, "action_values"):
            return np.asarray(run.action_values(observations).max(axis=1))
        # Few agents offer `action_values`, but nearly all tables have the textbooks' name.
        for name in ("q", "Q"):
            table = getattr(run.agent, name, None)
            shape = (problem.model.n_states, problem.model.n_actions)
            if isinstance(table, np.ndarray) and table.shape == shape and not self.form.one_hot:
                return np.asarray(table.max(axis=1)[problem.states], float)
        return None


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        words = str(error).replace("<lambda>", "the puzzle").partition("\nThe checkpoint")[0]
        raise Failed(words) from None
