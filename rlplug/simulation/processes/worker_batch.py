"""Copies of an environment that step in other processes, side by side."""

from collections.abc import Callable, Mapping
from itertools import chain, count, pairwise
from typing import Any, cast

import numpy as np

from rlplug.core.spaces import each, take
from rlplug.core.state import State
from rlplug.errors import RunError
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.loop_batch import LoopBatch
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.processes.workers import Holdings, Worker, WorkerLost
from rlplug.simulation.randomness.generators import lend_numpy
from rlplug.simulation.tally import Totals

_keys = count()


_View = tuple[Any, Bools | None]
"""The observations and masks of a worker's copies."""


class WorkerBatch(Batch):
    """Each worker holds a run of rows, seeded by their numbers, so the split changes nothing."""

    def __init__(
        self,
        form: Form,
        size: int,
        seed: int,
        counter: StepCounter,
        workers: list[Worker],
        reused: bool,
        release: Callable[[list[Worker]], None],
    ) -> None:
        self.size, self._form, self._counter, self._key = size, form, counter, next(_keys)
        self._workers, self._release = workers, release
        self._edges = [size * n // len(workers) for n in range(len(workers) + 1)]
        self._parts = [slice(*edges) for edges in pairwise(self._edges)]
        self._views: dict[int, _View] = {}
        self._exact = [True] * len(workers)
        self.gave_up = np.zeros(size, bool)
        for worker, rows in zip(workers, pairwise(self._edges), strict=True):
            worker.send(
                _make, self._key, form, range(*rows), seed, counter.purpose, reused, building=True
            )
        for worker in workers:
            worker.receive(counter)

    @property
    def observations(self) -> Any:
        return each(lambda *parts: np.concatenate(parts), *(view[0] for view in self._seen()))

    @property
    def masks(self) -> Bools | None:
        if not self._form.masks:
            return None
        return np.concatenate([cast(Bools, view[1]) for view in self._seen()])

    @property
    def exact(self) -> bool:
        return all(self._exact)

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        calls: dict[int, tuple[Any, Ints | None]]
        if rows is None:
            calls = {n: (take(actions, part), None) for n, part in enumerate(self._parts)}
            outcome = np.array([*chain(*self._call("outcomes", calls).values())]).T
        else:
            shares, outcome = self._shares(rows), np.zeros((4, len(rows)))
            calls = {n: (take(actions, at), rows[at] - self._edges[n]) for n, at in shares.items()}
            for n, part in self._call("outcomes", calls).items():
                outcome.T[shares[n]] = part
        terminated, truncated, self.gave_up[slice(None) if rows is None else rows] = outcome[1:] > 0
        self._counter.steps += len(terminated)
        # Lending NumPy's generator drops its spare normal number, as it would in this process.
        if "np.random" in self._form.habits.shared_generators:
            lend_numpy()
        if self._counter.watch:
            self._counter.watch()
        return outcome[0].copy(), terminated, truncated

    def restart(self, rows: Ints) -> None:
        self._seen()
        shares = self._shares(rows := np.asarray(rows))
        self._call("restart", {n: (rows[at] - self._edges[n],) for n, at in shares.items()})
        self.gave_up[rows] = False

    def state(self) -> State:
        return {"envs": [env for part in self._call("state").values() for env in part["envs"]]}

    def restore(self, state: State) -> None:
        parts = [({"envs": state["envs"][part]},) for part in self._parts]
        self._call("restore", dict(enumerate(parts)))
        self._views.clear()

    def collect_info(self) -> list[Totals]:
        return [totals for part in self._call("collect_info").values() for totals in part]

    def close(self) -> None:
        if self._workers and not any(worker.broken for worker in self._workers):
            self._call("close")
            self._release(self._workers)
        self._workers = []

    def _seen(self) -> list[_View]:
        if missing := [n for n in range(len(self._workers)) if n not in self._views]:
            self._call("restart", dict.fromkeys(missing, (np.zeros(0, int),)))
        return [self._views[n] for n in range(len(self._workers))]

    def _shares(self, rows: Ints) -> dict[int, Ints]:
        """For each worker that holds some of `rows`, their places in it."""
        holders = np.searchsorted(self._edges, rows, side="right") - 1
        return {n: np.flatnonzero(holders == n) for n in sorted(set(holders.tolist()))}

    def _call(
        self, method: str, calls: Mapping[int, tuple[Any, ...]] | None = None
    ) -> dict[int, Any]:
        calls = dict.fromkeys(range(len(self._workers)), ()) if calls is None else calls
        for n, arguments in calls.items():
            self._workers[n].settle(self._counter)
            self._workers[n].send(_do, self._key, self._counter.steps, method, arguments)
        answers, faults = {}, []
        for n in calls:
            try:
                answers[n], view, self._exact[n] = self._workers[n].receive(self._counter)
            except WorkerLost:
                raise
            except RunError as fault:
                faults.append(fault)  # The others' answers must still be read.
            else:
                self._views |= {n: view} if view else {}
        if faults:
            raise faults[0]
        return answers


def _make(
    held: Holdings, key: int, form: Form, rows: range, seed: int, purpose: str, reused: bool
) -> None:
    held.batches[key] = LoopBatch(
        form, rows, seed, StepCounter(purpose), held.stock if reused else None
    )


def _do(held: Holdings, key: int, steps: int, method: str, arguments: tuple[Any, ...]) -> Any:
    batch = held.batches.pop(key) if method == "close" else held.batches[key]
    batch.counter.steps = steps
    answer = getattr(batch, method)(*arguments)
    view = (batch.observations, batch.masks) if method in ("outcomes", "restart") else None
    return answer, view, batch.exact
