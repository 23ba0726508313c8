"""A deep agent as a zip that Stable-Baselines3 loads without rlplug."""

import inspect
import io
import zipfile
from pathlib import Path
from typing import Any

import gymnasium
import sb3_contrib
import torch
from torch import nn

import rlplug
from rlplug_deep import bounds
from rlplug_deep.export_check import check_same_actions
from rlplug_deep.folding import fold_normalisation, middle_and_half, stretch_actions
from rlplug_deep.sb3_arguments import parameters_of
from rlplug_deep.threads import torch_settings

_LEFT_OUT = (
    "action_noise",
    "rollout_buffer_class",
    "rollout_buffer_kwargs",
    "replay_buffer_class",
    "replay_buffer_kwargs",
    "optimize_memory_usage",
    "seed",
)


def export_zip(agent: Any, path: Path) -> str:
    """Normalisation and the actions' scale go into the weights, so they cannot be forgotten."""
    if not isinstance(agent.policy_class(), str):
        raise rlplug.InputError(
            "this network is rlplug's own, and plain SB3 could not load it. Use rlplug.load."
        )
    algorithm, content = getattr(agent, "exported_as", bounds.stock(agent.algorithm)), io.BytesIO()
    if agent.masked and agent.masking and hasattr(agent.model, "rollout_buffer"):
        algorithm = sb3_contrib.MaskablePPO  # It has the same network, and takes masks.
    with torch_settings(agent.config.threads):
        stock = _stock_model(agent, algorithm)
        with torch.no_grad():
            if agent.normaliser.norm_obs:
                fold_normalisation(
                    stock.policy, agent.normaliser.scales, agent.inputs.binary_columns()
                )
            if agent.outputs.only_scaled and not stock.policy.squash_output:
                middle, half = middle_and_half(agent.outputs.original)
                stretch_actions(stock.policy, half, middle)
        if hasattr(stock, "weights"):
            stock.weights = nn.utils.parameters_to_vector(stock.policy.parameters()).detach()
        stock.save(content)
        check_same_actions(agent, algorithm.load(io.BytesIO(content.getvalue()), device="cpu"))
    notes = _notes(agent, algorithm)
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("README.txt", notes + "\n")
    path.write_bytes(content.getvalue())
    return notes


def _stock_model(agent: Any, algorithm: Any) -> Any:
    """The same network, in a form that has room for what is folded into it."""
    inputs, outputs, trained = agent.inputs, agent.outputs, agent.model.policy
    env: gymnasium.Env[Any, Any] = gymnasium.Env()
    env.observation_space = inputs.original if inputs.only_flattened else inputs.space
    env.action_space = outputs.original if outputs.only_scaled else outputs.space
    known = parameters_of(algorithm).difference(_LEFT_OUT)
    if hasattr(agent.model, "replay_buffer"):
        known.discard("n_steps")  # With it, SB3 warns on loading.
    arguments = agent.arguments() | {
        "learning_rate": agent.config.learning_rate.largest,
        "device": "cpu",
        "gamma": agent.gamma,
    }
    network, weights = arguments["policy_kwargs"], trained.state_dict()
    for name in ("optimizer_class", "optimizer_kwargs", "with_bias"):
        network.pop(name, None)
    (network.get("lstm_kwargs") or {}).pop("bias", None)
    if getattr(trained, "use_sde", False) and not trained.squash_output:
        # Only a plain logarithm for each action can take up that action's scale.
        network |= {"full_std": True, "use_expln": False}
        weights["log_std"] = trained.action_dist.get_std(trained.log_std).log()
    stock = agent.build(algorithm, env, {k: v for k, v in arguments.items() if k in known})
    biases = {k: torch.zeros_like(v) for k, v in stock.policy.state_dict().items() if "bias" in k}
    stock.policy.load_state_dict(biases | weights)
    stock.num_timesteps = agent.model.num_timesteps
    return stock


def _notes(agent: Any, algorithm: Any) -> str:
    task, name = agent.task, algorithm.__name__
    call = f"deterministic={getattr(agent, 'deterministic', True)}"
    takes_masks = "action_masks" in inspect.signature(algorithm.predict).parameters
    call += ", state=state" * agent.remembers + ", action_masks=mask" * takes_masks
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
    if agent.masked and not takes_masks:
        notes.append(
            "predict knows no masks, and illegal actions' values were never learned. Take the legal"
            " action with the largest model.q_net(model.policy.obs_to_tensor(observation)[0])."
        )
    if agent.normaliser.norm_obs:
        notes.append(
            "Normalisation is folded into the first layer: use no VecNormalize. Unlike in"
            f" training, inputs beyond {rlplug.Scales.input_limit:g} standard deviations are not"
            " clipped."
        )
    return "\n".join(
        [*notes, "It is for acting: its values are of scaled rewards, and its optimiser is new."]
    )
