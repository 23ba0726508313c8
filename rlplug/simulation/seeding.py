"""Gives a copy of an environment streams of its own, however it seeds itself."""

from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.state import State, capture, child_seed
from rlplug.simulation.form import Habits
from rlplug.simulation.generators import Borrowed, own_generators, reseed, set_state, state_of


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
            self._env.unwrapped.np_random = np.random.default_rng(seed)
            with self.borrowed or nullcontext():
                for number, source in enumerate(self._sources()):
                    reseed(source, child_seed(seed, "own", number))
        elif self._habits.reseeds:
            seed = child_seed(self._seed, "episode", self._episodes)
        return seed % 2**31 if seed is not None and self._habits.small_seeds else seed

    def state(self) -> State:
        with self.borrowed or nullcontext():
            streams = [capture(state_of(source)) for source in self._sources()]
        return {"seed": self._seed, "episodes": self._episodes, "streams": streams}

    def restore(self, state: State) -> None:
        self._seed, self._episodes = state["seed"], state["episodes"]
        with self.borrowed or nullcontext():
            for source, stream in zip(self._sources(), state["streams"], strict=False):
                # Changed code may have other generators.
                with suppress(KeyError, TypeError, ValueError):
                    set_state(source, stream)

    def _sources(self) -> list[Any]:
        own = own_generators(self._env, self._habits.samples_spaces)
        shared = self.borrowed.sources.values() if self.borrowed else ()
        return [*(source for source in own if source is not self._env.unwrapped.np_random), *shared]
