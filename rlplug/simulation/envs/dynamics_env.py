"""Gymnasium environments that follow from a `Dynamics` or a `FiniteModel`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Dynamics
from rlplug.core.codec import Codec
from rlplug.core.spaces import each, stack, take
from rlplug.errors import InputError
from rlplug.mdp.arrays import Array, Bools, Floats
from rlplug.mdp.model import MAX_HORIZON, FiniteModel, check_discount
from rlplug.simulation.objective import DEFAULT_HORIZON


class DynamicsEnv(gymnasium.Env[Any, Any]):
    """A single copy of `dynamics`. A subclass draws `state` in `picture` and `text`."""

    metadata: dict[str, Any] = {"render_modes": [], "render_fps": 4}  # noqa: RUF012
    saved: tuple[str, ...] = ("state",)

    def __init__(
        self,
        dynamics: Dynamics,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        gamma: float,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in self.metadata["render_modes"]:
            modes = ", ".join(self.metadata["render_modes"]) or "none"
            raise InputError(f"there is no render mode {render_mode!r}. The modes: {modes}.")
        self.dynamics, self.render_mode = dynamics, render_mode
        self.observation_space, self.action_space = observation_space, action_space
        self.metadata = {**self.metadata, "gamma": check_discount(gamma)}
        self.state: Any = None
        self.last_step: tuple[Any, float] | None = None
        """The latest action and its reward, for drawing."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state, self.last_step = self.dynamics.initial(1, self.np_random)[0], None
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        states, rewards, terminated = self.dynamics.step(
            self.state[None], stack([action]), self.np_random
        )
        self.state, self.last_step = states[0], (action, float(rewards[0]))
        observation, info = self._observe()
        return observation, float(rewards[0]), bool(terminated[0]), False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self.text() if self.render_mode == "ansi" else self.picture()

    def text(self) -> str:
        raise NotImplementedError

    def picture(self) -> Array:
        raise NotImplementedError

    def rlplug_capability(self, kind: type) -> Any:
        return self.dynamics if kind is Dynamics else None

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        masks = self.dynamics.masks(self.state[None])
        info = {} if masks is None else {"action_mask": masks[0].astype(np.int8)}
        return each(lambda batch: batch[0].copy(), self.dynamics.observe(self.state[None])), info


class ModelDynamics(Dynamics):
    """Samples a model. States are its state numbers."""

    def __init__(
        self,
        model: FiniteModel,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
    ) -> None:
        self.model = model
        self.observations = observations_of(model, observation_space)
        actions = Codec.of(action_space)
        assert actions is not None
        self.actions = actions
        self.masked = model.masked

    def initial(self, count: int, rng: np.random.Generator) -> Array:
        states, cumulative = self.model.starts
        return states[np.searchsorted(cumulative, rng.random(count), side="right")]

    def step(
        self, states: Array, actions: Any, rng: np.random.Generator
    ) -> tuple[Array, Floats, Bools]:
        pairs = self.model.pairs
        taken = pairs.find(states, self.actions.encode_batch(actions))
        rows = pairs.drawn(taken, rng.random(len(taken)))
        return pairs.next_state[rows], pairs.reward[rows], pairs.terminated[rows]

    def observe(self, states: Array) -> Any:
        return take(self.observations, states)

    def masks(self, states: Array) -> Bools | None:
        return self.model.masks(states) if self.masked else None


class ModelEnv(DynamicsEnv):
    """A `FiniteModel` as a Gymnasium environment. It does not truncate by itself."""

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012
    saved = ("state",)  # Said again, since this class has its own `step`.
    dynamics: ModelDynamics

    def __init__(
        self,
        model: FiniteModel,
        gamma: float = 0.99,
        render_mode: str | None = None,
        *,
        observation_space: spaces.Space[Any] | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        if observation_space is None:
            observation_space = _space_of(model)
        actions: spaces.Space[Any] = spaces.Discrete(model.n_actions)
        dynamics = ModelDynamics(model, observation_space, actions)
        super().__init__(dynamics, observation_space, actions, gamma, render_mode)
        self.model = model
        self.metadata["max_episode_steps"] = max_episode_steps or _ample_horizon(model)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        pairs = self.model.pairs
        taken = int(pairs.find(int(self.state), self.dynamics.actions.encode(action)))
        row = pairs.drawn(taken, self.np_random.random())
        self.state, self.last_step = pairs.next_state[row], (action, float(pairs.reward[row]))
        observation, info = self._observe()
        return observation, float(pairs.reward[row]), bool(pairs.terminated[row]), False, info

    def action_masks(self) -> Bools:
        return self.model.masks(self.state)

    def text(self) -> str:
        state = self.model.state_label(self.state)
        if self.last_step is None:
            return f"{state}\n"
        action, reward = self.last_step
        return f"{state}, after {self.model.action_label(action)} for {reward:+g}\n"

    def rlplug_capability(self, kind: type) -> Any:
        return self.model if kind is FiniteModel else super().rlplug_capability(kind)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        observations = self.dynamics.observations
        info = {"action_mask": self.action_masks().view(np.int8)} if self.dynamics.masked else {}
        if isinstance(self.observation_space, spaces.Discrete):
            return int(observations[self.state]), info
        return each(np.copy, take(observations, self.state)), info


def _space_of(model: FiniteModel) -> spaces.Space[Any]:
    if model.observations is None:
        return spaces.Discrete(model.n_states)
    seen = np.asarray(model.observations)
    if seen.ndim == 1 and seen.dtype.kind in "iu":
        return spaces.Discrete(int(np.ptp(seen)) + 1, start=int(seen.min()))
    return spaces.Box(seen.min(), seen.max(), seen.shape[1:], seen.dtype.type)


def _ample_horizon(model: FiniteModel) -> int:
    """Ten times the way to the farthest state, so that the limit hides no part of the problem."""
    if 10 * model.n_states <= DEFAULT_HORIZON:
        return DEFAULT_HORIZON
    return min(max(DEFAULT_HORIZON, 10 * model.depth), MAX_HORIZON)


def observations_of(model: FiniteModel, space: spaces.Space[Any]) -> Any:
    if model.observations is not None:
        return model.observations
    codec = Codec.of(space)
    assert codec is not None
    return codec.decode_batch(np.arange(model.n_states))
