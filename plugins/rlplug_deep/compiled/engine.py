"""What the compiled engines share: the agent's model, its environments and their scales."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

import rlplug
from rlplug import Array
from rlplug_deep.compiled.features import Features
from rlplug_deep.compiled.network import Network


class Engine(ABC):
    """It keeps no state of its own. After the model is restored, make a new one."""

    def __init__(self, agent: Any) -> None:
        self.agent, self.model, self.config = agent, agent.model, agent.config
        self.rng: np.random.Generator = agent.rng
        self.practice: rlplug.Practice = agent.practice
        self.normaliser, self.features_of = agent.normaliser, Features(agent.normaliser)
        self.numbers = self.features_of.width // (1 + agent.config.squares)
        """The features that are not squares."""

    @abstractmethod
    def round(self, budget: rlplug.Budget) -> None:
        """Take some steps and learn from them, so that the state is whole again."""

    @abstractmethod
    def best_actions(self, features: Array) -> Array:
        """A row for each."""

    @property
    def batch_size(self) -> int:
        """The most samples that a network learns from at once."""
        return int(self.config.batch_size)

    def network(self, body: Any, *heads: Any, optimizer: Any = None) -> Network:
        kind, size = self.config.activation, self.batch_size if optimizer else 0
        return Network.of(body, *heads, activation=kind, optimizer=optimizer, batch_size=size)

    @property
    def rate(self) -> float:
        return float(self.config.learning_rate.at(self.agent.progress))

    def features(self, observations: Any) -> Array:
        return self.features_of(self.agent.inputs(observations))

    def current_inputs(self) -> Array:
        """Those that the copies show now. SB3 would keep them scaled, and these are not."""
        if self.model._last_obs is None:
            self.start()
        inputs: Array = self.model._last_obs
        return inputs

    def start(self) -> None:
        self.model._last_obs = self.practice.reset()
        self.normaliser.start(self.model._last_obs)

    def step(self, actions: Array) -> tuple[Array, rlplug.Bools, rlplug.Bools, Array]:
        """The rewards, which episodes are over and which were cut, and the inputs reached."""
        inputs, rewards, terminated, truncated, reached = self.practice.step(actions)
        done = terminated | truncated
        self.model._last_obs = inputs
        self.model.num_timesteps += len(done)
        self.normaliser.note(inputs, rewards, terminated, done)
        return rewards, done, truncated, reached


def finite(outputs: Array) -> Array:
    if np.count_nonzero(np.isfinite(outputs)) < outputs.size:
        raise FloatingPointError("the network gave a number that is not finite")
    return outputs
