"""Decides where the copies of an environment live, and keeps their processes."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, TypeVar, cast

from rlplug.core.capabilities import Env
from rlplug.errors import InputError, RunError
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.loop_batch import LoopBatch
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.processes.worker_batch import WorkerBatch
from rlplug.simulation.processes.worker_env import WorkerEnv
from rlplug.simulation.processes.workers import PATIENCE, Holdings, Worker

MAX_PROCESSES = 128
_ONE_ONLY = (
    "rlplug already holds one instance, and needs more in other processes. Give each instance its"
    " own lock file, port or folder."
)
T = TypeVar("T")


class Placement:
    """In this process, spread over `workers` others, or each in its own if it must be `apart`."""

    def __init__(self, workers: int, max_step_seconds: float | None) -> None:
        self.workers, self._limit = workers, max_step_seconds
        self._stock: list[Env] = []
        self._all: list[Worker] = []
        self._shared: list[Worker] = []
        self._idle: list[Worker] = []
        """Those whose one instance has served an evaluation, and waits for the next."""
        self._prober: list[Worker] = []
        self._building_seconds = 0.0
        self.confined = False
        """Whether probes must not step an instance in this process."""

    def batch(self, form: Form, size: int, seed: int, counter: StepCounter) -> Batch:
        _stop(self._prober)
        self._prober = []
        reused = form.habits.reused and counter.purpose != "training"
        if form.habits.apart:
            if size > MAX_PROCESSES:
                raise InputError(
                    f"each copy of {form.name} needs a process, and the limit is {MAX_PROCESSES}."
                    " Set a smaller n_envs."
                )
            workers = [self._idle.pop() for _ in range(min(size, len(self._idle)) * reused)]
            workers += self._start(form, size - len(workers))
            release = self._idle.extend if reused else _stop
            return WorkerBatch(form, size, seed, counter, workers, reused, release)
        if self.workers == 1:
            return LoopBatch(form, range(size), seed, counter, self._stock if reused else None)
        self._shared += self._start(form, min(self.workers, size) - len(self._shared))
        return WorkerBatch(form, size, seed, counter, self._shared[:size], reused, lambda _: None)

    def single(self, form: Form, seed: int, counter: StepCounter) -> SingleEnv:
        if not form.habits.apart:
            return SingleEnv(form, seed, counter)
        return cast(SingleEnv, WorkerEnv(form, self.batch(form, 1, seed, counter)))

    def examine(self, probe: Callable[[Form, Env], T], form: Form, env: Env, steps: int = 0) -> T:
        """`probe(form, env)`. With workers, a crash or a hang in it is confined to one of them."""
        if self.workers == 1 and form.habits.apart != "exclusive" and not self.confined:
            return probe(form, env)
        counter = StepCounter("a probe")
        if not self._prober or self._prober[0].broken:
            self._prober, started = self._start(form, 1), perf_counter()
            self._prober[0].send(_hold_one, form, building=True)
            try:
                self._prober[0].receive(counter)
            except RunError as error:
                if not form.habits.apart:
                    raise
                raise InputError(f"{error}\n{_ONE_ONLY}") from None
            self._building_seconds = perf_counter() - started
        # A probe builds a few more instances, and takes some tens of steps if they are slow.
        patience = 20 * self._limit if self._limit else PATIENCE
        patience += 5 * self._building_seconds + 3 * (30 + 5 * steps) * form.habits.step_seconds
        self._prober[0].send(_examine, probe, form, building=True)
        found, taken = self._prober[0].receive(counter, patience)
        form.probing.steps += taken
        return cast(T, found)

    def renew(self) -> None:
        """Drop the instances that earlier scores have used, so that the next rests on none."""
        for env in self._stock:
            env.close()
        self._stock.clear()
        for worker in self._shared:
            worker.settle(counter := StepCounter("evaluation"))
            worker.send(_drop_stock)
            worker.receive(counter)

    def close(self) -> None:
        _stop(self._all)
        for env in self._stock:
            env.close()
        self._stock, self._all, self._shared, self._idle, self._prober = [], [], [], [], []

    def _start(self, form: Form, number: int) -> list[Worker]:
        started = [
            Worker(form.name, 3 * form.habits.step_seconds, self._limit) for _ in range(number)
        ]
        self._all += started
        return started


def _stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.tell_to_stop()
    for worker in workers:
        worker.close()


def _hold_one(held: Holdings, form: Form) -> None:
    held.stock.append(form.build(None))


def _examine(held: Holdings, probe: Callable[[Form, Env], Any], form: Form) -> Any:
    before = form.probing.steps
    return probe(form, held.stock[0]), form.probing.steps - before


def _drop_stock(held: Holdings) -> None:
    while held.stock:
        held.stock.pop().close()
