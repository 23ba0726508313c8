"""A deep agent as an ONNX model, from the environment's observations to its actions."""

import copy
import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor, nn

import rlplug
from rlplug_deep.threads import torch_settings


class Deployed(nn.Module):
    """`Inputs`, the scales, the network and `Outputs`, in operations that can be traced.

    Scaling is in float64, as in training, so that no offset costs digits.
    """

    def __init__(self, agent: Any) -> None:
        super().__init__()
        self.network = copy.copy(agent.model.policy)
        self._inputs, self._outputs, self._masked = agent.inputs, agent.outputs, agent.exports_mask
        self._scales = agent.normaliser.scales if agent.normaliser.norm_obs else None
        self._view = agent.task
        self.parts = [*agent.inputs.images.values(), *agent.inputs.flat]

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        chosen = self._choose(self._features(given), given[-1] if self._masked else None)
        outputs = self._outputs
        if isinstance(outputs.space, spaces.Discrete):
            every = self._view.decode(outputs(np.arange(outputs.space.n)))
            return tuple(
                torch.tensor(rlplug.part_of(every, place).astype(part.dtype))[chosen]
                for place, part in rlplug.parts_of(self._view.raw.action_space)
            )
        columns = chosen.double().split([math.prod(p.shape) for _, p in outputs.parts], dim=1)
        return tuple(
            self._legal(own, part).reshape(-1, *part.shape).to(_dtype_of(part))
            for own, (_, part) in zip(columns, outputs.parts, strict=True)
        )

    def _features(self, given: tuple[Tensor, ...]) -> Any:
        inputs = self._inputs
        adapted = {key: _channels_first(x) for key, x in zip(inputs.images, given, strict=False)}
        flat = list(zip(given[len(adapted) :], inputs.flat, strict=False))
        if flat:
            vector = torch.cat([self._columns(x, part) for x, (_, part) in flat], dim=1)
            if inputs.squares and not inputs.categorical:
                vector = torch.cat([vector, vector * vector], dim=1)
            if scales := self._scales:
                centres, factors = map(torch.tensor, scales.units[:2])
                vector = ((vector - centres) * factors).float()
                vector = vector.clamp(-scales.input_limit, scales.input_limit)
            adapted["vector"] = vector if inputs.categorical else vector.float()
        return adapted if len(adapted) > 1 else next(iter(adapted.values()))

    def _columns(self, values: Tensor, part: Any) -> Tensor:
        values = values.reshape(-1, math.prod(part.shape))
        if not isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
            return values.double()
        starts, counts = rlplug.categories(part)
        values = values.long() - torch.tensor(starts)
        if self._inputs.categorical:
            return values
        hot = [values[:, n, None] == torch.arange(count) for n, count in enumerate(counts.tolist())]
        return torch.cat(hot, dim=1).double()

    def _choose(self, features: Any, mask: Tensor | None) -> Tensor:
        """The likeliest action. A torch distribution has checks that no graph can hold."""
        network, space = self.network, self._outputs.space
        if hasattr(network, "mlp_extractor"):
            extracted = network.extract_features(features)
            shared = extracted[0] if isinstance(extracted, tuple) else extracted
            scores = network.action_net(network.mlp_extractor.forward_actor(shared))
            scores = scores.tanh() if getattr(network, "squash_output", False) else scores
        elif hasattr(actor := getattr(network, "actor", None), "get_action_dist_params"):
            return actor.get_action_dist_params(features)[0].tanh()  # type: ignore[no-any-return,union-attr]
        elif mask is not None:
            scores = network.q_net(features)
        else:
            assert isinstance(network, BasePolicy)
            return network._predict(features, deterministic=True)
        if mask is not None:
            scores = torch.where(mask, scores, -math.inf)
        if isinstance(space, spaces.MultiDiscrete):
            return torch.stack([one.argmax(1) for one in scores.split(space.nvec.tolist(), 1)], 1)
        return scores.argmax(1) if isinstance(space, spaces.Discrete) else scores  # type: ignore[no-any-return]

    def _legal(self, columns: Tensor, part: Any) -> Tensor:
        if isinstance(self._outputs.space, spaces.MultiDiscrete):
            return columns + torch.tensor(rlplug.categories(part)[0])
        share = (columns + 1) / 2
        if np.dtype(part.dtype).kind == "f":
            low, high = (torch.tensor(end.ravel().astype(float)) for end in (part.low, part.high))
            return torch.minimum(torch.maximum(low * (1 - share) + high * share, low), high)
        starts, counts = (torch.tensor(x.astype(float)) for x in rlplug.categories(part))
        return starts + torch.minimum(
            torch.maximum((share * counts).floor(), 0 * counts), counts - 1
        )


def export_onnx(agent: Any, path: Path) -> None:
    if agent.remembers:
        raise rlplug.InputError(
            "a policy with a memory has no ONNX form here. Export a .zip, or use rlplug.load."
        )
    deployed, task = Deployed(agent).eval(), agent.task.raw
    names = [
        rlplug.name_of_part("observation", place, task.observation_space)
        for place, _ in deployed.parts
    ]
    example = [
        torch.tensor(np.stack([np.asarray(p.sample(), p.dtype)] * 2))
        for _, p in copy.deepcopy(deployed.parts)
    ]
    if agent.exports_mask:
        names, example = (
            [*names, "mask"],
            [*example, torch.ones(2, task.n_actions, dtype=torch.bool)],
        )
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It lists the libraries that are not installed.
    try:
        with torch_settings(1), torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                deployed.cpu(),
                tuple(example),
                input_names=names,
                output_names=[
                    rlplug.name_of_part("action", place, task.action_space)
                    for place, _ in rlplug.parts_of(task.action_space)
                ],
                dynamic_shapes=(({0: "batch"},) * len(example),),
                dynamo=True,
                # Its optimiser takes a factor near 1, or an offset near 0, for exactly that.
                optimize=False,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    path.write_bytes(model.SerializeToString())


def _channels_first(images: Tensor) -> Tensor:
    if images.ndim == 3:
        return images[:, None]
    return images.permute(0, 3, 1, 2) if images.shape[3] < images.shape[1] else images


def _dtype_of(part: Any) -> torch.dtype:
    return torch.tensor(np.zeros(0, part.dtype)).dtype
