"""A network u(t) for the harmonic oscillator, trained three ways, beside an autoregressive one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import rlplug
from rlplug_studies.fitting import fit, network

STEPS, UPDATES, RATE = 50, 2000, 0.01


def compare_networks(study: rlplug.Study, axes: Any, turn: rlplug.Array) -> None:
    """No value is expected of these, so they are notes."""
    path = torch.tensor(
        np.array([np.linalg.matrix_power(turn, n)[:, 0] for n in range(STEPS + 1)]),
        dtype=torch.float32,
    )
    times, step = torch.linspace(-3, 3, STEPS)[:, None], torch.tensor(turn.T, dtype=torch.float32)

    def residual(net: Any, one_sided: bool) -> Any:
        u = net(times)
        earlier = torch.cat([path[:1], u[:-1].detach() if one_sided else u[:-1]])
        return (u - earlier @ step).square().mean()

    losses: dict[str, Callable[[Any], Any]] = {
        "supervised": lambda net: (net(times) - path[1:]).square().mean(),
        "residual, full gradient": partial(residual, one_sided=False),
        "residual, one-sided": partial(residual, one_sided=True),
        "autoregressive": lambda net: (net(path[:-1]) - path[1:]).square().mean(),
    }
    for name, loss in losses.items():
        torch.manual_seed(0)
        net = network(2 if name == "autoregressive" else 1, 32, 32, 2)
        fit(net, partial(loss, net), UPDATES, RATE)
        with torch.no_grad():
            predicted = _rolled_out(net, path[0]) if name == "autoregressive" else net(times)
        study.data[f"oscillator, {name}"] = errors = (predicted - path[1:]).norm(dim=1).numpy()
        study.notes[f"oscillator network, {name}: RMS error"] = float(np.sqrt(np.mean(errors**2)))
        axes.plot(range(1, STEPS + 1), errors, label=name)
    rlplug.log_scale(axes, "y")
    axes.set(xlabel="time step", ylabel=f"a network's error after {UPDATES:,} updates")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _rolled_out(net: Any, state: torch.Tensor) -> torch.Tensor:
    return torch.stack([state := net(state) for _ in range(STEPS)])
