"""Two prediction tasks for function approximation: a one-way chain, and Baird's counterexample."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

import rlplug
from rlplug_classic.random_walk import RowOfStates


class Chain(RowOfStates):
    """Each state leads to the next, and the last pays 1 and ends. γ = 1, so every value is 1."""

    class Config(rlplug.Config):
        states: int = Field(10, ge=1, le=1001)
        """The length of the chain."""
        features: Literal["one-hot", "ramp"] = "one-hot"
        """`ramp` is the single feature 1, 2, 3, …, which cannot fit the values."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.config = self.Config.checked(options, "chain")
        last = self.config.states - 1
        table = [[[(1.0, min(s + 1, last), float(s == last), s == last)]] for s in range(last + 1)]
        super().__init__(rlplug.FiniteModel.from_table(table), 1.0, render_mode)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.Features and self.config.features == "ramp":
            return rlplug.Features(lambda states: states[:, None] + 1.0)
        return super().rlplug_capability(kind)


class Baird(RowOfStates):
    """Seven states all lead to the last, for no reward; γ = 0.99. Sutton & Barto, section 11.2.

    The features give vᵢ = 2wᵢ + w₈ for i ≤ 6, and v₇ = w₇ + 2w₈. Starts are uniform and the time
    limit is 1, so all states are updated equally often, which is off-policy: semi-gradient TD
    diverges. With a long time limit, the updates are on-policy and it does not.
    """

    Config = rlplug.Config

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.Config.checked(options, "baird")
        model = rlplug.FiniteModel.from_table(
            [[[(1.0, 6, 0.0, False)]]] * 7, start=np.full(7, 1 / 7)
        )
        super().__init__(model, 0.99, render_mode, max_episode_steps=1)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.Features:
            rows = np.column_stack([np.diag([2.0] * 6 + [1.0]), [1.0] * 6 + [2.0]])
            return rlplug.Features(lambda states: rows[states], np.array([1.0] * 6 + [10.0, 1.0]))
        return super().rlplug_capability(kind)
