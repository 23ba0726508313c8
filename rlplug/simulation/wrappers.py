"""What Gymnasium's wrappers leave of a problem."""

from itertools import takewhile

from gymnasium.wrappers import TimeLimit

from rlplug.core.attributes import is_standard, layers_of
from rlplug.core.capabilities import Env

_KEEP_THE_OPTIMUM = {
    *("OrderEnforcing", "PassiveEnvChecker", "TimeLimit", "RecordEpisodeStatistics", "Monitor"),
    *("RecordVideo", "RenderCollection", "HumanRendering", "ClipAction", "RescaleAction"),
    *("FrameStackObservation", "FlattenObservation", "ReshapeObservation", "RescaleObservation"),
}
"""They change no reward, and hide nothing that could be seen or done."""


def keeps_the_optimum(wrapper: Env) -> bool:
    return is_standard(wrapper, _KEEP_THE_OPTIMUM)


def time_limit_of(env: Env) -> int | None:
    limits = [layer._max_episode_steps for layer in layers_of(env) if type(layer) is TimeLimit]
    return int(min(limits)) if limits else None


def without_time_limit(env: Env, at_any_depth: bool) -> Env:
    """The host applies the limit itself, so that it can play on past it.

    One below a wrapper that may rely on it stays.
    """
    while type(env) is TimeLimit:
        env = env.env
    for layer in takewhile(keeps_the_optimum, layers_of(env)) if at_any_depth else ():
        while type(layer.env) is TimeLimit:
            layer.env = layer.env.env
    return env
