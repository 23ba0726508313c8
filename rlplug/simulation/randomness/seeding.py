"""Gives a copy of an environment streams of its own, however it seeds itself."""

from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.state import State, capture, child_seed, set_state, state_of
from rlplug.simulation.form import Habits
from rlplug.simulation.randomness.generators import Borrowed, Source, own_generators, reseed


class Seeder:
    def __init__(self, env: Env, habits: Habits) -> None:
        self._env, self._habits = env, habits
        self.borrowed = (
            Borrowed(env, habits.shared_generators) if habits.shared_generators else None
        )
        """To be entered around each call of the environment."""
        self._seed, self._episodes = 0, 0

    def for_reset(self, seed: int | None) -> int | None:
        """The seed to pass on. One that is given also reaches what `reset` would not seed."""
        self._seed, self._episodes = (self._seed, self._episodes + 1) if seed is None else (seed, 0)
        if seed is not None:
            own: Any = self._env.unwrapped.np_random
            if type(own) is np.random.Generator or own is None:
                self._env.unwrapped.np_random = np.random.default_rng(seed)
            elif isinstance(own, Source) and own is not np.random.mtrand._rand:
                reseed(own, seed)  # The class relies on the methods of its kind.
            with self.borrowed or nullcontext():
                for name, source in self._sources().items():
                    reseed(source, child_seed(seed, "own", name))
        elif self._habits.reseeds:
            seed = child_seed(self._seed, "episode", self._episodes)
        return seed % 2**31 if seed is not None and self._habits.small_seeds else seed

    def state(self) -> State:
        with self.borrowed or nullcontext():
            streams = {name: capture(state_of(source)) for name, source in self._sources().items()}
        return {"seed": self._seed, "episodes": self._episodes, "streams": streams}

    def restore(self, state: State) -> None:
        self._seed, self._episodes = state["seed"], state["episodes"]
        with self.borrowed or nullcontext():
            for name, source in self._sources().items():
                # Changed code may have other generators.
                with suppress(KeyError, TypeError, ValueError):
                    set_state(source, state["streams"][name])

    def _sources(self) -> dict[str, Any]:
        found = own_generators(self._env, self._habits.samples_spaces)
        own = [source for source in found if source is not self._env.unwrapped.np_random]
        shared = self.borrowed.sources if self.borrowed else {}
        return {str(number): source for number, source in enumerate(own)} | shared
