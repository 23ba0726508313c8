"""A value function that is linear in features. It needs no torch."""

from typing import Any

import numpy as np

import rlplug

MAX_ONE_HOT = 10_000_000


class Linear:
    """v = w · x, for the environment's features, or one-hot ones, or the observation and a 1."""

    def __init__(self, task: rlplug.Task, one_hot: bool, level: float = 0.0) -> None:
        self.level = level
        self.features = None if one_hot else task.get(rlplug.Features)
        self.codec = None if self.features else rlplug.Codec.of(task.observation_space)
        if self.features is None and self.codec is None:
            if one_hot:
                raise rlplug.InputError(
                    f"one-hot features need discrete observations, not {task.observation_space}."
                )
            inputs = rlplug.Inputs(task.observation_space)
            if inputs.images:
                raise rlplug.InputError("for images, use function=network.")
            self.features = rlplug.Features(
                lambda seen: np.pad(inputs(seen), ((0, 0), (0, 1)), constant_values=1)
            )
        if self.codec and self.codec.size > MAX_ONE_HOT:
            raise rlplug.InputError(
                f"there would be over {MAX_ONE_HOT:,} one-hot features. Use function=network."
            )
        sample = self.inputs(task.sample_observations())
        self.weights = np.zeros(self.codec.size if self.codec else sample.shape[1])
        if self.features and self.features.initial_weights is not None:
            self.weights[:] = self.features.initial_weights
        self.safe_rate = (
            0.5 if self.codec else 0.25 / max(float((sample**2).sum(axis=1).max()), 1.0)
        )

    def inputs(self, observations: Any) -> rlplug.Array:
        if self.codec:
            return self.codec.encode_batch(observations)
        assert self.features is not None
        return np.asarray(self.features.of(observations), np.float64)

    def values(self, inputs: rlplug.Array) -> rlplug.Floats:
        products = self.weights[inputs] if self.codec else inputs @ self.weights
        return np.asarray(self.level + products)

    def ascend(self, inputs: rlplug.Array, amounts: rlplug.Floats, rate: float) -> None:
        """Step along Σ amount · ∇v."""
        if self.codec:
            np.add.at(self.weights, inputs, rate * amounts)
        else:
            self.weights += rate * (amounts @ inputs)

    def start_scaling(self) -> None:
        """Features are taken as they are."""

    def notice(self, inputs: rlplug.Array, targets: rlplug.Floats) -> None:
        """So nothing follows from a batch."""

    def state_dict(self) -> rlplug.State:
        return {"weights": self.weights}

    def load_state_dict(self, state: rlplug.State) -> None:
        self.weights[:] = state["weights"]
