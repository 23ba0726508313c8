"""Many copies of a task's environment, stepped together."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from rlplug.core.capabilities import Dynamics
from rlplug.core.single_env import Clock, SingleEnv
from rlplug.core.spaces import each, show, stack, take
from rlplug.core.state import State, capture_attributes, child_seed, revive_attributes
from rlplug.errors import describe
from rlplug.mdp.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from rlplug.core.task import Task


class Batch(ABC):
    """Copies do not restart by themselves: after an end, read `observations`, then `restart`.

    A copy that the time limit cut may also go on, unless it `gave_up` by itself.
    """

    size: int
    gave_up: Bools

    @property
    @abstractmethod
    def observations(self) -> Any:
        """A fresh batch with the current observation of every copy."""

    @property
    @abstractmethod
    def masks(self) -> Bools | None: ...

    @property
    def exact(self) -> bool:
        """False once a resumed run could not go on from the very state that it had."""
        return True

    @abstractmethod
    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        """Step the copies `rows`, or all. Gives their rewards, terminations and truncations."""

    def imagine(self, actions: Any) -> tuple[Any, Bools] | None:
        """Observations and terminations of a step that is drawn but not taken, if possible."""
        return None

    @abstractmethod
    def restart(self, rows: Ints) -> None: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Release what the copies hold."""


class LoopBatch(Batch):
    """For any environment: a Python loop over the copies."""

    def __init__(self, task: "Task", size: int, seed: int, clock: Clock) -> None:
        self.size, self._masked = size, task.masked
        self.envs = [SingleEnv(task, child_seed(seed, row), clock) for row in range(size)]
        self.gave_up = np.zeros(size, bool)
        self._started = False

    @property
    def observations(self) -> Any:
        self._start()
        return stack([env.observation for env in self.envs])

    @property
    def masks(self) -> Bools | None:
        self._start()
        return np.array([env.action_masks() for env in self.envs]) if self._masked else None

    @property
    def exact(self) -> bool:
        return all(env.exact for env in self.envs)

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        self._start()
        envs = self.envs if rows is None else [self.envs[row] for row in rows]
        if isinstance(actions, np.ndarray):
            actions = (
                actions.tolist() if actions.ndim == 1 and actions.dtype.kind == "i" else actions
            )
        else:
            actions = [take(actions, row) for row in range(len(envs))]
        outcomes = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        _, rewards, terminated, truncated, _ = zip(*outcomes, strict=True)
        self.gave_up = np.array([env.gave_up for env in self.envs])
        return np.array(rewards), np.array(terminated), np.array(truncated)

    def restart(self, rows: Ints) -> None:
        self._start()
        for row in rows:
            self.envs[row].reset()

    def state(self) -> State:
        return {"envs": [env.state() for env in self.envs]}

    def restore(self, state: State) -> None:
        for env, saved in zip(self.envs, state["envs"], strict=True):
            env.restore(saved)
        self._started = False

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _start(self) -> None:
        if not self._started:
            self._started = True
            for env in self.envs:
                if not env.running:
                    env.reset()


class DynamicsBatch(Batch):
    """For an environment that offers `Dynamics`: no loop."""

    def __init__(
        self, task: "Task", dynamics: Dynamics, size: int, seed: int, clock: Clock
    ) -> None:
        self.size, self._task, self._dynamics, self._clock = size, task, dynamics, clock
        self.rng = np.random.default_rng(seed)
        self.states = dynamics.initial(size, self.rng)
        self.elapsed = np.zeros(size, np.int64)
        self.gave_up = np.zeros(size, bool)

    @property
    def observations(self) -> Any:
        observations = each(np.array, self._dynamics.observe(self.states))
        each(lambda part: self._check_finite("observation", part), observations)
        return self._task.encode(observations)

    @property
    def masks(self) -> Bools | None:
        return self._dynamics.masks(self.states) if self._task.masked else None

    def step(self, actions: Any, rows: Ints | None = None) -> tuple[Floats, Bools, Bools]:
        chosen = slice(None) if rows is None else rows
        self._clock.steps += self.size if rows is None else len(rows)
        try:
            outcome = self._dynamics.step(self.states[chosen], self._task.decode(actions), self.rng)
        except Exception as error:
            raise self._clock.fault(self._task.name, f"raised {describe(error)}") from error
        self.states[chosen], rewards, terminated = outcome
        self.elapsed[chosen] += 1
        self._check_finite("reward", rewards)
        return rewards, terminated, ~terminated & (self.elapsed[chosen] >= self._task.horizon)

    def imagine(self, actions: Any) -> tuple[Any, Bools]:
        states, _, terminated = self._dynamics.step(
            self.states, self._task.decode(actions), self.rng
        )
        return self._task.encode(self._dynamics.observe(states)), terminated

    def restart(self, rows: Ints) -> None:
        if len(rows):
            self.states[rows] = self._dynamics.initial(len(rows), self.rng)
            self.elapsed[rows] = 0

    def state(self) -> State:
        return capture_attributes(self, ["rng", "states", "elapsed"])

    def restore(self, state: State) -> None:
        revive_attributes(self, {name: state[name] for name in ["rng", "states", "elapsed"]})

    def _check_finite(self, name: str, values: Any) -> None:
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            value = show(values[np.argwhere(~finite)[0, 0]])
            raise self._clock.fault(
                self._task.name, f"returned the {name} {value}: it is not finite"
            )
