"""Small torch networks for the studies' supervised baselines."""

from collections.abc import Callable
from itertools import pairwise
from time import perf_counter

import torch
from torch import nn


def network(*sizes: int) -> nn.Sequential:
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.Tanh())]
    return nn.Sequential(*layers[:-1])


def fit(net: nn.Module, loss: Callable[[], torch.Tensor], updates: int, rate: float) -> float:
    """Adam, with a rate that falls to 0. Gives the seconds that it took."""
    optimizer = torch.optim.Adam(net.parameters(), rate, fused=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    started = perf_counter()
    try:
        for update in range(updates):
            optimizer.param_groups[0]["lr"] = rate * (1 - update / updates)
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()
    finally:
        torch.set_num_threads(threads)
    return perf_counter() - started
