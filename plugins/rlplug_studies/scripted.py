"""An environment that replays given episodes, so that agents can learn from the very same data."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from gymnasium import spaces

import rlplug

Episode = Sequence[tuple[int, float]]
"""Each state, with the reward for leaving it."""


class Replay(gymnasium.Env[Any, Any]):
    metadata = {"gamma": 1.0, "max_episode_steps": 100_000}  # noqa: RUF012

    def __init__(
        self, episodes: Sequence[Episode], states: int, before: Callable[[int], None] | None
    ) -> None:
        self.observation_space, self.action_space = spaces.Discrete(states), spaces.Discrete(1)
        self._episodes, self._before, self._number = episodes, before, -1

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._number, self._step = self._number + 1, 0
        if self._before:
            self._before(self._number)
        return self._episodes[self._number][0][0], {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        episode, self._step = self._episodes[self._number], self._step + 1
        over = self._step == len(episode)
        return episode[self._step - over][0], episode[self._step - 1][1], over, False, {}


def learn_from(
    study: rlplug.Study,
    agent: str,
    episodes: Sequence[Episode],
    after_each: Callable[[int, Any], None] | None = None,
    **settings: Any,
) -> Any:
    """The predictor after one pass. `after_each` gets each episode's number, and the predictor."""
    states, learners = 1 + max(state for episode in episodes for state, _ in episode), list[Any]()

    def before(number: int) -> None:
        # The host also resets a copy, to look at it, before there is a learner.
        if after_each and learners and 0 < number <= len(episodes):
            after_each(number - 1, learners[0])

    steps = sum(map(len, episodes))
    run = study.train(
        agent,
        lambda: Replay(episodes, states, before),
        steps=steps,
        settings=settings,
        watch=lambda run: learners.append(run.agent),
        every=steps,
    )
    before(len(episodes))
    return run.agent
