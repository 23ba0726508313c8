"""Copies of an environment that offers `Dynamics`, stepped with no loop."""

from typing import Any

import numpy as np

from rlplug.core.capabilities import Dynamics
from rlplug.core.state import State, capture_attributes, revive_attributes
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.array_batch import ArrayBatch
from rlplug.simulation.form import Form, StepCounter


class DynamicsBatch(ArrayBatch):
    def __init__(
        self, form: Form, dynamics: Dynamics, size: int, seed: int, counter: StepCounter
    ) -> None:
        super().__init__(form, size, counter)
        self._dynamics, self.rng = dynamics, np.random.default_rng(seed)
        self.states = dynamics.initial(size, self.rng)

    def _shown(self) -> Any:
        return self._dynamics.observe(self.states)

    @property
    def masks(self) -> Bools | None:
        return self._dynamics.masks(self.states) if self._form.masks else None

    def _advance(self, actions: Any, rows: Any) -> tuple[Floats, Bools]:
        self.states[rows], rewards, ended = self._dynamics.step(
            self.states[rows], actions, self.rng
        )
        return rewards, ended

    def imagine(self, actions: Any) -> tuple[Any, Bools]:
        states, _, terminated = self._dynamics.step(
            self.states, self._form.decode(actions), self.rng
        )
        return self._form.encode(self._dynamics.observe(states)), terminated

    def _begin(self, rows: Ints) -> None:
        self.states[rows] = self._dynamics.initial(len(rows), self.rng)

    def state(self) -> State:
        return capture_attributes(self, ["rng", "states", "elapsed"])

    def restore(self, state: State) -> None:
        revive_attributes(self, {name: state[name] for name in ["rng", "states", "elapsed"]})
