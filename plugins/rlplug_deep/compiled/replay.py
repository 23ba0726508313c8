"""Writes to and draws from the arrays of SB3's replay buffer."""

from typing import Any, NamedTuple

import numpy as np

from rlplug import Array, Bools
from rlplug_deep.compiled.compiling import kernel
from rlplug_deep.compiled.features import Features
from rlplug_deep.tempering import weights_of

UNSCALED = (0.0, 0.0, 1.0, np.inf)


class Batch(NamedTuple):
    features: Array
    actions: Array
    rewards: Array
    discounts: Array
    """γⁿ after n rewards, or 0 where the episode ended."""
    next_features: Array


class Replay:
    def __init__(
        self, model: Any, normaliser: Any, features: Features, tempered_numbers: int
    ) -> None:
        self._buffer, self._numbers = model.replay_buffer, tempered_numbers
        self._features = features
        self._scales = normaliser.scales if normaliser.norm_reward else None
        self._gamma, self._n_steps, self._copies = model.gamma, model.n_steps, model.n_envs
        # A step of a copy is the row step × copies + copy.
        names = ("observations", "actions", "next_observations", "rewards", "dones", "timeouts")
        self._inputs, self._actions, self._reached, *self._outcomes = (
            array.reshape(-1, *array.shape[2:])
            for array in (getattr(self._buffer, n) for n in names)
        )

    def add(
        self, inputs: Array, actions: Array, rewards: Array, done: Bools, cut: Bools, reached: Array
    ) -> None:
        buffer, at = self._buffer, self._buffer.pos
        buffer.observations[at], buffer.next_observations[at] = inputs, reached
        buffer.actions[at], buffer.rewards[at] = actions, rewards
        buffer.dones[at], buffer.timeouts[at] = done, cut
        buffer.pos = (at + 1) % buffer.buffer_size
        buffer.full |= not buffer.pos

    def next_masks(self) -> Bools:
        """A column for each transition of the last sample, to go with its `next_features`."""
        masks = self._buffer.next_masks
        return np.asarray(masks.reshape(-1, masks.shape[2]).take(self._last, 0).T)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        buffer, features = self._buffer, self._features
        drawn = size * (2 if self._numbers else 1)
        rows = (rng.random(drawn) * (buffer.size() * self._copies)).astype(np.intp)
        if self._numbers:
            weights = weights_of(features(self._inputs.take(rows, 0)).T, self._numbers) ** 2
            rows = rows[np.argpartition(rng.standard_exponential(drawn) / weights, size)[:size]]
        last, (rewards, discounts) = rows.copy(), np.empty((2, size), np.float32)
        steps = (self._n_steps, self._copies, (buffer.pos - 1) % buffer.buffer_size)
        scales = self._scales
        units = (*scales.units[2:], scales.reward_limit) if scales else UNSCALED
        _follow(*self._outcomes, *steps, self._gamma, units, last, rewards, discounts)
        self._last = last
        return Batch(
            features(self._inputs.take(rows, 0)),
            self._actions.take(rows, 0).T.copy(),
            rewards,
            discounts,
            features(self._reached.take(last, 0)),
        )


@kernel(
    "void(f8[::1], f4[::1], f4[::1], i8, i8, i8, f8, UniTuple(f8, 4), intp[::1], f4[::1], f4[::1])"
)
def _follow(
    rewards: Any,
    done: Any,
    cut: Any,
    n_steps: int,
    copies: int,
    newest: int,
    gamma: float,
    units: tuple[float, float, float, float],
    rows: Any,
    sums: Any,
    discounts: Any,
) -> None:
    """Sum up to `n_steps` scaled rewards from each row, and move it on to the last of them."""
    each, last, factor, limit = units
    for sample in range(len(rows)):
        row, earned, discount = rows[sample], 0.0, 1.0
        for taken in range(1, n_steps + 1):
            ended, scaled = done[row] and not cut[row], factor * (rewards[row] - each)
            earned += discount * (min(max(scaled, -limit), limit) - factor * last * ended)
            discount *= gamma
            if taken == n_steps or done[row] or row // copies == newest:
                break
            row = (row + copies) % len(rewards)
        rows[sample], sums[sample], discounts[sample] = row, earned, 0.0 if ended else discount
