"""Dyna-Q, with a model that counts outcomes, so that it is right in random environments too."""

from pydantic import Field

from rlplug_tabular.engines import Learn
from rlplug_tabular.experience import CELLS, ENDED, Experience, Remembering, remember
from rlplug_tabular.learner import Controller
from rlplug_tabular.table import Table, choose, gather, inlined, largest, move_toward, uniform


@inlined
def dyna_q(
    t: Table, x: Experience, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    cell, following = s * t.width + a, ENDED if terminated else s2
    remember(x, cell, following, r)
    _back_up(t, cell, r, following)
    for _ in range(x.planning_steps):
        cell = x.tried[int(uniform(t.bits) * x.used[CELLS])]
        row, draw = x.head[cell], int(uniform(t.bits) * x.tries[cell])
        while draw >= x.times[row]:
            row, draw = x.link[row], draw - x.times[row]
        _back_up(t, cell, x.mean_reward[row], x.following[row])
    return choose(t, s2)


@inlined
def _back_up(t: Table, cell: int, reward: float, following: int) -> None:
    ahead = 0.0 if following == ENDED else t.gamma * largest(t.row, gather(t, t.q, following))
    move_toward(t, cell, reward + ahead)


class DynaQ(Remembering, Controller):
    """Q-learning on each real step, and on steps drawn from a learned model.

    Sutton & Barto, 8.2.
    """

    updates_a_step, walks = 6, 3

    class Config(Controller.Config):
        planning_steps: int = Field(5, ge=0, le=100_000)
        """Updates from the learned model after each real step."""

    def algorithm(self) -> Learn:
        return dyna_q
