"""Which arguments an SB3 class takes, and which of them the option `sb3` may set."""

import inspect
from collections.abc import Iterator
from typing import Any

import rlplug

_PASSED_BY_NAME = (
    *("n_steps", "batch_size", "gae_lambda", "ent_coef", "n_epochs", "clip_range", "target_kl"),
    *("tau", "train_freq", "gradient_steps", "target_update_interval"),
    *("exploration_fraction", "exploration_final_eps", "top_quantiles_to_drop_per_net"),
    "bound_penalty",
)
"""Options that act only as the algorithm's argument of that name."""

_OURS = {"env", "policy", "gamma", "seed", "tensorboard_log", "_init_setup_model"}
_FOR_SDE = ("sde_sample_freq", "use_sde_at_warmup", "full_std", "use_expln", "clip_mean")
_FOR_IMAGES = ("normalize_images", "share_features_extractor")
_OPTION_FOR = {
    "action_noise": "noise_std",
    "lstm_hidden_size": "lstm_size",
    "log_std_init": "log_std_init",
    "n_quantiles": "n_quantiles",
}


def parameters_of(algorithm: type) -> set[str]:
    """Also those that it hands on to its base class as **kwargs."""
    names: set[str] = set()
    for kind in algorithm.__mro__:
        if "__init__" in vars(kind):
            own = list(rlplug.parameters_of(vars(kind)["__init__"]).values())[1:]
            names |= {p.name for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
            if all(p.kind != p.VAR_KEYWORD for p in own):
                break
    return names


def redeclared(options: type[rlplug.Config]) -> set[str]:
    """The options that a third party's class declares, with defaults of its own."""
    return {
        name
        for kind in options.__mro__
        if not kind.__module__.startswith("rlplug_deep.")
        for name in inspect.get_annotations(kind)
    }


def not_taken(algorithm: type, options: type[rlplug.Config]) -> list[str]:
    """The built-in options for which the algorithm has no argument."""
    used = parameters_of(algorithm) | redeclared(options)
    return [name for name in _PASSED_BY_NAME if name in options.model_fields and name not in used]


def check_known(algorithm: type, config: Any) -> None:
    known = parameters_of(algorithm)
    for name in config.sb3:
        if name in _OURS or name in type(config).model_fields:
            raise rlplug.InputError(
                f"sb3 cannot set {name}: rlplug sets it, or has an option for it."
            )
        if name not in known:
            hint = rlplug.near_miss(name, known)
            raise rlplug.InputError(f"{algorithm.__name__} has no argument {name!r}.{hint}")


def check_effective(config: Any, images: bool) -> None:
    given = config.sb3 | config.sb3.get("policy_kwargs", {})
    for name, reason in _idle(config, images):
        if name in given:
            raise rlplug.InputError(f"in sb3, {name} would have no effect: {reason}. Leave it out.")
    for name, option in _OPTION_FOR.items():
        if name in given and option in type(config).model_fields:
            raise rlplug.InputError(f"sb3 cannot set {name}: use the option {option}.")


def _idle(config: Any, images: bool) -> Iterator[tuple[str, str]]:
    sb3 = config.sb3
    for name in ("verbose", "stats_window_size"):
        yield name, "rlplug reports in place of SB3's logger"
    if "use_sde" in sb3.get("policy_kwargs", {}):
        yield "use_sde", "it belongs beside policy_kwargs, not in it"
    if not sb3.get("use_sde"):
        off_policy = ("log_std_init",) * hasattr(config, "buffer_size")
        yield from ((name, "it goes with 'use_sde': True") for name in _FOR_SDE + off_policy)
    if not sb3.get("use_rms_prop"):
        yield "rms_prop_eps", "it goes with 'use_rms_prop': True"
    if not images:
        yield from ((name, "the observations hold no image") for name in _FOR_IMAGES)
    if not str(getattr(config, "ent_coef", "")).startswith("auto"):
        yield "target_entropy", "ent_coef is fixed"
    if getattr(config, "gradient_steps", 0) == 1:
        yield "target_update_interval", "SB3 counts it within a round, and gradient_steps is 1"
    if getattr(config, "temper", False):
        for name in ("rollout_buffer_class", "replay_buffer_class"):
            yield name, "temper brings its own buffer"
    if getattr(config, "network", "") == "lattice":
        yield "ortho_init", "network=lattice sets its own first weights"
