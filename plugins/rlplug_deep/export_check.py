"""Holds an exported model against the run that it came from."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

import rlplug

SAMPLES = 128
TOLERANCE = 0.01
"""Of half the actions' range. Folded weights round differently."""
NEAR_TIES = 0.02
"""The share of discrete actions that such rounding may flip."""


def check_same_actions(agent: Any, exported: Any) -> None:
    given, adapted = _sample_observations(agent, exported.observation_space)
    trained, outputs = agent.model.policy, agent.outputs
    for deterministic in {True, getattr(agent, "deterministic", True)}:
        theirs = _actions(exported.policy, given, deterministic)
        try:
            # Only on the same device does the same seed give the same draws.
            ours = _actions(trained.cpu(), agent.normaliser.normalize_obs(adapted), deterministic)
        finally:
            trained.to(agent.model.device)
        if isinstance(space := exported.action_space, spaces.Box):
            ours = outputs(ours) if outputs.only_scaled else ours
            reach = TOLERANCE * (space.high / 2 - space.low / 2)
            same = bool((np.abs(theirs - ours) <= reach).all())
        else:
            same = (theirs != ours).mean() <= NEAR_TIES
        if not same:
            raise rlplug.InputError(
                "the zip would act otherwise than the run: this network cannot take the scales of"
                " observations and actions into its weights. Use rlplug.load(run).predict, or train"
                " with normalize=false."
            )


def _sample_observations(agent: Any, space: Any) -> tuple[Any, Any]:
    """A batch for the exported model, and the same as the trained one gets it."""
    inputs = agent.inputs
    (space := copy.deepcopy(space)).seed(0)
    drawn = [space.sample() for _ in range(SAMPLES)]
    given: Any = (
        {key: np.stack([one[key] for one in drawn]) for key in space}
        if isinstance(space, spaces.Dict)
        else np.stack(drawn)
    )
    if agent.normaliser.norm_obs and not isinstance(space, spaces.Discrete):
        mean, factors = agent.normaliser.scales.units[:2]
        spread = 1 / np.where(factors, factors, np.inf)
        noise = np.random.default_rng(0).standard_normal((SAMPLES, len(mean)))
        usual = np.where(inputs.binary_columns(), noise > 0, mean + spread * noise)
        if isinstance(given, dict):
            given["vector"] = usual.astype(np.float32)
        else:
            given = usual.astype(np.float32).reshape(given.shape)
    return given, inputs(given) if inputs.only_flattened else given


def _actions(policy: Any, observations: Any, deterministic: bool) -> rlplug.Array:
    """Of two steps, so that a memory counts too."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if getattr(policy, "use_sde", False):
            policy.reset_noise(SAMPLES)
        first, memory = policy.predict(observations, deterministic=deterministic)
        second, _ = policy.predict(observations, memory, deterministic=deterministic)
    return np.concatenate([first, second])
