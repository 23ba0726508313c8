"""RiverSwim, a test of exploration."""

from typing import Any

from pydantic import Field

import rlplug
from rlplug_classic.row_picture import row_of_lamps


class RiverSwim(rlplug.ModelEnv):
    """Drift left for a small sure reward, or swim against the current for a large one.

    Going left always works, and pays 5 at the left bank. Going right works three times in ten, and
    fails backward once in ten. At the right bank it pays 10,000 three times in ten, and is else
    swept back. γ = 0.95, and the task never ends. Strehl and Littman, 2008.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 3}  # noqa: RUF012

    class Config(rlplug.Config):
        states: int = Field(6, ge=2, le=1000)
        """The width of the river."""

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        last = self.Config.checked(options, "river-swim").states - 1
        table = [
            [
                [(1.0, max(s - 1, 0), 5.0 * (s == 0), False)],
                [(0.1, max(s - 1, 0), 0.0, False), (0.6, s, 0.0, False), (0.3, s + 1, 0.0, False)],
            ]
            for s in range(last + 1)
        ]
        table[0][1] = [(0.7, 0, 0.0, False), (0.3, 1, 0.0, False)]
        table[last][1] = [(0.7, last - 1, 0.0, False), (0.3, last, 10_000.0, False)]
        model = rlplug.FiniteModel.from_table(table, action_labels=["left", "right"])
        super().__init__(model, 0.95, render_mode)

    def picture(self) -> rlplug.Array:
        here = range(int(self.state), int(self.state) + 1)
        return row_of_lamps(self.model.n_states, here, self.text().strip())
