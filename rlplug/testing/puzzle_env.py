"""The environments in which an agent meets the checker's problems."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Critic
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.model import FiniteModel


@dataclass(frozen=True)
class Problem:
    model: FiniteModel
    gamma: float
    horizon: int
    best: Ints
    """The best action in each of the first states. Only those states are judged."""

    @property
    def states(self) -> Ints:
        return np.arange(len(self.best))


@dataclass(frozen=True)
class Form:
    """The spaces in which an agent meets the puzzles."""

    one_hot: bool
    continuous: bool
    offers: tuple[str, ...] = ()

    def observations(self, states: Any, count: int) -> Any:
        return np.eye(count, dtype=np.float32)[states] if self.one_hot else states

    def observation_space(self, count: int) -> spaces.Space[Any]:
        return spaces.Box(0.0, 1.0, (count,)) if self.one_hot else spaces.Discrete(count)

    def chance_of_second(self, actions: Any) -> Floats:
        """A continuous action from −1 to 1 gives the odds of the two paths."""
        numbers = np.ravel(actions).astype(float)
        return np.clip((numbers + 1) / 2, 0, 1) if self.continuous else numbers


@dataclass
class Log:
    """What an agent sent to all copies of an environment, but those of evaluation."""

    actions: list[Any] = field(default_factory=list)
    states: list[int] = field(default_factory=list)
    illegal: list[Any] = field(default_factory=list)
    masked: list[Any] = field(default_factory=list)


class NoCritic(Critic):
    exact = False

    def values(self, observations: Any, gamma: float) -> Floats:
        return np.zeros(len(observations))


class PuzzleEnv(gymnasium.Env[Any, Any]):
    """Steps a model. With `first_action`, actions count from there; a model's mask is passed on."""

    saved = ("state",)

    def __init__(self, problem: Problem, form: Form, log: Log, first_action: int = 0) -> None:
        self.model = model = problem.model
        self.form, self.log, self.first_action = form, log, first_action
        self.metadata = {"gamma": problem.gamma, "max_episode_steps": problem.horizon}
        self.observation_space = form.observation_space(model.n_states)
        self.action_space = (
            spaces.Box(-1.0, 1.0, (1,))
            if form.continuous
            else spaces.Discrete(model.n_actions, start=first_action)
        )
        self._masked = not model.mask.all()
        self._outcomes = [
            [model.outcomes(s, a) for a in range(model.n_actions)] for s in range(model.n_states)
        ]
        self._shown = list(form.observations(np.arange(model.n_states), model.n_states))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        states, cumulative = self.model.starts
        self.state = int(states[np.searchsorted(cumulative, self.np_random.random(), side="right")])
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.log.actions.append(number := float(np.asarray(action).item(0)))
        self.log.states.append(self.state)
        if self.form.continuous:
            legal = np.shape(action) == (1,) and abs(number) <= 1 + 1e-6
            choice = int(self.np_random.random() < (number + 1) / 2)
        else:
            choice = int(number) - self.first_action
            legal = number.is_integer() and 0 <= choice < self.model.n_actions
        if not legal:
            self.log.illegal.append(action)
            choice = min(max(choice, 0), self.model.n_actions - 1)
        elif self._masked and not self.model.mask[self.state, choice]:
            self.log.masked.append(action)
        outcomes = self._outcomes[self.state][choice]
        draw = self.np_random.random() if len(outcomes) > 1 else 0.0
        for chance, self.state, reward, terminated in outcomes:  # noqa: B007
            if (draw := draw - chance) < 0:
                break
        observation, info = self._observe()
        return observation, reward, terminated, False, info

    def rlplug_capability(self, kind: type) -> Any:
        if kind is FiniteModel and "model" in self.form.offers and not self.form.continuous:
            self.model.observations = self.form.observations(
                np.arange(self.model.n_states), self.model.n_states
            )
            return self.model
        return NoCritic() if kind is Critic and "critic" in self.form.offers else None

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        info = {"action_mask": self.model.mask[self.state].astype(np.int8)} if self._masked else {}
        return self._shown[self.state].copy() if self.form.one_hot else self.state, info


class FarTarget(gymnasium.Env[Any, Any]):
    """An action from 10 to 20, of which 12 is best. The episode is that one step."""

    metadata = {"gamma": 0.5, "max_episode_steps": 5}  # noqa: RUF012

    def __init__(self, form: Form, log: Log) -> None:
        self.form, self.log = form, log
        self.observation_space = form.observation_space(2)
        self.action_space = spaces.Box(10.0, 20.0, (1,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.form.observations(0, 2), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 10 <= (number := float(np.ravel(action)[0])) <= 20:
            self.log.illegal.append(action)
        return self.form.observations(1, 2), -((number - 12) ** 2) / 10, True, False, {}

    def rlplug_capability(self, kind: type) -> Any:
        return NoCritic() if kind is Critic and "critic" in self.form.offers else None
