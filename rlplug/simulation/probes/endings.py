"""How an environment's episodes end by themselves, and what its own truncation means."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.state import seeded_globals
from rlplug.core.summaries import summary
from rlplug.errors import RunError
from rlplug.simulation.envs.random_play import probe_copy, random_play
from rlplug.simulation.form import Form
from rlplug.simulation.objective import Objective
from rlplug.simulation.probes.clocks import Clocks

LONGEST_EPISODE, SPREAD = 20_000, 1.5
SECONDS, CLOCK_SECONDS = 2.0, 10.0
"""A slow class gets the steps of the first, or of the second if it is seen to count them."""
LEAST_STEPS, MOST_TRIALS, TRIAL_STEPS = 64, 16, 1000


def natural_length(form: Form, env: Env) -> int | None:
    """A time limit that lets episodes end, if they do so at about one step, past the cap."""
    most = form.habits.affordable(SECONDS, 0, LONGEST_EPISODE)
    if form.habits.ends or most < form.horizon:
        return None
    unlimited = replace(form, horizon=LONGEST_EPISODE + 1)

    def length(seed: int) -> int:
        single = probe_copy(unlimited, env, seed)
        ends = (
            single.elapsed for _ in islice(random_play(single, seed), most) if not single.running
        )
        return next(ends, 0)

    lengths: list[int] = []
    with seeded_globals(0), suppress(RunError):
        for seed in range(1, 5):
            lengths.append(length(seed))
            # An end that chance brings may never come under a policy, so the cap stays.
            if max(lengths) >= SPREAD * min(lengths) or SPREAD * lengths[0] < form.horizon:
                return None
            if lengths == lengths[:1] * 2:
                return lengths[0] if lengths[0] > form.horizon else None
        return 2 * max(lengths)
    return None


def with_truncation(objective: Objective, form: Form, env: Env) -> Objective:
    """The objective, once it is known whether the class runs on unchanged past its truncation."""
    with seeded_globals(0), np.errstate(all="ignore"), ExitStack() as instances:
        trial = _Trial(replace(form, horizon=2**62), env, objective, instances)
        if objective.gamma < 1 and trial.runs_on():
            return replace(objective, runs_on=True)
        step = trial.fixed_step()
    if step and objective.gamma == 1 and not objective.capped:
        step = min(step, objective.time_limit)
    return replace(
        objective, runs_on=False, horizon=min(filter(None, [step, objective.horizon]), default=None)
    )


class _Trial:
    """The class is played twice alike: once its clocks run on, and once they are held back."""

    def __init__(self, form: Form, env: Env, objective: Objective, instances: ExitStack) -> None:
        self._form, self._env, self._instances = form, env, instances
        self._wanted = (
            objective.steps if objective.gamma < 1 else max(objective.time_limit, TRIAL_STEPS)
        )
        self._steps = form.habits.affordable(CLOCK_SECONDS, LEAST_STEPS, self._wanted)
        self._clocks = self._find_clocks()
        if not self._clocks:
            self._steps = form.habits.affordable(SECONDS, 8, self._wanted)

    def runs_on(self) -> bool:
        aged, failed = self._outcomes(False)
        if not any(truncated for _, truncated in aged):
            return not failed and self._steps >= self._wanted
        if self._clocks.reach_outcomes(self._env):
            return False
        young, _ = self._outcomes(True)
        if [outcome for outcome, _ in aged] != [outcome for outcome, _ in young]:
            return False
        # Random play may wreck a plant at any age. That says nothing of the truncation.
        if failed:
            return not any(truncated for _, truncated in young)
        # A truncation that outlives the clocks, and is always at one step, has a hidden one.
        return not (any(truncated for _, truncated in young) and self.fixed_step())

    def _outcomes(self, held: bool) -> tuple[list[tuple[float, bool]], bool]:
        """With whether a step has failed."""
        outcomes: list[tuple[float, bool]] = []
        with suppress(RunError):
            outcomes.extend(self._play(1, held))
            return outcomes, False
        return outcomes, True

    def fixed_step(self) -> int | None:
        """That of its truncation, if all trials have it at the same."""
        if step := self._first_truncation(1):
            others = range(
                2, 3 + min(TRIAL_STEPS // step, MOST_TRIALS) * (not self._form.habits.slow)
            )
            return step if all(self._first_truncation(seed) == step for seed in others) else None
        return None

    def _first_truncation(self, seed: int) -> int | None:
        with suppress(RunError):
            return next((n for n, (_, cut) in enumerate(self._play(seed), 1) if cut), None)
        return None

    def _find_clocks(self) -> Clocks:
        single = probe_copy(self._form, self._instance(), 1)
        clocks, ended = Clocks(single.env), False
        least = self._form.habits.affordable(SECONDS / 10, 4, LEAST_STEPS)
        with suppress(RunError):
            steps = random_play(single, 1)
            for number in range(1, self._steps + 1):
                if not single.running:
                    single.reset()
                    clocks.note_start()
                next(steps)
                clocks.note_step()
                if not clocks or ((ended := ended or not single.running) and number >= least):
                    break
        return clocks

    def _play(self, seed: int, held: bool = False) -> Iterator[tuple[float, bool]]:
        """Each outcome, and whether it was truncated.

        Clocks run on from one episode to the next, since chance seldom lasts as a good policy does.
        """
        single = probe_copy(self._form, self._instance(), seed)
        single.reset()
        clocks, steps = self._clocks.of(single.env), random_play(single, seed, past_limits=True)
        for step in islice(steps, self._steps):
            masks = None if step.terminated else single.action_masks()
            outcome: Any = (step.observation, step.reward, step.terminated, masks)
            yield summary(outcome, whole=True), single.gave_up and not step.terminated
            if step.terminated:
                reading = clocks.reading()
                single.reset()
                clocks.set(reading)
            if held:
                clocks.hold_back()

    def _instance(self) -> Env:
        if not self._form.habits.remembers or self._form.habits.apart:
            return self._env
        return self._instances.enter_context(closing(self._form.build(None)))
