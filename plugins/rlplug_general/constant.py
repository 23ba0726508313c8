"""A prescribed control: the same action, whatever is observed."""

import logging
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug_general.constant_value import estimate_value

MAX_CHOICES = 4096
ROUNDS = 6
LAST_RADIUS = 0.02


class Constant(rlplug.Agent):
    """Plays `action` or, without one, searches for the constant action of the highest value.

    In each round, all candidates play the same episodes, so that luck cancels. Discrete actions
    are halved from round to round. Continuous ones are drawn ever closer around the best so far.
    """

    needs = ("bounded-actions",)
    learns = False
    saved = ("best", "candidates", "scores", "rounds", "round_seed")

    class Config(rlplug.Config):
        action: Any = None
        """A number, a list of numbers, or the label of an action."""

    def setup(self) -> None:
        space = self.task.action_space
        self.codec = rlplug.Codec.of(space)
        self.rounds, self.round_seed, self.scores = 0, 0, np.zeros((0, 2))
        if self.codec is None and not isinstance(space, spaces.Box):
            raise rlplug.InputError(
                f"constant needs a finite space or a Box of actions, not {space}."
            )
        if self.config.action is not None:
            self.best = self.candidates = self._given(self.config.action)
        elif self.codec is None:
            self.best = self.candidates = np.array([space.low / 2 + space.high / 2], np.float64)
        elif self.codec.size > MAX_CHOICES:
            raise rlplug.InputError(
                f"there are over {MAX_CHOICES:,} actions to try. Give one: --set action=…"
            )
        else:
            self.best, self.candidates = np.array([0]), np.arange(self.codec.size)

    def default_steps(self) -> int:
        if self.config.action is not None:
            return 0
        if self.codec:
            # Enough to try each action once.
            return max(300_000, min(self.codec.size * self.task.objective.steps, 5_000_000))
        return 20_000_000 if self.task.get(rlplug.Dynamics) else 300_000

    def restore(self, state: rlplug.State) -> None:
        super().restore(state)
        if self.scores.ndim == 1:
            # Runs of format 1 hold cut returns, so their round starts again.
            self.scores = np.zeros((0, 2))

    def learn(self, budget: rlplug.Budget) -> None:
        while (
            self.config.action is None
            and budget.remaining
            and not (self.codec and len(self.candidates) == 1)
        ):
            if not len(self.scores):
                self._start_round(budget.progress)
            steps = budget.total // (ROUNDS * len(self.candidates))
            estimate = estimate_value(
                self.task,
                partial(self._actions, self.candidates[len(self.scores)]),
                min(max(steps, 1), budget.remaining),
                self.round_seed,
            )
            self.scores = np.append(self.scores, [[estimate.value, estimate.at_horizon]], axis=0)
            ranked = self.candidates[np.lexsort(-self.scores.T[::-1])]
            if len(ranked) == len(self.candidates):
                self.best, self.candidates = ranked[:1], ranked[: (len(ranked) + 1) // 2]
                self.rounds, self.scores = self.rounds + 1, np.zeros((0, 2))
            elif not self.rounds:
                self.best = ranked[:1]
            budget.spend(estimate.steps)
        if not self.rounds and len(self.scores):
            logging.getLogger("rlplug").warning(
                "constant tried only %d of %d actions. Give it more --steps.",
                len(self.scores),
                len(self.candidates),
            )

    def policy(self, rng: np.random.Generator) -> rlplug.Policy:
        return lambda observations: self._actions(self.best[0], rlplug.batch_size(observations))

    def parameters(self) -> rlplug.State:
        return {"best": self.best}

    def metrics(self) -> dict[str, float]:
        """The action, for the summary."""
        action = self._actions(self.best[0], 1)
        numbers = np.ravel(action) if isinstance(action, np.ndarray) else self.best
        return {
            "action" if len(numbers) == 1 else f"action_{n}": x for n, x in enumerate(numbers[:16])
        }

    def _start_round(self, progress: float) -> None:
        self.round_seed = int(self.rng.integers(2**62))
        if self.codec is None:
            space = self.task.action_space
            size = self.best[0].size
            offsets = (
                np.linspace(-1, 1, 9)
                if size == 1
                else self.rng.uniform(-1, 1, (8 + 4 * size, size))
            )
            offsets[len(offsets) // 2] = 0.0
            reach = (space.high / 2 - space.low / 2) * LAST_RADIUS**progress
            self.candidates = np.clip(
                self.best + reach * offsets.reshape(-1, *space.shape), space.low, space.high
            )

    def _actions(self, candidate: Any, count: int) -> Any:
        copies = np.repeat(np.asarray(candidate)[None], count, axis=0)
        return (
            self.codec.decode_batch(copies)
            if self.codec
            else copies.astype(self.task.action_space.dtype)
        )

    def _given(self, action: Any) -> rlplug.Array:
        space, model = self.task.action_space, self.task.get(rlplug.FiniteModel)
        labels = list(model.action_labels or []) if model else []
        try:
            if str(action) in labels:
                return np.array([labels.index(str(action))])
            if self.codec:
                return np.array(
                    [
                        self.codec.encode(
                            np.broadcast_to(action, space.shape) if space.shape else action
                        )
                    ]
                )
            numbers = np.broadcast_to(np.asarray(action, np.float64), space.shape)
            if numbers.astype(space.dtype) in space:
                return numbers[None].copy()
        except (KeyError, TypeError, ValueError):
            pass
        choices = f" Its actions: {', '.join(labels)}." if labels else ""
        raise rlplug.InputError(
            f"action={action} is not in {space}, the actions of {self.task.name}.{choices}"
        )
