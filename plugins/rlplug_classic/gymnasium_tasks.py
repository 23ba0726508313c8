"""Capabilities for Gymnasium's own toy-text and classic-control tasks.

Only these very classes count, under wrappers that change nothing: a subclass or a wrapper may
step otherwise than `P` says.
"""

from typing import Any

import numpy as np

import rlplug

_STATE = {
    "FrozenLakeEnv": ("s", "lastaction"),
    "CliffWalkingEnv": ("s", "lastaction"),
    "TaxiEnv": ("s", "lastaction", "fickle_step"),
    "BlackjackEnv": ("dealer", "player"),
    "CartPoleEnv": ("state", "steps_beyond_terminated"),
    "PendulumEnv": ("state", "last_u"),
    "AcrobotEnv": ("state",),
    "MountainCarEnv": ("state",),
    "Continuous_MountainCarEnv": ("state",),
}
_PACKAGES = ("gymnasium.envs.toy_text.", "gymnasium.envs.classic_control.")


@rlplug.hookimpl(trylast=True)
def rlplug_capability(env: Any, kind: type) -> Any:
    inner: Any = rlplug.plain(env)
    name = type(inner).__name__
    if name not in _STATE or not type(inner).__module__.startswith(_PACKAGES):
        return None
    if kind is rlplug.SavedAttributes:
        return rlplug.SavedAttributes(_STATE[name])
    if kind is rlplug.DrawnOptions and name == "FrozenLakeEnv":
        return _drawn_lake(inner)
    if kind is rlplug.Dynamics and name == "CartPoleEnv":
        from rlplug_classic.cartpole import CartPoles

        return CartPoles(inner)
    if kind is rlplug.FiniteModel and hasattr(inner, "P"):
        return _model(inner)
    if kind is rlplug.PolicyPicture and name in ("FrozenLakeEnv", "CliffWalkingEnv"):
        return _picture(inner)
    return None


def _model(env: Any) -> rlplug.FiniteModel | None:
    # A fickle passenger changes destination in `step`, which `P` does not know.
    if getattr(env, "fickle_passenger", False):
        return None
    mask = [env.action_mask(state) for state in env.P] if hasattr(env, "action_mask") else None
    return rlplug.FiniteModel.from_table(env.P, start=env.initial_state_distrib, mask=mask)


def _drawn_lake(env: Any) -> rlplug.DrawnOptions | None:
    """Without a map, FrozenLake draws another one for each copy, whatever the seed."""
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    options = env.spec.kwargs if env.spec else {}
    if options.get("desc") is None and options.get("map_name", "4x4") is None:
        return rlplug.DrawnOptions(
            {"desc": generate_random_map(seed=int(np.random.randint(2**31)))}
        )
    return None


def _picture(env: Any) -> rlplug.PolicyPicture:
    from rlplug_classic.grid import Grid
    from rlplug_classic.grid_picture import GridPicture
    from rlplug_classic.gridworld import LAYOUTS

    if not hasattr(env, "desc"):
        return GridPicture(LAYOUTS["cliff"], np.arange(env.nS))
    lake = Grid.of([row.tobytes().decode().replace("F", ".") for row in env.desc])
    return GridPicture(lake, np.arange(env.desc.size), ((0, -1), (1, 0), (0, 1), (-1, 0)))
