"""Dense networks whose weights, and Adam's moments, are those of an SB3 model.

They are tuples of arrays, so that a loss can be a kernel or plain Python alike.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import nn

from rlplug import Array
from rlplug_deep.compiled import kernels
from rlplug_deep.compiled.compiling import also_in_kernels
from rlplug_deep.compiled.lanes import LANES

VALUES, SLOPES, MEANS, SQUARES = range(4)


class Weights(NamedTuple):
    numbers: Array
    """A row each for their values, their slopes, and Adam's two moments."""
    steps: Array
    epsilon: float

    @classmethod
    def of(cls, parameters: Sequence[torch.Tensor], optimizer: Any = None) -> "Weights":
        """The tensors, and those of their `optimizer`, become views of the new arrays."""
        ends = np.cumsum([parameter.numel() for parameter in parameters]).tolist()
        numbers, steps = np.zeros((4, ends[-1]), np.float32), np.zeros(1, np.float32)
        for parameter, end in zip(parameters, ends, strict=True):
            own = numbers[:, end - parameter.numel() : end]
            parameter.data = _moved(parameter, own[VALUES])
            if optimizer:
                kept, zeros = optimizer.state[parameter], torch.zeros_like(parameter)
                kept["exp_avg"] = _moved(kept.get("exp_avg", zeros), own[MEANS])
                kept["exp_avg_sq"] = _moved(kept.get("exp_avg_sq", zeros), own[SQUARES])
                kept["step"] = _moved(kept.get("step", torch.zeros(())), steps)
        return cls(numbers, steps, optimizer.defaults["eps"] if optimizer else 0.0)

    @also_in_kernels
    def descend(self, rate: float, shrink: float) -> None:
        """One step of Adam against the slopes that have been added since the last."""
        if not kernels.adam(self.numbers, self.steps, rate, self.epsilon, shrink):
            raise FloatingPointError("a weight is not finite")

    @also_in_kernels
    def approach(self, goal: "Weights", share: float) -> None:
        kernels.approach(self.numbers[VALUES], goal.numbers[VALUES], share)


def descend_together(parts: Sequence[Weights], rate: float, most_norm: float) -> None:
    """With the slopes shrunk to a norm of at most `most_norm`, as `clip_grad_norm_` does."""
    norm = math.sqrt(sum(kernels.squared_norm(part.numbers[SLOPES]) for part in parts))
    for part in parts:
        part.descend(rate, min(most_norm / (norm + 1e-6), 1.0))


class Network(NamedTuple):
    weights: Weights
    sizes: Array
    activation: int
    units: Array
    errors: Array
    """Room for the passes forward and backward."""

    @classmethod
    def of(
        cls,
        body: Iterable[nn.Module],
        *heads: nn.Linear,
        activation: str,
        optimizer: Any = None,
        batch_size: int = 0,
    ) -> "Network":
        """The linear layers in `body`, and then one that stacks the outputs of all `heads`."""
        layers = [[layer] for layer in body if isinstance(layer, nn.Linear)]
        layers += [list(heads)] if heads else []
        names = ("weight", "bias")
        tensors = [getattr(one, name) for layer in layers for name in names for one in layer]
        widths = [sum(one.out_features for one in layer) for layer in layers]
        sizes = np.array([layers[0][0].in_features, *widths], np.int64)
        height, blocks = int(sizes.sum()), -(-batch_size // LANES)
        errors = _rows(min(blocks, kernels.GROUP) * height + kernels.GROUP * LANES)
        kind, units = kernels.KINDS[activation], _rows((blocks + 1) * height)
        return cls(Weights.of(tensors, optimizer), sizes, kind, units, errors)

    @also_in_kernels
    def outputs(self, inputs: Array) -> Array:
        """What led to the first `batch_size` of them is kept, for their slopes."""
        found = np.empty((self.sizes[-1], inputs.shape[1]), np.float32)
        values, inputs = self.weights.numbers[VALUES], np.ascontiguousarray(inputs)
        kernels.forward(self.sizes, self.activation, values, self.units, inputs, found)
        return found

    @also_in_kernels
    def add_slopes(self, by_outputs: Array) -> None:
        """From those of a loss by the last outputs to those by the weights."""
        self.backward(by_outputs, self.weights.numbers[SLOPES], np.empty((0, 0), np.float32))

    @also_in_kernels
    def slopes_by_inputs(self, by_outputs: Array) -> Array:
        by_inputs = np.empty((self.sizes[0], by_outputs.shape[1]), np.float32)
        self.backward(by_outputs, np.empty(0, np.float32), by_inputs)
        return by_inputs

    @also_in_kernels
    def backward(self, by_outputs: Array, slopes: Array, by_inputs: Array) -> None:
        values, by_outputs = self.weights.numbers[VALUES], np.ascontiguousarray(by_outputs)
        kernels.backward(
            self.sizes,
            self.activation,
            values,
            slopes,
            self.units,
            self.errors,
            by_outputs,
            by_inputs,
        )


def _moved(tensor: torch.Tensor, place: Array) -> torch.Tensor:
    return torch.from_numpy(place).view(tensor.shape).copy_(tensor.detach())


def _rows(count: int) -> Array:
    """torch aligns its memory, so that each row is one line of the cache."""
    return torch.zeros(count, LANES, dtype=torch.float32).numpy()


_ROW, _ROWS = np.zeros(1, np.float32), np.zeros((1, 1), np.float32)
WEIGHTS = numba.typeof(_weights := Weights(_ROWS, _ROW, 0.0))
NETWORK = numba.typeof(Network(_weights, np.zeros(1, np.int64), 0, _ROWS, _ROWS))
"""Their types, for the signatures of kernels."""
