"""Shows a run to the user's function while it learns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlplug.core.budget import Budget
from rlplug.core.state import capture, child_seed, revive, seeded_globals
from rlplug.core.values import parse_count
from rlplug.errors import InputError, RunError, describe
from rlplug.runs.run import Run

Watch = Callable[[Run], object]
LEAST_GAP = 50
FIRST_SHARE, GROWTH, LONGEST_SHARE = 1e-4, 1.3, 0.05
"""With no `every`, the looks grow apart between these shares of the budget. Tables learn early."""


def says_stop(answer: object) -> bool:
    """Only a truth value does: a function such as `list.append` or `plot` may return anything."""
    return isinstance(answer, bool | np.bool_) and bool(answer)


def learn_in_memory(run: Run, watch: Watch | None = None, every: int = 1) -> None:
    """Train with no checkpoint and no score. `watch` is called first, and `every` so many steps."""

    def attend() -> None:
        run.steps, budget.due = budget.spent, budget.spent + every
        if watch and says_stop(watch(run)):
            budget.total = budget.spent

    budget = Budget(run.spec.steps, attend=attend if watch else None)
    with seeded_globals(child_seed(run.spec.seed, "learning")):
        attend()
        run.learn(budget)
    run.steps, run.seconds = budget.spent, budget.seconds


class Watcher:
    def __init__(self, watch: Any, every: int | str | None = None) -> None:
        if not callable(watch):
            raise InputError(f"watch must be a function of the run, or a FILE.gif, not {watch!r}.")
        self._watch: Watch = watch
        self.every = None if every is None else parse_count(every, "every", 1)
        self.due = 0
        self._seen: int | None = None

    def look(self, run: Run, total: int) -> bool:
        """Whether training is to stop. Whatever the function draws, training is not changed."""
        generator, steps = capture(run.agent.rng), run.steps
        self._seen = steps
        if self.every:
            self.due = (steps // self.every + 1) * self.every
        else:
            gap = min(max((GROWTH - 1) * steps, FIRST_SHARE * total), LONGEST_SHARE * total)
            self.due = steps + max(round(gap), LEAST_GAP)
        try:
            with seeded_globals(0):
                return says_stop(self._watch(run))
        except RunError:
            raise
        except Exception as error:
            raise RunError(f"at step {steps:,}, watch raised {describe(error)}.") from error
        finally:
            revive(generator, run.agent.rng)

    def look_at_iteration(self, run: Run) -> None:
        run.iteration += 1
        self.look(run, 0)

    def look_at_the_end(self, run: Run) -> None:
        if self._seen != run.steps:
            self.look(run, run.steps)
