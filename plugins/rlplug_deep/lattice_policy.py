"""A policy for periodic lattices, in which each action belongs to one block of sites."""

import math
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import rlplug


def lattice_arguments(
    task: rlplug.Task, channels: tuple[int, ...], activation: type[nn.Module]
) -> dict[str, Any]:
    shape, across = list(task.observation_space.shape or ()), math.isqrt(task.n_actions)
    square = (
        len(shape) == 2 and shape[0] == shape[1] and isinstance(task.action_space, spaces.Discrete)
    )
    if not (square and channels and across**2 == task.n_actions and shape[0] % across == 0):
        raise rlplug.InputError(
            "network=lattice needs a square lattice to observe, an action for each of its k × k"
            " blocks, and at least one layer."
        )
    sizes = {"side": shape[0], "across": across, "channels": channels, "activation": activation}
    return {
        "features_extractor_class": Blocks,
        "features_extractor_kwargs": sizes,
        "net_arch": [],
        "ortho_init": False,
    }


class Blocks(BaseFeaturesExtractor):
    """Circular 3 × 3 convolutions over the blocks' means.

    Gives a logit for each, then pooled channels.
    """

    def __init__(
        self,
        space: spaces.Box,
        side: int,
        across: int,
        channels: tuple[int, ...],
        activation: type[nn.Module],
    ) -> None:
        super().__init__(space, across**2 + channels[-1])
        self.side, self.across = side, across
        layers: list[nn.Module] = []
        for before, after in zip((1, *channels), channels, strict=False):
            layers += [
                nn.Conv2d(before, after, 3, padding=1, padding_mode="circular"),
                activation(),
            ]
        self.layers, self.logit = nn.Sequential(*layers), nn.Conv2d(channels[-1], 1, 1)

    def forward(self, sites: torch.Tensor) -> torch.Tensor:
        means = nn.functional.avg_pool2d(
            sites.view(-1, 1, self.side, self.side), self.side // self.across
        )
        maps = self.layers(2 * means - 1)
        return torch.cat([self.logit(maps).flatten(1), maps.mean(dim=(2, 3))], dim=1)


class Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, self.columns]


class LatticePolicy(ActorCriticPolicy):
    def _build(self, lr_schedule: Any) -> None:
        self._build_mlp_extractor()
        blocks = spaces.flatdim(self.action_space)
        self.action_net = Columns(slice(blocks))
        pooled = (
            Columns(slice(blocks, None)),
            nn.Linear(self.features_dim - blocks, 32),
            self.activation_fn(),
        )
        self.value_net = nn.Sequential(*pooled, nn.Linear(32, 1))  # type: ignore[assignment]
        options: Any = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)
