"""What batches that step whole arrays share: the count of steps, the time limit and the checks."""

from abc import abstractmethod
from typing import Any

import numpy as np

from rlplug.core.spaces import each, show
from rlplug.errors import describe
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.form import Form, StepCounter


class ArrayBatch(Batch):
    def __init__(self, form: Form, size: int, counter: StepCounter) -> None:
        self.size, self._form, self._counter = size, form, counter
        self.elapsed = np.zeros(size, np.int64)
        self.gave_up = np.zeros(size, bool)

    @abstractmethod
    def _shown(self) -> Any:
        """The observations, in the environment's own space."""

    @abstractmethod
    def _advance(self, actions: Any, rows: Any) -> tuple[Floats, Bools]:
        """Rewards and terminations."""

    @abstractmethod
    def _begin(self, rows: Ints) -> None: ...

    @property
    def observations(self) -> Any:
        observations = each(np.array, self._shown())
        each(lambda part: self._check_finite("observation", part), observations)
        return self._form.encode(observations)

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        chosen, counter = slice(None) if rows is None else rows, self._counter
        counter.steps += self.size if rows is None else len(rows)
        try:
            rewards, terminated = self._advance(self._form.decode(actions), chosen)
        except Exception as error:
            raise counter.fault(self._form.name, f"raised {describe(error)}") from error
        self.elapsed[chosen] += 1
        self._check_finite("reward", rewards)
        if counter.watch:
            counter.watch()
        cut = self.gave_up[chosen] | (self.elapsed[chosen] >= self._form.horizon)
        return rewards, terminated, cut & ~terminated

    def restart(self, rows: Ints) -> None:
        if len(rows):
            self._begin(rows)
            self.elapsed[rows], self.gave_up[rows] = 0, False

    def _check_finite(self, name: str, values: Any) -> None:
        if values.dtype.kind == "f" and np.count_nonzero(np.isfinite(values)) < values.size:
            value = show(values[np.argwhere(~np.isfinite(values))[0, 0]])
            raise self._counter.fault(
                self._form.name, f"returned the {name} {value}: it is not finite"
            )
