"""Adam for small networks, where torch's own spends most of its time outside the arithmetic."""

from collections.abc import Iterable
from typing import Any

import torch


class LeanAdam:
    """The arithmetic of `torch.optim.Adam(fused=True)`.

    Not being a `torch.optim.Optimizer` saves its checks on every step, and a second of imports.
    """

    def __init__(
        self,
        params: Iterable[torch.Tensor],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        self._params = list(params)
        self.param_groups = [{"params": self._params, "lr": lr}]
        self._constants = {
            "beta1": betas[0],
            "beta2": betas[1],
            "eps": eps,
            "weight_decay": weight_decay,
        }
        self._moments: dict[int, list[torch.Tensor]] = {}

    def zero_grad(self, set_to_none: bool = True) -> None:
        for param in self._params:
            param.grad = None

    def step(self) -> None:
        rows = []
        for index, param in enumerate(self._params):
            if (gradient := param.grad) is not None:
                if index not in self._moments:
                    self._moments[index] = [
                        torch.zeros_like(param),
                        torch.zeros_like(param),
                        param.new_zeros(()),
                    ]
                rows.append((param, gradient, *self._moments[index]))
        params, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
        settings: Any = self._constants | {
            "lr": self.param_groups[0]["lr"],
            "amsgrad": False,
            "maximize": False,
        }
        with torch.no_grad():
            torch._foreach_add_(steps, 1)
            torch._fused_adam_(params, gradients, means, squares, [], steps, **settings)

    def state_dict(self) -> dict[str, Any]:
        return {"moments": self._moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._moments = {}
        for index, moments in state["moments"].items():
            param = self._params[index]
            # The fused kernel checks no sizes.
            if [moment.shape for moment in moments] != [param.shape, param.shape, ()]:
                raise ValueError("the optimiser's state does not fit the network")
            self._moments[index] = [moment.to(param).contiguous() for moment in moments]
