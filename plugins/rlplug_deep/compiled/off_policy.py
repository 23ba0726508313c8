"""The rounds of an algorithm that learns from a replay buffer."""

from abc import abstractmethod
from typing import Any

import rlplug
from rlplug_deep.compiled.engine import Engine
from rlplug_deep.compiled.replay import Batch, Replay


class Replaying(Engine):
    def __init__(self, agent: Any) -> None:
        super().__init__(agent)
        self.replay = Replay(
            self.model, self.normaliser, self.features_of, self.numbers * self.config.temper
        )

    @abstractmethod
    def collect(self, budget: rlplug.Budget) -> None:
        """One step of all copies, into the replay buffer."""

    @abstractmethod
    def update(self, batch: Batch, rate: float) -> None: ...

    @property
    def warming_up(self) -> bool:
        return bool(self.model.num_timesteps < self.model.learning_starts)

    def round(self, budget: rlplug.Budget) -> None:
        model, config, rate = self.model, self.config, self.rate
        for _ in range(config.train_freq):
            self.collect(budget)
        if model.num_timesteps > model.learning_starts:
            for _ in range(config.gradient_steps):
                model._n_updates += 1
                self.update(self.replay.sample(config.batch_size, self.rng), rate)
