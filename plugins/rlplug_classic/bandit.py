"""The k-armed bandit."""

from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

import rlplug
from rlplug_classic.row_picture import row_of_lamps

QUANTILES, PULLS = 64, 1000
MOST_ARMS = 100_000


class Bandit(rlplug.ModelEnv):
    """Each action pulls an arm, which pays its own mean plus noise. Sutton & Barto, chapter 2.

    γ = 0, so a policy's value is its mean reward. An episode has 1,000 pulls. The defaults are one
    problem of the book's ten-armed testbed. Normal noise takes one of 64 equally likely values.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 3}  # noqa: RUF012

    class Config(rlplug.Config):
        arms: int = Field(10, ge=1, le=MOST_ARMS)
        """How many arms are drawn, where `means` is not given."""
        means: tuple[float, ...] | None = Field(None, min_length=1, max_length=MOST_ARMS)
        """The mean reward of each arm. By default they are drawn at random."""
        draw: int = Field(0, ge=0)
        """Each number gives other random means."""
        rewards: Literal["normal", "bernoulli"] = "normal"
        """With `bernoulli` an arm pays 1 with the chance of its mean, and else 0."""
        noise: float = Field(1.0, ge=0)
        """The standard deviation of normal rewards."""
        bandits: int = Field(1, ge=1, le=10_000)
        """Independent bandits, which are played in turn. The observation tells which is next."""

        @model_validator(mode="after")
        def _chances_are_chances(self) -> Self:
            if self.rewards == "bernoulli" and not all(0 <= m <= 1 for m in self.means or ()):
                raise ValueError("with bernoulli rewards, each mean must be from 0 to 1")
            return self

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        c = self.Config.checked(options, "bandit")
        shape, rng = (c.bandits, len(c.means or ()) or c.arms), np.random.default_rng(c.draw)
        rlplug.FiniteModel.check_size(shape[0] * shape[1] * QUANTILES)
        drawn = rng.standard_normal(shape) if c.rewards == "normal" else rng.random(shape)
        means = (np.broadcast_to(c.means, shape) if c.means else drawn).reshape(-1, 1)
        if c.rewards == "normal":
            noise = np.array(
                [NormalDist().inv_cdf((n + 0.5) / QUANTILES) for n in range(QUANTILES)]
            )
            rewards = means + c.noise * noise / noise.std()
            chances = np.full(rewards.shape, 1 / QUANTILES)
        else:
            rewards, chances = np.tile([0.0, 1.0], means.shape), np.hstack([1 - means, means])
        states, actions = np.divmod(np.arange(len(means)).repeat(rewards.shape[1]), shape[1])
        columns = states, actions, chances.ravel(), (states + 1) % c.bandits, rewards.ravel()
        model = rlplug.FiniteModel.from_outcomes(
            *columns,
            np.zeros(len(states), bool),
            shape=shape,
            start=np.full(c.bandits, 1 / c.bandits),
        )
        rounds = -(-PULLS // c.bandits)
        super().__init__(model, 0.0, render_mode, max_episode_steps=rounds * c.bandits)

    def picture(self) -> rlplug.Array:
        """The arm that was pulled is lit."""
        if self.last_step is None:
            return row_of_lamps(self.model.n_actions, range(0), "no arm has been pulled")
        arm, reward = int(self.last_step[0]), self.last_step[1]
        return row_of_lamps(self.model.n_actions, range(arm, arm + 1), f"arm {arm}: {reward:+.2f}")

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.PolicyPicture and self.model.n_states == 1:
            return ArmsPicture(self.model.expected_reward[0])
        return super().rlplug_capability(kind)


class ArmsPicture(rlplug.PolicyPicture):
    def __init__(self, means: rlplug.Floats) -> None:
        self._means = means

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        assert learned.probabilities is not None
        arms, (values, choices) = np.arange(len(self._means)), figure.subplots(1, 2)
        values.plot(arms, self._means, "k_", ms=14, mew=2, label="exact")
        if learned.own_action_values and learned.action_values is not None and not learned.gamma:
            values.plot(arms, learned.action_values[0], "o", label="learned")
        values.set(xlabel="arm", ylabel="mean reward")
        values.legend()
        choices.bar(arms, learned.probabilities[0])
        choices.set(xlabel="arm", ylabel="the policy's chance of pulling it", ylim=(0, 1))
        for axes in (values, choices):
            axes.xaxis.get_major_locator().set_params(integer=True)
