"""A run's whole state at one step."""

from typing import Any

import numpy as np

from rlplug.archive import Tensor
from rlplug.core.agent import unsaved
from rlplug.core.state import State, capture, revive
from rlplug.errors import InputError, RunError, describe
from rlplug.runs.run import Run


def agent_checkpoint(run: Run) -> State:
    return {
        "steps": run.steps,
        "total": run.planned_steps,
        "seconds": run.seconds,
        "engine": run.agent.engine,
        "resumed_exactly": run.resumed_exactly,
        "contradicted": run.contradicted,
        "calls": run.calls(),
        "ledger": run.agent.task.ledger.state(),
        "agent": run.guarded("state", lambda: capture(run.agent.state())),
        "unsaved": unsaved(run.agent),
        "generator": capture(run.agent.rng),
    }


def restore_agent(run: Run, checkpoint: State) -> None:
    try:
        run.agent.restore(checkpoint["agent"])
        revive(checkpoint["generator"], run.agent.rng)
        run.planned_steps = int(checkpoint["total"])
        run.steps, run.seconds = int(checkpoint["steps"]), float(checkpoint["seconds"])
        run.resumed_exactly, run.agent.engine = checkpoint["resumed_exactly"], checkpoint["engine"]
        run.contradicted = bool(checkpoint.get("contradicted"))
        run.earlier_calls = dict(
            checkpoint.get("calls") or {"training": checkpoint["envs"]["steps"]}
        )
        if "ledger" in checkpoint:
            run.agent.task.ledger.restore(checkpoint["ledger"])
    except Exception as error:
        raise InputError(
            f"{run.folder.state_file} does not fit {run.spec.agent}: {describe(error)}."
        ) from error


class Divergence:
    """Notices parameters that are no longer finite.

    One that starts with an infinity or NaN, as a mark for "untried", may keep having them.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._marked = set(self._not_finite())

    def check(self) -> None:
        for name, value in self._not_finite().items():
            if name not in self._marked:
                raise RunError(
                    f"{self._run.spec.agent} diverged: by step {self._run.steps:,}, its {name}"
                    f" holds {value}. Try a smaller step size or learning rate."
                )

    def _not_finite(self) -> dict[str, float]:
        parameters = self._run.guarded("parameters", lambda: capture(self._run.agent.parameters()))
        return {
            name: v
            for name, part in parameters.items()
            if (v := _first_not_finite(part)) is not None
        }


def _first_not_finite(value: Any) -> float | None:
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return next((v for part in parts if (v := _first_not_finite(part)) is not None), None)
    array = np.asarray(value.array if isinstance(value, Tensor) else value)
    if array.dtype.kind != "f" or (finite := np.isfinite(array)).all():
        return None
    return float(array[~finite].flat[0])
