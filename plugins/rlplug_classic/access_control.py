"""The access-control queue."""

import math
from typing import Any

from pydantic import Field

import rlplug
from rlplug_classic.row_picture import row_of_lamps


class AccessControl(rlplug.ModelEnv):
    """Accept or reject each customer for one of ten servers. Sutton & Barto, example 10.2.

    A customer who is accepted pays their priority, which is drawn evenly. After the decision, each
    busy server becomes free by chance. The task never ends, and is meant for --average. The state
    is free servers × priorities + the priority's place. With no free server, `accept` is masked.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 3}  # noqa: RUF012

    class Config(rlplug.Config):
        servers: int = Field(10, ge=1, le=200)
        """How many servers there are. At the start all are free."""
        freeing: float = Field(0.06, ge=0, le=1)
        """The chance that a busy server becomes free in a step."""
        priorities: tuple[float, ...] = Field((1, 2, 4, 8), min_length=1, max_length=20)
        """What each kind of customer pays."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.config = c = self.Config.checked(options, "access-control")
        kinds = len(c.priorities)

        def outcomes(free: int, reward: float) -> list[tuple[float, int, float, bool]]:
            busy = c.servers - free
            chances = [
                math.comb(busy, n) * c.freeing**n * (1 - c.freeing) ** (busy - n)
                for n in range(busy + 1)
            ]
            return [
                (chance / kinds, (free + n) * kinds + kind, reward, False)
                for n, chance in enumerate(chances)
                for kind in range(kinds * bool(chance))
            ]

        states = [(free, pay) for free in range(c.servers + 1) for pay in c.priorities]
        model = rlplug.FiniteModel.from_table(
            [
                [outcomes(free, 0.0), outcomes(free - 1, pay) if free else outcomes(0, 0.0)]
                for free, pay in states
            ],
            mask=[[True, free > 0] for free, _ in states],
            start=[(free == c.servers) / kinds for free, _ in states],
            state_labels=[f"{free} free, pays {pay:g}" for free, pay in states],
            action_labels=["reject", "accept"],
        )
        super().__init__(model, 0.99, render_mode)

    def picture(self) -> rlplug.Array:
        """The busy servers are lit."""
        busy = self.config.servers - int(self.state) // len(self.config.priorities)
        return row_of_lamps(self.config.servers, range(busy), self.text().strip())
