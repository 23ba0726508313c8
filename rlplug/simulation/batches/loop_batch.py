"""Copies of any environment, stepped one after another in this process."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Env
from rlplug.core.spaces import stack, take
from rlplug.core.state import State, child_seed
from rlplug.mdp.arrays import Array, Bools, Floats, Ints
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.envs.random_play import probe_copy, random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.tally import Totals

HEAD_START = 17
"""Random steps for each row, by which copies that ignore their seeds come to differ."""


class LoopBatch(Batch):
    """Holds those `rows` of a batch. With a `stock`, it borrows instances and gives them back."""

    def __init__(
        self,
        form: Form,
        rows: range,
        seed: int,
        counter: StepCounter,
        stock: list[Env] | None = None,
    ) -> None:
        self.size, self._form, self.counter, self._stock = len(rows), form, counter, stock
        self.envs = [
            SingleEnv(form, child_seed(seed, row), counter, stock.pop() if stock else None)
            for row in rows
        ]
        self.gave_up = np.zeros(self.size, bool)
        self._started = False
        for row, env in zip(rows, self.envs, strict=True) if form.habits.ignores_seed else ():
            _wander(form, env.env, child_seed(seed, row), HEAD_START * row)
        # Checking and stacking each small array by itself would take longer than a quick step.
        self._seen: Array | None = None
        if isinstance(space := form.observation_space, spaces.Box) and space.shape:
            self._seen = np.zeros((self.size, *space.shape), space.dtype)
            for env, place in zip(self.envs, self._seen, strict=True):
                env.observe = _writer(place, env.observe)

    @property
    def observations(self) -> Any:
        self._start()
        if self._seen is None:
            return stack([env.observation for env in self.envs])
        return self._seen.copy()

    @property
    def masks(self) -> Bools | None:
        self._start()
        return np.array([env.action_masks() for env in self.envs]) if self._form.masks else None

    @property
    def exact(self) -> bool:
        return all(env.exact for env in self.envs)

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        rewards, terminated, truncated, _ = zip(*self.outcomes(actions, rows), strict=True)
        self.gave_up = np.array([env.gave_up for env in self.envs])
        if self.counter.watch:
            self.counter.watch()
        return np.array(rewards), np.array(terminated), np.array(truncated)

    def outcomes(self, actions: Any, rows: Ints | None) -> list[tuple[float, bool, bool, bool]]:
        """Step, and give each copy's reward, termination, truncation and `gave_up`.

        These travel between processes far quicker than small arrays.
        """
        self._start()
        envs = self.envs if rows is None else [self.envs[row] for row in rows.tolist()]
        if not isinstance(actions, np.ndarray):
            actions = [take(actions, row) for row in range(len(envs))]
        elif actions.ndim == 1 and actions.dtype.kind == "i":
            actions = actions.tolist()
        outcomes = []
        for env, action in zip(envs, actions, strict=True):
            _, reward, terminated, truncated, _ = env.step(action)
            outcomes.append((reward, terminated, truncated, env.gave_up))
        self._check_finite()
        return outcomes

    def restart(self, rows: Ints) -> None:
        self._start()
        for row in rows:
            self.envs[row].reset()
        self._check_finite()

    def state(self) -> State:
        return {"envs": [env.state() for env in self.envs]}

    def restore(self, state: State) -> None:
        for row, (env, saved) in enumerate(zip(self.envs, state["envs"], strict=True)):
            env.restore(saved)
            if self._seen is not None and env.observation is not None:
                self._seen[row] = env.observation
        self._started = False

    def collect_info(self) -> list[Totals]:
        return [env.tally.collect() for env in self.envs]

    def close(self) -> None:
        for env in self.envs:
            if self._stock is None:
                env.close()
            else:
                self._stock.append(env.env)
        self.envs = []

    def _start(self) -> None:
        if not self._started:
            self._started = True
            for env in self.envs:
                if not env.running:
                    env.reset()
            self._check_finite()

    def _check_finite(self) -> None:
        if (seen := self._seen) is not None and np.count_nonzero(np.isfinite(seen)) < seen.size:
            env = self.envs[np.argwhere(~np.isfinite(seen))[0, 0]]
            raise env.bad_observation(ValueError("it is not finite"))


def _writer(place: Array, check: Callable[[Any], Any]) -> Callable[[Any], Array]:
    shape = place.shape
    # Only a float keeps a NaN for the later check.
    kind = np.ndarray if place.dtype.kind == "f" else None

    def write(shown: Any) -> Array:
        place[...] = shown if type(shown) is kind and shown.shape == shape else check(shown)
        return place

    return write


def _wander(form: Form, env: Env, seed: int, steps: int) -> None:
    for _ in islice(random_play(probe_copy(form, env, seed), seed), steps):
        pass
