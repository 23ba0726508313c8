"""Keeps SB3's own PPO, VPG and DQN to the legal actions, while they learn.

An illegal action's logit or value is replaced, so that it is never drawn, never the best, and gets
no slope. Huang and Ontañón, 2020. The networks stay SB3's, so both engines share their files.
"""

from collections import namedtuple
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

import rlplug

ILLEGAL = np.float32(-1e30)
"""Finite, since it meets factors of 0 in an entropy and in a last step's target."""


class Veto:
    """A forward hook that masks a network's next outputs only: scoring uses that network too."""

    def __init__(self) -> None:
        self.masks: Any = None

    def __call__(self, _: Any, __: Any, outputs: torch.Tensor) -> torch.Tensor | None:
        masks, self.masks = self.masks, None
        if masks is None:
            return None
        return outputs.masked_fill(~torch.as_tensor(masks, device=outputs.device), float(ILLEGAL))


@contextmanager
def masked_rollouts(model: Any, practice: rlplug.Practice) -> Iterator[None]:
    """An action is learned from under the mask that it was drawn under."""
    buffer, veto, draw = model.rollout_buffer, Veto(), model.rollout_buffer._get_samples
    kept = np.empty((model.n_steps, model.n_envs, model.action_space.n), bool)

    def note(*_: Any) -> None:
        veto.masks = kept[buffer.pos] = practice.masks

    def get_samples(rows: rlplug.Ints, *arguments: Any, **options: Any) -> Any:
        copies, steps = np.divmod(rows, model.n_steps)
        veto.masks = kept[steps, copies]
        return draw(rows, *arguments, **options)

    def recall_masks(rows: slice) -> None:
        veto.masks = kept.reshape(-1, kept.shape[2])[rows]

    with (
        model.policy.register_forward_pre_hook(note),
        model.policy.action_net.register_forward_hook(veto),
        _replaced(buffer, _get_samples=get_samples),
        _replaced(model, recall_masks=recall_masks),
    ):
        yield


@contextmanager
def masked_replay(model: Any, practice: rlplug.Practice) -> Iterator[None]:
    """Exploration, the greedy action and the target's maximum range over the legal actions."""
    buffer, acting, aiming = model.replay_buffer, Veto(), Veto()
    keep, draw, sample = buffer.add, buffer._get_samples, buffer.sample

    def sample_action(learning_starts: int, *_: Any) -> tuple[rlplug.Array, rlplug.Array]:
        chance: Any = np.random
        if model.num_timesteps < learning_starts or chance.rand() < model.exploration_rate:
            actions = rlplug.draw_actions(practice.masks.astype(float), chance)
        else:
            acting.masks = practice.masks
            actions = model.policy.predict(model._last_obs)[0]
        return actions, actions

    def add(*transition: Any) -> None:
        buffer.next_masks[buffer.pos] = practice.reached_masks
        keep(*transition)

    def get_samples(steps: rlplug.Ints, *arguments: Any, **options: Any) -> Any:
        masks = buffer.next_masks[_last_steps(buffer, steps)]
        drawn = draw(steps, *arguments, **options)
        return _with_masks(drawn._fields)(*drawn, masks)

    def sample_and_veto(*arguments: Any, **options: Any) -> Any:
        drawn = sample(*arguments, **options)
        aiming.masks = drawn.next_masks
        return drawn

    with (
        model.q_net.register_forward_hook(acting),
        model.q_net_target.register_forward_hook(aiming),
        _replaced(buffer, add=add, _get_samples=get_samples, sample=sample_and_veto),
        _replaced(model, _sample_action=sample_action),
    ):
        yield


def _last_steps(buffer: Any, steps: rlplug.Ints) -> tuple[rlplug.Ints, rlplug.Ints]:
    """Where the transitions end that SB3 is about to draw. It does not tell, so this peeks."""
    before = np.random.get_state()
    copies = np.random.randint(0, buffer.n_envs, len(steps))
    np.random.set_state(before)
    newest = (buffer.pos - 1) % buffer.buffer_size
    for _ in range(getattr(buffer, "n_steps", 1) - 1):
        goes_on = (buffer.dones[steps, copies] == 0) & (steps != newest)
        steps = (steps + goes_on) % buffer.buffer_size
    return steps, copies


@cache
def _with_masks(fields: tuple[str, ...]) -> Any:
    """As a field, the masks stay with their rows where a tempered buffer drops some."""
    return namedtuple("MaskedSamples", [*fields, "next_masks"])


@contextmanager
def _replaced(owner: Any, **methods: Any) -> Iterator[None]:
    before = {name: getattr(owner, name, None) for name in methods}
    vars(owner).update(methods)
    try:
        yield
    finally:
        vars(owner).update(before)
