"""Lets the scales follow what a learner meets, while its networks keep their meaning."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from torch import nn

import rlplug
from rlplug_deep.folding import first_layers, last_linear, substitute_inputs

MEMORY_SHARE, LEAST_MEMORY = 0.02, 2000
"""The scales forget over this share of the budget, or this many steps."""
CHANGES_A_MEMORY = 8
FIRST_STEPS = 500
"""Until then a network has learned too little to be worth preserving."""
MOST_STRETCH, MOST_SHIFT = 4.0, 4.0
"""More is the first move of a number that stood still, for which no weight was learned."""


class Rescaler:
    """As the inputs' scales change, the first layers change the other way.

    Without that, a policy would drift with the mean of the very states that it leads to. A network
    that cannot take up a change gets scales that never forget, and so soon settle.
    """

    def __init__(self, model: Any, scales: rlplug.Scales, scales_inputs: bool) -> None:
        self._model, self._scales, self._changed_at = model, scales, 0
        self._warm = False
        policy = model.policy
        kinds = {type(x) for n, x in policy.named_modules() if n.endswith("features_extractor")}
        # ARS keeps its weights apart from its network.
        plain = kinds <= {FlattenExtractor, CombinedExtractor} and not hasattr(model, "weights")
        self._categories = len(getattr(model.observation_space, "nvec", ()))
        self._first = first_layers(policy) if (scales_inputs or self._categories) and plain else {}
        self._layers = self._first if scales_inputs else {}
        biases = [getattr(layer, "bias", None) for layer in self._layers]
        biased = all(bias is not None and bias is not False for bias in biases)
        self._forgets = not scales_inputs or (bool(self._layers) and biased)

    @torch.no_grad()
    def set_first_weights(self) -> None:
        """Values start at 0, so that no advantage is made up. Units bend all over the inputs.

        With torch's or SB3's weights, a network of few inputs starts nearly linear.
        """
        policy = self._model.policy
        for layer in _value_layers(policy):
            for weights in layer.parameters():
                weights.zero_()
        for layer, width in self._first.items():
            if not isinstance(layer, nn.Linear) or layer in _last_layers(policy):
                continue
            # One category is a table already. Several must mix, or a maze cannot be told.
            if self._categories > 1:
                layer.weight.normal_(0, 2.5 / self._categories**0.5)
            elif not self._categories:
                gain = 1 + 2 / width
                layer.weight.normal_(0, gain / layer.in_features**0.5)
                layer.bias.normal_(0, 0.7 * gain)
        networks = dict(policy.named_children())
        for name, network in networks.items():
            if target := networks.get(f"{name}_target"):
                target.load_state_dict(network.state_dict())

    def start_warm(self) -> None:
        """The network is worth preserving from the first step on."""
        self._warm, self._scales.follows = True, not self._forgets

    @torch.no_grad()
    def follow(self, total: float) -> bool:
        """Between rounds, of a budget of `total` steps. It tells whether the units changed."""
        model, scales = self._model, self._scales
        if not self._forgets:
            return False
        scales.memory, steps = max(MEMORY_SHARE * total, LEAST_MEMORY), model.num_timesteps
        first = max(getattr(model, "learning_starts", 0), FIRST_STEPS)
        scales.follows = steps < first and not self._warm
        if scales.follows or steps < self._changed_at + scales.memory / CHANGES_A_MEMORY:
            return False
        old, new = scales.units, scales.measured()
        known = (old.factors > 0) & (new.factors > 0)
        slopes = np.divide(old.factors, new.factors, np.ones(len(known)), where=known)
        offsets = (new.centres - old.centres) * old.factors * known
        substitute_inputs(
            self._layers, np.minimum(slopes, MOST_STRETCH), offsets.clip(-MOST_SHIFT, MOST_SHIFT)
        )
        scales.units, self._changed_at = new, steps
        return True

    def state_dict(self) -> rlplug.State:
        return {"changed_at": self._changed_at, "warm": self._warm}

    def load_state_dict(self, state: rlplug.State) -> None:
        self._changed_at = state["changed_at"]
        if state.get("warm"):
            self.start_warm()


def _value_layers(policy: Any) -> list[nn.Linear]:
    """The last layer of each network that gives values."""
    networks = [getattr(policy, name, None) for name in ("value_net", "q_net", "quantile_net")]
    networks += getattr(getattr(policy, "critic", None), "q_networks", [])
    return [last_linear(network) for network in networks if network is not None]


def _last_layers(policy: Any) -> list[nn.Module]:
    """Without hidden layers, these are the first ones too."""
    actor = getattr(policy, "actor", None)
    heads = [
        getattr(policy, "action_net", None),
        *(getattr(actor, n, 0) for n in ("mu", "log_std")),
    ]
    found = [last_linear(head) for head in heads if isinstance(head, nn.Linear | nn.Sequential)]
    return [*found, *_value_layers(policy)]
