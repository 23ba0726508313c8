"""One small problem that never ends, in any units."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Critic
from rlplug.testing.puzzle_env import Form, NoCritic

STATES = 4


@dataclass(frozen=True)
class Units:
    """Each number x becomes (x + shift) × size. Actions are only stretched."""

    size: float = 1.0
    observation_shift: float = 0.0
    reward_shift: float = 0.0


OTHER_UNITS = {
    "all its numbers are multiplied by 1e-20": Units(1e-20),
    "observations and rewards are shifted far from 0, and all is multiplied by 1e12": Units(
        1e12, 1e6, -1e4
    ),
}


class Ring(gymnasium.Env[Any, Any]):
    """The second action pays 1 in even states, and the first in odd ones. Either leads on."""

    metadata = {"gamma": 0.8, "max_episode_steps": 20}  # noqa: RUF012
    saved = ("state",)

    def __init__(self, form: Form, units: Units) -> None:
        self.form, self.units = form, units
        numbers = spaces.Box(-np.inf, np.inf, (STATES,), np.float64)
        self.observation_space = numbers if form.one_hot else spaces.Discrete(STATES)
        stretched = spaces.Box(-units.size, units.size, (1,), np.float64)
        self.action_space = stretched if form.continuous else spaces.Discrete(2)

    def shown(self, states: Any) -> Any:
        if not self.form.one_hot:
            return states
        return (np.eye(STATES)[states] + self.units.observation_shift) * self.units.size

    def chance_of_paying(self, states: Any, actions: Any) -> Any:
        size = self.units.size if self.form.continuous else 1
        second = self.form.chance_of_second(np.asarray(actions) / size)
        return np.where(np.asarray(states) % 2, 1 - second, second)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(STATES))
        return self.shown(self.state), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        paid = float(self.chance_of_paying(self.state, action)[0])
        self.state = int(self.np_random.integers(STATES))
        reward = (paid + self.units.reward_shift) * self.units.size
        return self.shown(self.state), reward, False, False, {}

    def rlplug_capability(self, kind: type) -> Any:
        return NoCritic() if kind is Critic and "critic" in self.form.offers else None
