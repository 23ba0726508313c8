"""The settings of deep agents that derive from the task and the budget.

docs/defaults.md gives the reasons. Each function leaves alone what is `given`.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug

Settings = dict[str, Any]

UNDISCOUNTED_STAND_IN = 0.995
"""With γ = 1, the value of a policy that never ends would fall without limit."""
FEW_NUMBERS = 16
"""A batched problem with more is taken to be a heavy simulation."""
ROLLOUTS, UPDATES = 500, 25_000
"""How many of them a budget should be enough for."""
LEAST_LATTICE = 5
PERSISTENCE = "linear:0.9:0:0.4"


def usual_steps(task: rlplug.Task, plain: int, batched: int) -> int:
    inputs = rlplug.Inputs(task.observation_space)
    if inputs.images:
        return min(plain, 300_000)
    if cells := task.n_observations * task.n_actions:
        return min(max(4000 * cells, 200_000), plain)
    light = task.get(rlplug.Dynamics) and spaces.flatdim(inputs.space) <= FEW_NUMBERS
    return batched if light else plain


def usual_gamma(task: rlplug.Task) -> float:
    return task.gamma if task.gamma < 1 else UNDISCOUNTED_STAND_IN


def episodes(task: rlplug.Task, steps: int) -> Settings:
    """The discount to learn with, and how often episodes start anew."""
    survey, settings = task.survey(steps), Settings()
    last = (1 - usual_gamma(task)) / 2
    if task.gamma == 1 and survey.length:
        settings["train_gamma"], last = 1.0, min(last, 0.25 / survey.length)
    if growth := survey.growth:
        # Unless episodes are cut faster than their costs grow, the few longest are all that counts.
        first, last = min(1.25 * growth, 0.5), min(max(growth / 8, last), 0.5)
        return settings | {"restarts": f"geometric:{first:.2g}:{last:.2g}"}
    first = last if survey.sparse else max(min(20 * last, 0.1), last)
    return settings | {"restarts": f"geometric:{first:.2g}:{last:.2g}:0.3"}


def copies(task: rlplug.Task, wanted: int) -> int:
    if task.lanes:
        return task.lanes
    # A copy that needs a process, or holds a table, is dear.
    dear = task.habits.apart or task.habits.modelled
    most = 1024 if task.get(rlplug.Dynamics) else 16 if dear else 128
    return max(min(wanted, most), task.group)


def rollouts(task: rlplug.Task, steps: int, given: Mapping[str, Any], share: float) -> Settings:
    """`share` is of the size that suits PPO, which makes many updates from one."""
    rounds = steps / _count(given, "hold", 1)
    size = int(np.clip(2 ** round(math.log2(share * rounds / ROLLOUTS)), 256, 16384 * share))
    n_envs = _count(given, "n_envs", copies(task, max(int(size / 32 / math.sqrt(share)), 16)))
    return {"n_envs": n_envs, "n_steps": _count(given, "n_steps", max(size // n_envs, 16))}


def exploration(task: rlplug.Task, steps: int, given: Mapping[str, Any]) -> Settings:
    """Of an on-policy agent."""
    settings: Settings = {}
    sparse = task.survey(steps).sparse
    if task.n_actions:
        # Without a bonus, a choice among few actions hardens before the better ones are found.
        settings["ent_coef"] = f"linear:{0.1 if sparse else 0.05}:0:0.8"
    if sparse:
        settings["gae_lambda"] = 0.95
        if not task.n_actions:
            settings |= {"persistence": PERSISTENCE, "spread": "geometric:0.6:0.1:0.7"}
        elif not rlplug.Inputs(task.observation_space).images:
            settings["curiosity"] = "linear:0.01:0:0.4"
    sb3 = given.get("sb3")
    if {"log_std_init", "ent_coef"} & given.keys() or (
        isinstance(sb3, dict) and sb3.get("use_sde")
    ):
        settings["spread"] = None
    return settings


def is_lattice(task: rlplug.Task) -> bool:
    """Whether it shows a square of bits, and has an action for each of its k × k blocks."""
    seen, across = task.observation_space, math.isqrt(task.n_actions)
    if not (
        isinstance(seen, spaces.MultiBinary) and isinstance(task.action_space, spaces.Discrete)
    ):
        return False
    side = seen.shape[0]
    fits = seen.shape == (side, side) and across**2 == task.n_actions and not side % across
    # Masks mark a board game, whose edges matter.
    return fits and across >= LEAST_LATTICE and not task.masked


def lattice(task: rlplug.Task) -> Settings:
    return {
        "network": "lattice",
        "activation": "relu",
        "net_arch": (12, 12),
        "normalize": False,
        "shaping": task.get(rlplug.Critic) is not None,
        "n_envs": copies(task, 64),
        "n_steps": 32,
        "batch_size": 256,
        "n_epochs": 2,
        "gae_lambda": 0.7,
        "learning_rate": "linear:0.005:0",
        "ent_coef": 0.01,
        "curiosity": 0,
        "restarts": 0,
    }


def replay(task: rlplug.Task, steps: int, given: Mapping[str, Any]) -> Settings:
    """A short budget gets more updates for each step."""
    rounds = steps / _count(given, "hold", 1)
    wanted = int(np.clip(2 ** round(math.log2(2 * rounds / UPDATES)), 8, 128))
    n_envs = _count(given, "n_envs", copies(task, wanted))
    updates = n_envs * float(np.clip(UPDATES / rounds, 1 / 64, 1 / 2))
    return {"n_envs": n_envs, "gradient_steps": max(round(updates), 1)}


def _count(given: Mapping[str, Any], name: str, otherwise: int) -> int:
    """What is given is checked only later."""
    value = given.get(name)
    return value if isinstance(value, int) and value > 0 else otherwise
