"""Copies of any environment, stepped one after another in this process."""

from typing import Any

import numpy as np

from rlplug.core.spaces import stack, take
from rlplug.core.state import State, child_seed
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batch import Batch
from rlplug.simulation.form import Clock, Form
from rlplug.simulation.single_env import SingleEnv


class LoopBatch(Batch):
    def __init__(self, form: Form, size: int, seed: int, clock: Clock) -> None:
        self.size, self._masked = size, form.masks is not None
        self.envs = [SingleEnv(form, child_seed(seed, row), clock) for row in range(size)]
        self.gave_up = np.zeros(size, bool)
        self._started = False

    @property
    def observations(self) -> Any:
        self._start()
        return stack([env.observation for env in self.envs])

    @property
    def masks(self) -> Bools | None:
        self._start()
        return np.array([env.action_masks() for env in self.envs]) if self._masked else None

    @property
    def exact(self) -> bool:
        return all(env.exact for env in self.envs)

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        self._start()
        envs = self.envs if rows is None else [self.envs[row] for row in rows]
        if isinstance(actions, np.ndarray):
            actions = (
                actions.tolist() if actions.ndim == 1 and actions.dtype.kind == "i" else actions
            )
        else:
            actions = [take(actions, row) for row in range(len(envs))]
        outcomes = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        _, rewards, terminated, truncated, _ = zip(*outcomes, strict=True)
        self.gave_up = np.array([env.gave_up for env in self.envs])
        return np.array(rewards), np.array(terminated), np.array(truncated)

    def restart(self, rows: Ints) -> None:
        self._start()
        for row in rows:
            self.envs[row].reset()

    def state(self) -> State:
        return {"envs": [env.state() for env in self.envs]}

    def restore(self, state: State) -> None:
        for env, saved in zip(self.envs, state["envs"], strict=True):
            env.restore(saved)
        self._started = False

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _start(self) -> None:
        if not self._started:
            self._started = True
            for env in self.envs:
                if not env.running:
                    env.reset()
