"""One copy of an environment that must have a process to itself."""

from typing import Any, cast

import gymnasium
import numpy as np

from rlplug.core.spaces import stack, take
from rlplug.core.state import State
from rlplug.mdp.arrays import Bools
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.form import Form
from rlplug.simulation.ledger import Ledger
from rlplug.simulation.tally import Totals


class WorkerEnv(gymnasium.Env[Any, Any]):
    """A `SingleEnv` whose copy lives in another process. Its `info` stays there."""

    def __init__(self, form: Form, batch: Batch) -> None:
        self.observation_space, self.action_space = form.observation_space, form.action_space
        self._batch, self._fresh = batch, True
        self.observation: Any = None
        self.running = self.gave_up = False
        self.ledger: Ledger | None = None

    @property
    def exact(self) -> bool:
        return self._batch.exact

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._batch.restore({"envs": [{"seed": int(seed)}]})
        elif not self._fresh:
            self._batch.restart(np.zeros(1, int))
        self._fresh, self.running = False, True
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rewards, ended, cut = self._batch.step(stack([action]))
        reward, terminated, truncated = float(rewards[0]), bool(ended[0]), bool(cut[0])
        self.running, self.gave_up = not (terminated or truncated), bool(self._batch.gave_up[0])
        seen, reached = self.observation, self._observe()
        if self.ledger:
            self.ledger.add_one(seen, action, reward, terminated, reached)
        return reached, reward, terminated, truncated, {}

    def action_masks(self) -> Bools | None:
        masks = self._batch.masks
        return None if masks is None else masks[0]

    def state(self) -> State:
        return cast(State, self._batch.state()["envs"][0])

    def restore(self, state: State) -> None:
        self._batch.restore({"envs": [state]})
        self.running = bool(state["attributes"] is not None and state["own"][1])
        self._fresh = not self.running
        if self.running:
            self._observe()

    def collect_info(self) -> list[Totals]:
        return self._batch.collect_info()

    def close(self) -> None:
        self._batch.close()

    def _observe(self) -> Any:
        first = take(self._batch.observations, 0)
        self.observation = first.item() if isinstance(first, np.integer) else first
        return self.observation
