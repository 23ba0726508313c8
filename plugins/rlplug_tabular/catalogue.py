"""Numbers observations as they are met, where their space has too many to list."""

import hashlib
from typing import Any

import numpy as np

import rlplug


class Catalogue:
    """Row 0 stands for all that was never met."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._numbers: dict[int, int] = {}

    def add(self, observation: Any) -> int:
        number = self._numbers.setdefault(_key(observation), len(self._numbers) + 1)
        if number == self.rows:
            raise rlplug.RunError(
                f"there are more than {self.rows - 1:,} different observations, which is too many"
                " for a table. Cut them with --bins N, or use ppo."
            )
        return number

    def find(self, observations: Any) -> rlplug.Ints:
        rows = range(rlplug.batch_size(observations))
        return np.array([self._numbers.get(_key(rlplug.take(observations, n)), 0) for n in rows])

    def state_dict(self) -> rlplug.State:
        return {"keys": np.array(list(self._numbers), np.uint64)}

    def load_state_dict(self, state: rlplug.State) -> None:
        self._numbers = {key: n for n, key in enumerate(state["keys"].tolist(), 1)}


class CataloguedEnv:
    """What the engine needs of a `SingleEnv`, with numbers for observations."""

    def __init__(self, env: rlplug.SingleEnv, catalogue: Catalogue) -> None:
        self._env, self._add, self.action_masks = env, catalogue.add, env.action_masks

    @property
    def running(self) -> bool:
        return self._env.running

    @property
    def observation(self) -> int:
        return self._add(self._env.observation) if self.running else 0

    def reset(self) -> tuple[int]:
        return (self._add(self._env.reset()[0]),)

    def step(self, action: int) -> tuple[Any, ...]:
        observation, *outcome = self._env.step(action)
        return self._add(observation), *outcome


def _key(observation: Any) -> int:
    return int.from_bytes(hashlib.blake2b(rlplug.as_bytes(observation), digest_size=8).digest())
