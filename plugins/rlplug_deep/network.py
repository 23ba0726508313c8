"""A value function that is a small torch network."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import rlplug
from rlplug_deep.optimizer import Adam
from rlplug_deep.threads import torch_settings


class Network:
    """Inputs and values are scaled by the first batch in which they vary. It steps with Adam."""

    def __init__(self, task: rlplug.Task, widths: tuple[int, ...], level: float) -> None:
        self._adapt = rlplug.Inputs(task.observation_space, one_hot=True, precise=True)
        if self._adapt.images:
            raise rlplug.InputError("a predictor's network takes no images.")
        # The host seeded torch only if it was loaded by then, but it has seeded NumPy.
        torch.default_generator.manual_seed(int(np.random.randint(2**31)))
        sizes = [spaces.flatdim(self._adapt.space), *widths]
        hidden = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.Tanh())]
        self.layers = nn.Sequential(*hidden, nn.Linear(sizes[-1], 1))
        self.optimizer = Adam(self.layers.parameters(), 0.0)
        self.centre, self.spread = np.zeros(sizes[0]), np.ones(sizes[0])
        self.level, self.unit, self.scaled = level, 1.0, False

    def inputs(self, observations: Any) -> rlplug.Array:
        return np.asarray(self._adapt(observations))

    def values(self, inputs: rlplug.Array) -> rlplug.Floats:
        with torch_settings(1), torch.no_grad():
            return self.level + np.asarray(self._forward(inputs).numpy(), np.float64) * self.unit

    def ascend(self, inputs: rlplug.Array, amounts: rlplug.Floats, rate: float) -> None:
        """Step along Σ amount · ∇v."""
        if not self.unit:
            return
        with torch_settings(1):
            self.optimizer.zero_grad()
            self._forward(inputs).backward(
                torch.as_tensor(-amounts / self.unit, dtype=torch.float32)
            )
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()

    def start_scaling(self) -> None:
        """Until `notice` has seen a number vary, it counts as 0."""
        if not self.scaled:
            self.spread = np.where(self._adapt.binary_columns(), 1, np.inf)
            self.unit, self.scaled = 0.0, True

    def notice(self, inputs: rlplug.Array, targets: rlplug.Floats) -> None:
        if not self.unit:
            self.unit = float(np.abs(targets - self.level).max())
            self.centre = np.where(self.spread == 1, inputs.mean(axis=0), self.centre)
        if (waiting := np.isinf(self.spread)).any():
            varies = waiting & (inputs != inputs[0]).any(axis=0)
            self.centre = np.where(varies, inputs.mean(axis=0), self.centre)
            self.spread = np.where(varies, inputs.std(axis=0), self.spread)

    def state_dict(self) -> rlplug.State:
        scales = {name: getattr(self, name) for name in ("centre", "spread", "unit", "scaled")}
        return {
            "weights": self.layers.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scales": scales,
        }

    def load_state_dict(self, state: rlplug.State) -> None:
        self.layers.load_state_dict(state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.centre, self.spread, self.unit, self.scaled = (
            state["scales"][n] for n in ("centre", "spread", "unit", "scaled")
        )

    def _forward(self, inputs: rlplug.Array) -> Any:
        return self.layers(torch.as_tensor((inputs - self.centre) / self.spread).float())[:, 0]
