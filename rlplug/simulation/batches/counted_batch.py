"""Any batch, whose steps go into a ledger."""

from typing import Any

import numpy as np

from rlplug.core.spaces import each, take
from rlplug.core.state import State
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.ledger import Ledger, Steps
from rlplug.simulation.tally import Totals


class CountedBatch(Batch):
    def __init__(self, batch: Batch, ledger: Ledger) -> None:
        self.inner, self._ledger, self.size = batch, ledger, batch.size
        self._seen: Any = None

    @property
    def gave_up(self) -> Bools:  # type: ignore[override]
        return self.inner.gave_up

    @property
    def observations(self) -> Any:
        return each(np.array, self._look()) if self._ledger.judge else self.inner.observations

    @property
    def masks(self) -> Bools | None:
        return self.inner.masks

    @property
    def exact(self) -> bool:
        return self.inner.exact

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        judge = self._ledger.judge
        seen = self._look(rows) if judge else ()
        rewards, terminated, truncated = self.inner.step(actions, rows)
        self._seen = None
        reached = self._look(rows) if judge and judge.looks_ahead else ()
        self._ledger.add(Steps(seen, actions, rewards, terminated, reached))
        return rewards, terminated, truncated

    def imagine(self, actions: Any) -> tuple[Any, Bools] | None:
        return self.inner.imagine(actions)

    def restart(self, rows: Ints) -> None:
        self.inner.restart(rows)
        self._seen = None

    def state(self) -> State:
        return self.inner.state()

    def restore(self, state: State) -> None:
        self.inner.restore(state)
        self._seen = None

    def collect_info(self) -> list[Totals]:
        return self.inner.collect_info()

    def close(self) -> None:
        self.inner.close()

    def _look(self, rows: Ints | None = None) -> Any:
        if self._seen is None:
            self._seen = self.inner.observations
        return self._seen if rows is None else take(self._seen, rows)
