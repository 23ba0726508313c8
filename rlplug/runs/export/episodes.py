"""Plays a run's policy in one instance of its environment, which the caller may look at."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from rlplug.runs.run import Run
from rlplug.simulation.batches.loop_batch import LoopBatch
from rlplug.simulation.form import StepCounter


@contextmanager
def one_copy(run: Run, seed: int, purpose: str, mode: str | None = None) -> Iterator[LoopBatch]:
    """In this process, at the start of an episode."""
    with closing(env := run.task.spare(mode)):
        batch = LoopBatch(run.task.form, range(1), seed, StepCounter(purpose), [env])
        batch.observations  # noqa: B018  It resets.
        yield batch
