"""A swimmer in turbulence."""

from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

import rlplug
from rlplug_physics.swimmer_flows import (
    MAX_GAIN,
    ArnoldBeltramiChildress,
    BatchelorKraichnan,
    Physics,
)
from rlplug_physics.swimmer_picture import Camera, GainPicture
from rlplug_physics.swimmer_theory import SwimmerCritic, SwimmerOptimum


class Swimmer(rlplug.DynamicsEnv):
    """Stay near a drifting target in a chaotic flow, at little effort.

    The task of Koh, Pagnier and Chertkov, Phys. Rev. Research 7, 013121. With s the swimmer's
    position minus the target's, the action is a gain φ in [0, 2], and it swims at −φs. A step
    pays −Δ (φ² + β) |s|². The observation is s, in the ABC flow the relative flow velocity, and
    the share of time left. γ = 1, and the episode terminates at the horizon.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    class Config(rlplug.Config):
        flow: Literal["bk", "abc"] = "bk"
        """Batchelor-Kraichnan, whose optimum is known, or Arnold-Beltrami-Childress."""
        variant: Literal["default", "koh2025"] = "default"
        """koh2025 follows the authors' own simulators. No optimum is known for it."""
        dim: int | None = Field(None, ge=2, le=3)
        """2 or 3. By default 2 for bk; abc has 3."""
        strain: float = Field(0.1, ge=0, le=10)
        """The strength D of the bk flow. In abc it only sets the critic."""
        beta: float = Field(0.1, ge=0)
        """The price β of distance, against that of effort."""
        kappa: float | None = Field(None, ge=0)
        """The diffusivity κ. By default 0.01, and 0.001 for abc and koh2025."""
        dt: float = Field(0.1, gt=0, le=1)
        """The duration Δ of a step."""
        horizon: int = Field(100, ge=1, le=100_000)
        """The steps of an episode."""

        @model_validator(mode="after")
        def _abc_has_three_dimensions(self) -> Self:
            if self.flow == "abc" and self.dim == 2:
                raise ValueError("the abc flow has three dimensions, so leave dim out")
            return self

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.config = c = self.Config.checked(options, "swimmer")
        self.solvable = (c.flow, c.variant) == ("bk", "default")
        dim = c.dim or (2 if c.flow == "bk" else 3)
        kappa = (0.01 if self.solvable else 0.001) if c.kappa is None else c.kappa
        self.physics = Physics(dim, c.strain, c.beta, kappa, c.dt, c.horizon)
        flow = BatchelorKraichnan if c.flow == "bk" else ArnoldBeltramiChildress
        far = np.full(dim if c.flow == "bk" else 2 * dim, np.inf)
        observations = spaces.Box(np.append(-far, 0.0), np.append(far, 1.0), dtype=np.float64)
        actions = spaces.Box(0.0, MAX_GAIN, (1,), np.float32)
        super().__init__(
            flow(self.physics, c.variant == "koh2025"), observations, actions, 1.0, render_mode
        )
        self.metadata["max_episode_steps"] = c.horizon
        self._camera = Camera(self.physics, c.flow == "abc")

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.Optimum and self.solvable:
            return SwimmerOptimum(self.physics)
        if kind is rlplug.Critic:
            return SwimmerCritic(self.physics, exact=self.solvable)
        if kind is rlplug.PolicyPicture:
            return GainPicture(self.dynamics, self.physics, self.solvable)
        return super().rlplug_capability(kind)

    def picture(self) -> rlplug.Array:
        return self._camera.frame(self.state, self.last_step[0] if self.last_step else [0.0])


make_vector = rlplug.DynamicsVectorEnv.of(Swimmer)
