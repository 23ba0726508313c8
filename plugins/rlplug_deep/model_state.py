"""All of an SB3 model that exact resuming needs, as arrays and plain values.

SB3's own files are pickles, and leave much of this out. Most of these names are private to it.
"""

from operator import attrgetter
from typing import Any

import numpy as np

import rlplug

ATTRIBUTES = (
    *("num_timesteps", "_n_updates", "_episode_num", "_n_calls", "exploration_rate"),
    *("_last_obs", "_last_original_obs", "_last_episode_starts", "_last_lstm_states", "weights"),
)
REPLAY = (
    *("observations", "next_observations", "actions", "rewards", "dones", "timeouts"),
    "next_masks",
)


def learned_parameters(model: Any) -> rlplug.State:
    return {"network": model.policy.state_dict(), "normalisation": _statistics(model)}


def model_state(model: Any) -> rlplug.State:
    state = {name: rlplug.capture(part) for name, part in _parts(model).items()}
    state["attributes"] = {
        name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)
    }
    state["normalisation"] = _statistics(model)
    if normaliser := model.get_vec_normalize_env():
        state["returns"] = normaliser.scales.returns
    if replay := getattr(model, "replay_buffer", None):
        state["replay"] = {"pos": replay.pos, "full": replay.full}
        state["replay"] |= {
            name: rows[: replay.size()] for name, rows in _replay_arrays(replay).items()
        }
    return state


def restore_model(model: Any, state: rlplug.State) -> None:
    for name, part in _parts(model).items():
        rlplug.revive(state[name], part)
    for name in ATTRIBUTES:
        if name in state["attributes"]:
            setattr(
                model, name, rlplug.revive(state["attributes"][name], getattr(model, name, None))
            )
    if normaliser := model.get_vec_normalize_env():
        rlplug.revive(state["normalisation"], normaliser.scales)
        normaliser.scales.returns = np.array(state["returns"])
    if replay := getattr(model, "replay_buffer", None):
        replay.pos, replay.full = state["replay"]["pos"], state["replay"]["full"]
        for name, rows in _replay_arrays(replay).items():
            rows[: replay.size()] = state["replay"][name]


def take_over(model: Any, earlier: Any) -> None:
    """Copy what was learned, and nothing of how far learning had got."""
    ours, theirs = (one.policy.state_dict() for one in (model, earlier))
    if {n: w.shape for n, w in ours.items()} != {n: w.shape for n, w in theirs.items()}:
        raise rlplug.InputError("its networks are of another form")
    model.policy.load_state_dict(theirs)
    for name in ("log_ent_coef", "weights"):
        if all(getattr(one, name, None) is not None for one in (model, earlier)):
            getattr(model, name).data.copy_(getattr(earlier, name).data)


def _parts(model: Any) -> dict[str, Any]:
    """Networks, optimisers, lone tensors and generators: what is refilled in place."""
    holders, tensors = model._get_torch_save_params()
    parts = {name: attrgetter(name)(model) for name in [*holders, *tensors]}
    parts["action_generator"] = model.action_space.np_random
    if hasattr(noise := getattr(model, "action_noise", None), "state_dict"):
        parts["noise"] = noise
    return parts


def _statistics(model: Any) -> rlplug.State:
    if not (normaliser := model.get_vec_normalize_env()):
        return {}
    kept = normaliser.scales.state_dict().items()
    return {name: part for name, part in kept if normaliser.norm_obs or name != "vector"}


def _replay_arrays(replay: Any) -> dict[str, rlplug.Array]:
    arrays: dict[str, rlplug.Array] = {}
    for name in REPLAY:
        part = getattr(replay, name, {})
        arrays |= (
            {f"{name}.{key}": rows for key, rows in part.items()}
            if isinstance(part, dict)
            else {name: part}
        )
    return arrays
