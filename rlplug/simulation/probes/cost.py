"""Times a step, once. Budgets are counted in steps from there on."""

import math
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import gymnasium

from rlplug.core.capabilities import Env
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, RunError
from rlplug.simulation.envs.random_play import random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form

LEAST_STEPS, MOST_STEPS, SECONDS = 3, 200, 0.2
QUICKEST = 1e-5
"""Below it, rlplug's own work for a step is the larger part."""


def power_of_ten(seconds: float) -> float:
    return float(f"1e{round(math.log10(max(seconds, QUICKEST)))}")


def step_cost(form: Form, env: Env) -> float:
    """The least of many bare steps, with its share of a reset, as a power of ten."""
    with ExitStack() as stack, seeded_globals(0):
        with suppress(InputError):  # It allows one instance.
            env = stack.enter_context(closing(form.build(None)))
        watch, form = _Stopwatch(env), replace(form, habits=replace(form.habits, small_seeds=True))
        with suppress(RunError):
            for _ in random_play(SingleEnv(form, 0, form.probing, watch), 0):
                enough = max(SECONDS / power_of_ten(watch.cost), LEAST_STEPS)
                if len(watch.steps) >= min(enough, MOST_STEPS):
                    break
    return power_of_ten(watch.cost)


class _Stopwatch(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.steps: list[float] = []
        self._resets: list[float] = []

    @property
    def cost(self) -> float:
        """The first reset may load or compile, and counts for no episode that was seen."""
        resets = self._resets[1:]
        share = len(resets) / max(len(self.steps), 1)
        return min(self.steps, default=0.0) + min(resets, default=0.0) * share

    def reset(self, **options: Any) -> Any:
        started, outcome = perf_counter(), self.env.reset(**options)
        self._resets.append(perf_counter() - started)
        return outcome

    def step(self, action: Any) -> Any:
        started, outcome = perf_counter(), self.env.step(action)
        self.steps.append(perf_counter() - started)
        return outcome
