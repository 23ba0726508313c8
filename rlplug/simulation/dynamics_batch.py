"""Copies of an environment that offers `Dynamics`, stepped with no loop."""

from typing import Any

import numpy as np

from rlplug.core.capabilities import Dynamics
from rlplug.core.spaces import each, show
from rlplug.core.state import State, capture_attributes, revive_attributes
from rlplug.errors import describe
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batch import Batch
from rlplug.simulation.form import Clock, Form


class DynamicsBatch(Batch):
    def __init__(self, form: Form, dynamics: Dynamics, size: int, seed: int, clock: Clock) -> None:
        self.size, self._form, self._dynamics, self._clock = size, form, dynamics, clock
        self.rng = np.random.default_rng(seed)
        self.states = dynamics.initial(size, self.rng)
        self.elapsed = np.zeros(size, np.int64)
        self.gave_up = np.zeros(size, bool)

    @property
    def observations(self) -> Any:
        observations = each(np.array, self._dynamics.observe(self.states))
        each(lambda part: self._check_finite("observation", part), observations)
        return self._form.encode(observations)

    @property
    def masks(self) -> Bools | None:
        return self._dynamics.masks(self.states) if self._form.masks else None

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        chosen = slice(None) if rows is None else rows
        self._clock.steps += self.size if rows is None else len(rows)
        try:
            outcome = self._dynamics.step(self.states[chosen], self._form.decode(actions), self.rng)
        except Exception as error:
            raise self._clock.fault(self._form.name, f"raised {describe(error)}") from error
        self.states[chosen], rewards, terminated = outcome
        self.elapsed[chosen] += 1
        self._check_finite("reward", rewards)
        return rewards, terminated, ~terminated & (self.elapsed[chosen] >= self._form.horizon)

    def imagine(self, actions: Any) -> tuple[Any, Bools]:
        states, _, terminated = self._dynamics.step(
            self.states, self._form.decode(actions), self.rng
        )
        return self._form.encode(self._dynamics.observe(states)), terminated

    def restart(self, rows: Ints) -> None:
        if len(rows):
            self.states[rows] = self._dynamics.initial(len(rows), self.rng)
            self.elapsed[rows] = 0

    def state(self) -> State:
        return capture_attributes(self, ["rng", "states", "elapsed"])

    def restore(self, state: State) -> None:
        revive_attributes(self, {name: state[name] for name in ["rng", "states", "elapsed"]})

    def _check_finite(self, name: str, values: Any) -> None:
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            value = show(values[np.argwhere(~finite)[0, 0]])
            raise self._clock.fault(
                self._form.name, f"returned the {name} {value}: it is not finite"
            )
