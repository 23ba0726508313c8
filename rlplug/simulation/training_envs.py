"""Keeps the environments that an agent trains on, so that a checkpoint can hold them."""

from collections.abc import Callable
from typing import TypeVar

from rlplug.core.state import State, child_seed
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.loop_batch import LoopBatch
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import StepCounter
from rlplug.simulation.processes.worker_batch import WorkerBatch
from rlplug.simulation.tally import means

E = TypeVar("E", bound=SingleEnv | Batch)

MAX_KEPT = 256
"""An agent that makes an environment for each episode must not fill the memory."""


class TrainingEnvs:
    """A resumed agent asks for its environments in the same order, and gets them as they were."""

    def __init__(self, seed: int) -> None:
        self.counter = StepCounter("training")
        self._seed = seed
        self._made = 0
        self._kept: list[SingleEnv | Batch] = []
        self._waiting: list[State] = []
        self._lost, self._restored = False, 0

    @property
    def stepped(self) -> int:
        """In this process."""
        return self.counter.steps - self._restored

    @property
    def broken(self) -> bool:
        """Whether a resumed run had to start new episodes."""
        return (
            self._lost
            or bool(self._waiting and not self._kept)
            or not all(env.exact for env in self._kept)
        )

    @property
    def batched(self) -> bool:
        """Whether the agent steps several copies in a loop, which workers can share."""
        return any(isinstance(env, LoopBatch | WorkerBatch) and env.size > 1 for env in self._kept)

    def add(self, make: Callable[[int, StepCounter, State | None], E]) -> E:
        stored = self._waiting[0] if self._waiting else None
        env = make(child_seed(self._seed, self._made), self.counter, stored)
        if self._waiting:
            env.restore(self._waiting.pop(0))
        else:
            self._made += 1
        if len(self._kept) < MAX_KEPT:
            self._kept.append(env)
        return env

    def state(self) -> State:
        whole = self._made <= MAX_KEPT and not self._lost
        envs = [env.state() for env in self._kept] + self._waiting if whole else None
        return {"made": self._made, "steps": self.counter.steps, "envs": envs}

    def restore(self, state: State) -> None:
        self._made, self.counter.steps = state["made"], state["steps"]
        self._lost, self._restored = state["envs"] is None, state["steps"]
        self._waiting = list(state["envs"] or [])
        for env in self._kept[: len(self._waiting)]:
            env.restore(self._waiting.pop(0))

    def info_means(self) -> dict[str, float]:
        """Of the episodes that have ended since the last call."""
        return means(totals for env in self._kept for totals in env.collect_info())

    def close(self) -> None:
        for env in self._kept:
            env.close()
