"""A deep agent as a zip that Stable-Baselines3 loads without rlplug."""

import inspect
import zipfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

import rlplug

_LEFT_OUT = (
    "action_noise",
    "rollout_buffer_class",
    "rollout_buffer_kwargs",
    "replay_buffer_class",
    "replay_buffer_kwargs",
    "seed",
)


def export_zip(agent: Any, path: Path) -> str:
    """Normalisation and the actions' scale go into the weights, so they cannot be forgotten."""
    if not isinstance(agent.policy_class(), str):
        raise rlplug.InputError(
            "this network is rlplug's own, and plain SB3 could not load it. Use rlplug.load."
        )
    inputs = agent.inputs
    outputs = agent.outputs
    algorithm = getattr(agent, "exported_as", agent.algorithm)
    env: gymnasium.Env[Any, Any] = gymnasium.Env()
    env.observation_space = inputs.original if inputs.only_flattened else inputs.space
    env.action_space = outputs.original if outputs.only_scaled else outputs.space
    known = inspect.signature(algorithm).parameters
    arguments = {
        name: v for name, v in agent.arguments().items() if name in known and name not in _LEFT_OUT
    }
    arguments |= {
        "learning_rate": agent.config.learning_rate.largest,
        "device": "cpu",
    }
    arguments |= {"gamma": agent.gamma} if "gamma" in known else {}
    arguments["policy_kwargs"].pop("optimizer_class", None)
    stock = agent.build(algorithm, env, arguments)
    stock.policy.load_state_dict(agent.model.policy.state_dict())
    stock.num_timesteps = agent.model.num_timesteps
    with torch.no_grad():
        if agent.normaliser.norm_obs:
            _fold_normalisation(stock.policy, agent.normaliser)
        if outputs.only_scaled and not stock.policy.squash_output:
            _fold_action_scale(stock.policy, outputs.original)
    if hasattr(stock, "weights"):
        stock.weights = nn.utils.parameters_to_vector(stock.policy.parameters()).detach()
    notes = _notes(agent, algorithm)
    with path.open("wb") as file:
        stock.save(file)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", notes + "\n")
    return notes


def _fold_normalisation(policy: Any, normaliser: Any) -> None:
    moments = (
        normaliser.obs_rms["vector"] if isinstance(normaliser.obs_rms, dict) else normaliser.obs_rms
    )
    scale = torch.tensor(1 / np.sqrt(moments.var + normaliser.epsilon))
    # The vector is the last of the features. A critic's actions come after it.
    end = next(layer.features_dim for layer in policy.modules() if hasattr(layer, "features_dim"))
    columns = slice(end - len(scale), end)
    for weight, bias in _first_layers(policy):
        scaled = weight[:, columns].double() * scale
        weight[:, columns] = scaled.float()
        bias -= (scaled @ torch.tensor(moments.mean)).float()


def _first_layers(policy: Any) -> list[tuple[Any, Any]]:
    layers = {
        name: layer for name, layer in policy.named_modules() if "features_extractor" not in name
    }
    if memories := [layer for layer in layers.values() if isinstance(layer, nn.LSTM)]:
        return [(layer.weight_ih_l0, layer.bias_ih_l0) for layer in memories]
    linear = {name: layer for name, layer in layers.items() if isinstance(layer, nn.Linear)}
    hidden = any(isinstance(layers.get(f"{name[:-2]}.2"), nn.Linear) for name in linear) or any(
        name.startswith("mlp_extractor") for name in linear
    )
    return [
        (layer.weight, layer.bias)
        for name, layer in linear.items()
        if name.endswith(".0") or not hidden
    ]


def _fold_action_scale(policy: Any, space: spaces.Box) -> None:
    half, middle = (
        torch.tensor(part, dtype=torch.float32)
        for part in (space.high / 2 - space.low / 2, space.high / 2 + space.low / 2)
    )
    policy.action_net.weight *= half[:, None]
    policy.action_net.bias.mul_(half).add_(middle)
    policy.log_std += half.clamp(min=1e-30).log()


def _notes(agent: Any, algorithm: Any) -> str:
    task, name = agent.task, algorithm.__name__
    call = f"deterministic={getattr(agent, 'deterministic', True)}"
    call += ", state=state" * agent.remembers + ", action_masks=mask" * agent.uses_masks
    notes = [
        f"from {algorithm.__module__.partition('.')[0]} import {name}",
        f"action, state = {name}.load(FILE).predict(observation, {call})",
        agent.inputs.explain() or "Observations are the environment's own.",
        agent.outputs.explain() or "Actions are the environment's own.",
    ]
    if task.action_space != task.raw.action_space:
        notes[-1] = (
            f"An action numbers the elements of {task.raw.action_space} from 0, "
            "the first component counting fastest."
        )
    if agent.normaliser.norm_obs:
        notes.append(
            "Normalisation is folded into the first layer: use no VecNormalize. Unlike in"
            f" training, inputs beyond {agent.normaliser.clip_obs:g} standard deviations are not"
            " clipped."
        )
    return "\n".join(
        [*notes, "It is for acting: its values are of scaled rewards, and its optimiser is new."]
    )
