"""Classes that follow the interface of Gym, Gymnasium's forerunner, wholly or in part."""

import inspect
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlplug.core.signatures import parameters_of


class OldGym(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`reset` may take no seed and give no info, and `step` may give four values.

    `done` is a true end, unless `info["TimeLimit.truncated"]` says otherwise.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env if isinstance(env, gymnasium.Env) else gymnasium.Env())
        self.env = env
        self.observation_space = _converted(env.observation_space)
        self.action_space = _converted(env.action_space)
        stated = dict(getattr(env, "metadata", None) or {})
        modes = stated.get("render_modes", stated.get("render.modes", []))
        self.metadata = stated | {"render_modes": modes}
        for name, value in {"np_random": np.random.default_rng(0), "render_mode": None}.items():
            if getattr(self.unwrapped, name, None) is None:
                setattr(self.unwrapped, name, value)
        with suppress(AttributeError):  # Spaces that it samples from are then found and seeded.
            env.observation_space, env.action_space = self.observation_space, self.action_space
        self._takes_seed, self._seen = takes_seed(env), None

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    @property
    def spec(self) -> None:  # type: ignore[override]
        return None

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self.env, name) or hasattr(self.unwrapped, name)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self.env if hasattr(self.env, name) else self.unwrapped, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        env: Any = self.env
        if seed is not None and callable(getattr(env, "seed", None)) and parameters_of(env.seed):
            env.seed(seed)
        outcome: Any = env.reset(seed=seed) if self._takes_seed else env.reset()
        self._seen, info = outcome if has_info(outcome, self.observation_space) else (outcome, {})
        return self._seen, info or {}

    def step(self, action: Any) -> Any:
        # Such classes were written against samples of their space, and these are NumPy's.
        outcome: Any = self.env.step(np.int64(action) if type(action) is int else action)
        if not isinstance(outcome, tuple | list) or len(outcome) not in (4, 5):
            return outcome
        observation, reward, done, *rest, info = outcome
        info = info if isinstance(info, dict) else {}
        truncated = rest[0] if rest else done and info.get("TimeLimit.truncated", False)
        if observation is not None or not (done or truncated):
            self._seen = observation
        return self._seen, reward, done if rest else done and not truncated, truncated, info

    def render(self) -> Any:
        env: Any = self.env
        mode = self.unwrapped.render_mode
        return env.render(mode=mode) if "mode" in parameters_of(env.render) else env.render()

    def close(self) -> None:
        with suppress(NotImplementedError):
            getattr(self.env, "close", lambda: None)()


def takes_seed(env: Any) -> bool:
    parameters = parameters_of(env.reset)
    anything = any(one.kind is inspect.Parameter.VAR_KEYWORD for one in parameters.values())
    wraps = getattr(env, "unwrapped", env) is not env and hasattr(env, "env")
    return "seed" in parameters or (anything and (not wraps or takes_seed(env.env)))


def has_info(outcome: Any, space: Any) -> bool:
    """Whether what `reset` gave is a pair of observation and info, and not the observation."""
    if not (isinstance(outcome, tuple) and len(outcome) == 2):
        return False
    ends_in_dict = isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict)
    return isinstance(outcome[1], dict | None) and not (ends_in_dict and outcome in space)


def is_env_class(kind: Any) -> bool:
    """With or without a base class."""
    return isinstance(kind, type) and all(
        callable(getattr(kind, n, None)) for n in ("reset", "step")
    )


def is_space(space: Any) -> bool:
    return any(base.__name__ == "Space" for base in type(space).__mro__)


def _converted(space: Any) -> Any:
    """Gym's spaces are other classes, with the same fields."""
    if isinstance(space, gymnasium.Space):
        return space
    names = {base.__name__ for base in type(space).__mro__}
    if "Box" in names:
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in names:
        return spaces.Discrete(int(space.n), start=int(getattr(space, "start", 0)))
    if "MultiDiscrete" in names:
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    if "MultiBinary" in names:
        return spaces.MultiBinary(space.n)
    if "Tuple" in names:
        return spaces.Tuple(map(_converted, space.spaces))
    if "Dict" in names:
        return spaces.Dict({key: _converted(part) for key, part in space.spaces.items()})
    raise TypeError(f"Gymnasium has no space like {space}")
