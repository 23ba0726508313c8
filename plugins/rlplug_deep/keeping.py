"""Keeps the best policy that a run has had, in case learning collapses."""

import copy
import math
from contextlib import closing
from typing import Any

import numpy as np

import rlplug

TRIALS = (0.3, 0.5, 0.7, 0.85, 1.0)
"""The shares of the budget after which the policy is tried."""
STEP_SHARE = 0.15
"""The steps of all trials together, as a share of the budget. They come on top of it."""
FEWEST_EPISODES, MOST_EPISODES = 2, 64
TRIED_HORIZONS = 2
"""An episode is played for this many times 1 / (1 − γ) steps."""
DOUBT = 2.0
"""An earlier policy replaces the last only if it is better by this many standard errors."""


class Keeper:
    """Every trial plays the same episodes, which neither training nor scoring plays."""

    def __init__(self, agent: Any, seed: int) -> None:
        self._agent, self._seed = agent, seed
        self.begins_warm = False
        """Whether the first policy is still to be tried, since it is that of an earlier run."""
        self._best: rlplug.State | None = None
        self._last: rlplug.State | None = None
        """What learning goes on from, while the model holds the best."""

    @property
    def returned_step(self) -> int | None:
        return int(self._best["step"]) if self._best and self._last else None

    def go_on(self) -> None:
        if self._last:
            self._put(self._last)
            self._last = None

    def watch(self, before: int, steps: int, total: int) -> None:
        """Learning has gone from the step `before` to `steps`."""
        first, self.begins_warm = self.begins_warm, False
        if not (first or any(before < share * total <= steps for share in TRIALS)):
            return
        if (values := self._trial(total)) is None:
            return
        best = self._best
        if steps < total:
            if best is None or values.mean() >= best["values"].mean():
                self._best = self._copy() | {"values": values, "step": steps}
        elif best:
            lead, error = rlplug.mean_and_error(best["values"] - values)
            if lead > DOUBT * (error or 0.0):
                self._last = self._copy()
                self._put(best)

    def state_dict(self) -> rlplug.State:
        return {"best": self._best, "last": self._last, "warm": self.begins_warm}

    def load_state_dict(self, state: rlplug.State) -> None:
        self._best, self._last = state["best"], state["last"]
        self.begins_warm = state.get("warm", False)

    def _trial(self, total: int) -> rlplug.Floats | None:
        """The discounted return of each episode, or None if the budget is too small for any."""
        agent, task = self._agent, self._agent.task
        length = math.ceil(TRIED_HORIZONS / (1 - task.gamma)) if task.gamma < 1 else task.horizon
        length = min(length, task.horizon, task.survey(total).length or length)
        count = min(int(STEP_SHARE * total / len(TRIALS) / length), MOST_EPISODES, task.most_copies)
        if (count := len(self._best["values"]) if self._best else count) < FEWEST_EPISODES:
            return None
        act, batch = (
            agent.policy(np.random.default_rng(self._seed)),
            (task.scored or task).make_batch(count, self._seed),
        )
        values = np.zeros(count)
        with closing(batch):
            for turn in rlplug.play(
                batch, lambda seen, masks: act(seen, *[masks] * agent.uses_masks), length
            ):
                values[turn.rows] += task.gamma**turn.number * turn.rewards
        return values

    def _copy(self) -> rlplug.State:
        network, scales = self._agent.model.policy, self._agent.normaliser.scales
        return copy.deepcopy({"network": network.state_dict(), "scales": scales.state_dict()})

    def _put(self, kept: rlplug.State) -> None:
        self._agent.model.policy.load_state_dict(kept["network"])
        self._agent.normaliser.scales.load_state_dict(kept["scales"])
