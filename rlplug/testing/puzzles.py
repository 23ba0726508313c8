"""Tiny problems with known answers. Each is failed by one classic bug, and not by the others.

An episode starts with a choice between two paths, and then only pays that path's rewards. Paths
end with an unpaid step and are equally long, so that a reward that comes a step early or late, or
a bootstrap past the end, changes nothing except in the puzzle that is about it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rlplug.mdp.model import FiniteModel
from rlplug.testing.puzzle_env import Problem


@dataclass(frozen=True)
class Path:
    rewards: tuple[float, ...]
    then: str = "end"
    """"end"; "loop", to go on in the side state; or "end in side", which only looks like it."""


@dataclass(frozen=True)
class Puzzle:
    good: Path
    bad: Path
    gamma: float = 0.9
    contexts: int = 1
    """Starts that look different, and in which the good action alternates."""
    side: Path | None = None
    """A path with no choice. Half of the episodes start on it, if `starts_in_side`."""
    horizon: int = 20
    starts_in_side: bool = True

    def problem(self) -> Problem:
        return Problem(self.model(), self.gamma, self.horizon, 1 - np.arange(self.contexts) % 2)

    def model(self) -> FiniteModel:
        """The starts come first, then the side state, and the state that is seen at an end."""
        side, end = self.contexts, self.contexts + 1
        table: list[Any] = [None] * side + [
            [[(1.0, state, 0.0, True)]] * 2 for state in (side, end)
        ]

        def enter(path: Path) -> list[tuple[float, int, float, bool]]:
            following, over = end if path.then == "end" else side, path.then != "loop"
            for reward in reversed(path.rewards[1:]):
                table.append([[(1.0, following, reward, over)]] * 2)
                following, over = len(table) - 1, False
            return [(1.0, following, path.rewards[0], over)]

        choices = [enter(self.bad), enter(self.good)]
        table[:side] = [choices[:: -1 if context % 2 else 1] for context in range(side)]
        start = np.zeros(side + 1)
        start[:side] = 1 / side
        if self.side:
            table[side], start[side] = [enter(self.side)] * 2, self.starts_in_side
        return FiniteModel.from_table(
            table, start=np.pad(start / start.sum(), (0, len(table) - len(start)))
        )


@dataclass(frozen=True)
class Lesson:
    """`seen` is what happened if the agent takes the bad path. `causes` may explain that."""

    puzzle: Puzzle
    seen: str
    causes: tuple[str, ...]


OTHER_SLIP = "a term, a sign or an index in the update is wrong"
_WRONG_SIGN = "the reward or the update has the wrong sign"
_NO_LEARNING = "the update does not reach what the policy reads"
_IGNORED = "the observation is ignored, or an index is wrong"
_SHORT_SIGHT = (
    "the future is discounted twice, or by less than task.gamma",
    "later rewards never reach the earlier steps",
    OTHER_SLIP,
)
_LONG_SIGHT = (
    "the future is not discounted by task.gamma",
    'it aims at the reward per step, and does not declare `objective = "average"`',
    OTHER_SLIP,
)
_PAST_THE_END = ("it bootstraps when `terminated`, where the target is the reward alone",)
_AT_THE_LIMIT = (
    "it takes a time limit for an end. Only `terminated` makes the rest worth 0, so bootstrap when"
    " `truncated`",
)
_SIGN = Puzzle(Path((0, 0, 0)), Path((-1, -1, 0)))
CONTROL: dict[str, list[Lesson]] = {
    "reward-sign": [
        Lesson(
            _SIGN,
            "it does not learn to prefer rewards of 0 to rewards of −1",
            (_WRONG_SIGN, _NO_LEARNING),
        )
    ],
    "observation": [
        Lesson(
            Puzzle(_SIGN.good, _SIGN.bad, contexts=2),
            "two observations call for opposite actions, and it does not learn both",
            (_IGNORED,),
        )
    ],
    "exploration": [
        Lesson(
            Puzzle(Path((2, 2, 0)), Path((1, 1, 0)), contexts=10),
            "from one of ten starts it keeps to an action that pays 1, where another pays 2",
            ("it explores too little", "its values grow with each visit, and never settle"),
        )
    ],
    "discount": [
        Lesson(
            Puzzle(Path((0, 0, 2, 0)), Path((0.4, 0.4, 0, 0))),
            "at γ = 0.9 it takes 0.4 twice at once, instead of waiting two steps for 2",
            _SHORT_SIGHT,
        ),
        Lesson(
            Puzzle(Path((0, 1, 0, 0, 0, 0)), Path((0, 0, 0, 0, 2.2, 0)), gamma=0.5),
            "at γ = 0.5 it waits four steps for 2.2, instead of one step for 1",
            _LONG_SIGHT,
        ),
    ],
    "reward-step": [
        Lesson(
            Puzzle(Path((0, 0, 1.5)), Path((0.3, 0.3, 0))),
            "it passes over a reward of 1.5 on an episode's last step, for 0.3 twice",
            ("rewards are stored a step late", "the last step is left out", _SHORT_SIGHT[0]),
        ),
        Lesson(
            Puzzle(Path((1.5, 0, 0)), Path((0, 0.3, 0.3))),
            "it passes over a reward of 1.5 on an episode's first step, for 0.3 twice",
            ("rewards are stored a step early", "a return leaves out its own step's reward"),
        ),
    ],
    "termination": [
        Lesson(
            Puzzle(Path((1, 1, 0)), Path((0, 0, 0), "end in side"), side=Path((3, 3, 0))),
            "it gives up rewards for a path that ends in sight of a state that pays well",
            _PAST_THE_END,
        ),
        Lesson(
            Puzzle(Path((0, 2, 0, 0, 0)), Path((1,))),
            "it ends an episode at once for 1, instead of waiting one step for 2",
            ("the next episode's value or rewards are added at an end", _SHORT_SIGHT[0]),
        ),
    ],
    "truncation": [
        Lesson(
            Puzzle(
                Path((0,), "loop"), Path((1, 1.5)), gamma=0.8, side=Path((1,), "loop"), horizon=3
            ),
            "under a time limit of three steps it takes a path worth 2.2, instead of one that"
            " would go on paying and is worth 4",
            _AT_THE_LIMIT,
        ),
        Lesson(
            Puzzle(
                Path((0,)),
                Path((2,), "loop"),
                gamma=0.8,
                side=Path((-1,), "loop"),
                horizon=2,
                starts_in_side=False,
            ),
            "under a time limit of two steps it takes a path that would go on costing and is worth"
            " −2, instead of one worth 0",
            ("a return or a trace runs on into the next episode when `truncated`", *_AT_THE_LIMIT),
        ),
    ],
}
NEVER_ENDS = Lesson(
    Puzzle(Path((1,), "loop"), Path((0,), "loop"), contexts=2, side=Path((0,), "loop"), horizon=3),
    "where only a time limit stops the episodes, it does not learn to prefer 1 to 0",
    ("it learns when `terminated`, and not when `truncated`",),
)
"""In place of `truncation`, for an agent that does not bootstrap."""
FAR_SIGHT = Lesson(
    Puzzle(Path((0, 0, 0, 0, 2.2, 0)), Path((0, 1, 0, 0, 0, 0)), gamma=0.5),
    "it takes 1 after one step instead of 2.2 after four, though it aims at the reward per step",
    ("it discounts by task.gamma",),
)
"""In place of `discount`, for an agent whose objective is the average reward."""


@dataclass(frozen=True)
class Estimate:
    """For predictors: the value of the puzzle's start must lie between `low` and `high`."""

    puzzle: Puzzle
    low: float
    high: float
    causes: tuple[str, ...]


def _walk(path: Path, **details: Any) -> Puzzle:
    return Puzzle(path, path, **details)


_LATE_PRIZE = _walk(Path((0, 0, 4, 0)), gamma=0.5)
PREDICTION = {
    "reward-sign": Estimate(_walk(Path((1, 1, 0))), 0.5, np.inf, (_WRONG_SIGN, _NO_LEARNING)),
    "observation": Estimate(
        _walk(Path((-2, -2, 0)), side=Path((3, 3, 0))), -np.inf, -1.0, (_IGNORED,)
    ),
    "discount": Estimate(_LATE_PRIZE, 0.3, 2.4, ("its discount is not task.gamma",)),
    "reward-step": Estimate(
        _LATE_PRIZE, 0.7, 1.4, ("rewards are stored at the wrong step", "a power of γ is wrong")
    ),
    "termination": Estimate(
        _walk(Path((1, 1, 0), "end in side"), side=Path((3, 3, 0))), 0.5, 3.5, _PAST_THE_END
    ),
    "truncation": Estimate(
        _walk(Path((0,), "loop"), gamma=0.8, side=Path((1,), "loop"), horizon=3),
        3.0,
        np.inf,
        _AT_THE_LIMIT,
    ),
}
