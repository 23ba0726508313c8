"""The policy that a solver found from the simulator, as an agent."""

from itertools import count
from pathlib import Path

import numpy as np

import rlplug


class Solved(rlplug.Agent):
    """The run holds the whole solution, so that it opens without the cache."""

    export_suffix = ".csv"
    estimate: rlplug.Estimate | None = None

    def begin(self) -> None:
        if self.task.average:
            raise rlplug.InputError(
                "with --average, value-iteration needs a model that the environment offers."
                " `rlplug solve --average` gives the best policy, and mbie learns it."
            )
        try:
            estimate = self.task.solve()
            if not estimate.has_policy:
                raise rlplug.NoOptimum(estimate.why)
        except rlplug.NoOptimum as error:
            raise rlplug.InputError(
                f"value-iteration needs a model of {self.task.name}, and none could be made:"
                f" {error}.\nAn agent that learns needs none: see `rlplug list agents`."
            ) from None
        self._adopt(estimate)

    def _adopt(self, estimate: rlplug.Estimate) -> None:
        self.estimate = estimate
        self.remembers = estimate.counts_steps  # type: ignore[misc]

    def idle_options(self) -> dict[str, str]:
        return {"tolerance": "without a model, the solver sets its own accuracy"}

    def default_steps(self) -> int:
        return 0

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        estimate, steps = self.estimate, count()
        assert estimate is not None
        return lambda observations: estimate.act(observations, next(steps))

    def state(self) -> rlplug.State:
        return {"found": self.estimate and self.estimate.found}

    def restore(self, state: rlplug.State) -> None:
        task, solver = self.task, self.task.get(rlplug.Solver)
        assert solver is not None
        self._adopt(solver.restore(state["found"], task.observation_space, task.action_space))

    def export(self, path: Path) -> str:
        assert self.estimate is not None
        rows, notes = self.estimate.table()
        rlplug.write_csv(path, rows)
        return notes
