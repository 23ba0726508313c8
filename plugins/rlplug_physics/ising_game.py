"""Which way will a lattice order? A prediction task."""

from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

import rlplug
from rlplug_physics import lattice


class IsingGame(rlplug.ModelEnv):
    """A lattice starts at random, and is updated one site a step until all spins agree.

    All up pays +1 and all down −1. At temperature 0, frozen stripes are a draw. There is one action
    and γ = 1, so a state's value is the chance that up wins, minus the chance that down does.
    Its linear features are 1 and the magnetisation.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 12}  # noqa: RUF012

    class Config(rlplug.Config):
        size: int = Field(3, ge=3, le=4)
        """The lattice's side."""
        temperature: float = Field(1.5, ge=0)
        """In units of the coupling."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        config = self.Config.checked(options, "ising-game")
        model = _model(config.size, config.temperature)
        space = spaces.MultiBinary([config.size] * 2)
        super().__init__(model, 1.0, render_mode, observation_space=space, max_episode_steps=5000)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.Features:
            return rlplug.Features(lambda lattices: magnetisation(lattices)[:, None] ** [0, 1])
        if kind is rlplug.PolicyPicture:
            return ShortcutPicture(magnetisation(self.model.observations))
        return super().rlplug_capability(kind)

    def text(self) -> str:
        return lattice.lattice_text(self.model.observations[self.state])

    def picture(self) -> rlplug.Array:
        return lattice.lattice_picture(self.model.observations[self.state])


def magnetisation(lattices: rlplug.Array) -> rlplug.Floats:
    return np.asarray(2 * lattices.mean(axis=(1, 2)) - 1)


@lru_cache(maxsize=2)
def _model(size: int, temperature: float) -> rlplug.FiniteModel:
    codes = np.arange(2 ** (size**2))
    following, chances = lattice.one_update(codes, size, temperature)
    prize = (codes == codes[-1]) * 1.0 - (codes == 0)
    over = (prize != 0) | ~chances[:, :-1].any(axis=1)
    # A lattice that starts decided pays on its first step.
    chances[over] = np.arange(size**2 + 1) == size**2
    state, column = np.nonzero(chances)
    to = following[state, column]
    return rlplug.FiniteModel.from_outcomes(
        state,
        0 * state,
        chances[state, column],
        to,
        prize[to],
        over[to],
        shape=(len(codes), 1),
        start=np.full(len(codes), 1 / len(codes)),
        observations=lattice.lattices_of(codes, size),
    )


class ShortcutPicture(rlplug.PolicyPicture):
    """Shows that the value is nearly a function of the magnetisation alone."""

    def __init__(self, magnetisations: rlplug.Floats) -> None:
        self.m = magnetisations

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        assert learned.values is not None
        levels, level = np.unique(self.m, return_inverse=True)
        rng = np.random.default_rng(0)
        shown = np.concatenate(
            [rng.permutation(np.flatnonzero(level == n))[:150] for n in range(len(levels))]
        )
        panels = {"exact": learned.values, "learned": learned.estimates}
        drawn = {name: values for name, values in panels.items() if values is not None}
        for axes, (name, values) in zip(
            figure.subplots(1, len(drawn), sharey=True, squeeze=False)[0],
            drawn.items(),
            strict=True,
        ):
            jitter = rng.uniform(-0.2, 0.2, len(shown)) * (levels[1] - levels[0])
            axes.plot(
                self.m[shown] + jitter, values[shown], ".", ms=2.5, alpha=0.5, label="a lattice"
            )
            best = np.bincount(level, learned.values) / np.bincount(level)
            axes.plot(levels, best, "k-", lw=1, label="best function of m")
            share = 1 - np.var(
                values - (np.bincount(level, values) / np.bincount(level))[level]
            ) / (np.var(values) or 1)
            axes.set(xlabel="magnetisation m", title=f"{name} values: m explains {share:.1%}")
        figure.axes[0].set_ylabel("P(up wins) − P(down wins)")
        figure.axes[0].legend(markerscale=3)
