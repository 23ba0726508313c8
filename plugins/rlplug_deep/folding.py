"""Moves the scales of observations and actions into a network's weights."""

import inspect
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from sb3_contrib.common.torch_layers import BatchRenorm
from stable_baselines3.common.policies import BaseModel
from torch import nn

import rlplug


def fold_normalisation(policy: Any, scales: rlplug.Scales, binary: rlplug.Bools) -> None:
    # A rare category is clipped. With two values only, a straight line does that too.
    (centres, factors), (at_0, at_1) = scales.units[:2], scales.inputs(np.array([[0.0], [1.0]]))
    slopes, offsets = np.where(binary, [at_1 - at_0, at_0], [factors, -centres * factors])
    substitute_inputs(first_layers(policy), slopes, offsets)


def substitute_inputs(
    layers: dict[Any, int], slopes: rlplug.Floats, offsets: rlplug.Floats
) -> None:
    """Given x, the layers then give what they gave for slope × x + offset."""
    for layer, end in layers.items():
        slope, offset = (
            torch.tensor(x, device=next(layer.parameters()).device) for x in (slopes, offsets)
        )
        columns = slice(end - len(slope), end)
        if isinstance(layer, BatchRenorm):
            centre: Any = layer.ra_mean
            centre[columns] = ((centre[columns] - offset) / slope).float()
            layer.scale[columns] *= slope.float()
            continue
        lstm = isinstance(layer, nn.LSTM)
        weight, bias = (
            (layer.weight_ih_l0, layer.bias_ih_l0) if lstm else (layer.weight, layer.bias)
        )
        if bias is not None:
            bias += (weight[:, columns].double() @ offset).float()
        weight[:, columns] = (weight[:, columns].double() * slope).float()


def middle_and_half(space: spaces.Box) -> tuple[rlplug.Floats, rlplug.Floats]:
    low, high = (end.ravel().astype(float) / 2 for end in (space.low, space.high))
    return high + low, high - low


def stretch_actions(policy: Any, slopes: rlplug.Floats, offsets: rlplug.Floats) -> None:
    """The actor then gives slope × u + offset where it gave u, before any tanh."""
    last = last_linear(action_head(policy))
    slope, offset = (torch.tensor(x).to(last.weight) for x in (slopes, offsets))
    last.weight.mul_(slope[:, None])
    if last.bias is not None:
        last.bias.mul_(slope).add_(offset)
    spreads: Any = getattr(getattr(policy, "actor", policy), "log_std", None)
    spreads = spreads.bias if isinstance(spreads, nn.Linear) else spreads
    if spreads is not None and spreads.shape[-1] == len(slope):
        spreads += slope.clamp(min=1e-30).log()


def action_head(policy: Any) -> nn.Module:
    head: nn.Module = policy.actor.mu if hasattr(policy, "actor") else policy.action_net
    return head


def last_linear(network: nn.Module) -> nn.Linear:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]


def first_layers(policy: Any) -> dict[Any, int]:
    """The layers that the features reach unchanged, and how many features there are.

    They are found by sending marked features through every network. The observation's vector is
    the last of the features, and a critic's actions come after it.
    """
    width = next(part.features_dim for part in policy.modules() if hasattr(part, "features_dim"))
    mark, found = torch.linspace(2.0, 3.0, width)[None], {}

    def note(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        if torch.equal(inputs[0].reshape(1, -1)[:, :width], mark):
            found[layer] = width

    hooks = []
    for name, part in policy.named_modules():
        if name.endswith("features_extractor"):
            hooks.append(part.register_forward_hook(lambda *_: mark))
        elif "features_extractor" not in name and isinstance(
            part, nn.Linear | nn.LSTM | BatchRenorm
        ):
            hooks.append(part.register_forward_pre_hook(note))
    policy.eval()
    observation = policy.obs_to_tensor(policy.observation_space.sample())[0]
    further: dict[str, Any] = dict.fromkeys(
        ("action", "actions"), torch.zeros(1, spaces.flatdim(policy.action_space))
    )
    if memory := getattr(policy, "lstm_hidden_state_shape", None):
        blank = (torch.zeros(memory),) * 2
        further |= {"lstm_states": RNNStates(blank, blank), "episode_starts": torch.zeros(1)}
    for network in policy.modules():
        if isinstance(network, BaseModel):
            wanted = inspect.signature(network.forward).parameters
            network(observation, **{name: further[name] for name in further.keys() & wanted})
    for hook in hooks:
        hook.remove()
    return found
