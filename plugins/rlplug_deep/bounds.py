"""Keeps an actor's outputs near the actions' bounds.

Past a bound all actions are clipped or squashed alike, so nothing else would pull them back.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import stable_baselines3
import torch

ADDITION = "The actor pays for outputs beyond the actions' bounds (bound_penalty)."
SQUASHED_REACH = 2.5
"""Its tanh is 0.987."""


@contextmanager
def bounded(layer: torch.nn.Module, reach: float, weight: float) -> Iterator[None]:
    """Any loss gains weight × the mean square of the layer's outputs' excess over ±reach."""

    def add_slopes(_: Any, __: Any, outputs: torch.Tensor) -> None:
        if outputs.requires_grad:
            excess = outputs.detach() - outputs.detach().clamp(-reach, reach)
            outputs.register_hook(lambda slopes: slopes + excess * (2 * weight / len(excess)))

    with layer.register_forward_hook(add_slopes) if weight else nullcontext():
        yield


class PPO(stable_baselines3.PPO):
    def __init__(self, *arguments: Any, bound_penalty: float = 0.0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.bound_penalty = bound_penalty

    def train(self) -> None:
        with bounded(self.policy.action_net, 1.0, self.bound_penalty):
            super().train()


class TD3(stable_baselines3.TD3):
    def __init__(self, *arguments: Any, bound_penalty: float = 0.0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.bound_penalty = bound_penalty

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        with bounded(self.actor.mu[-2], SQUASHED_REACH, self.bound_penalty):
            super().train(gradient_steps, batch_size)


class DDPG(TD3, stable_baselines3.DDPG):
    pass


def stock(algorithm: Any) -> Any:
    """The class without the penalty, which loads where rlplug is not installed."""
    return (
        getattr(stable_baselines3, algorithm.__name__)
        if algorithm in (PPO, TD3, DDPG)
        else algorithm
    )
