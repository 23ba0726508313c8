"""Short probes that tell how a simulator seeds itself, and whether its copies interfere."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice, repeat
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from rlplug.core.attributes import summary
from rlplug.core.capabilities import Env, plain
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, RunError
from rlplug.simulation.form import Clock, Form, Habits
from rlplug.simulation.generators import own_generators, shared_generators, state_of
from rlplug.simulation.random_steps import random_steps
from rlplug.simulation.single_env import SingleEnv

MIN_STEPS, USUAL_STEPS, MAX_STEPS, SECONDS = 3, 64, 512, 0.1
"""A trial lasts until an episode has ended, within these bounds."""
LONGEST_EPISODE, LENGTH_SECONDS = 20_000, 10.0


def habits_of(form: Form, env: Env) -> Habits:
    """It steps `env` and up to three fresh instances. A fault is for training to report."""
    with seeded_globals(0):
        habits, steps = _watch(form, env)
        # Gymnasium's own follow its conventions.
        if type(plain(env)).__module__.startswith("gymnasium.envs."):
            return habits
        habits = replace(habits, reseeds=_reseeds(replace(form, habits=habits), env))
        with ExitStack() as instances:
            return _compare_copies(replace(form, habits=habits), env, steps, instances)


def natural_length(form: Form, env: Env) -> int | None:
    """The step at which every episode ends by itself, if that lies past the time limit."""
    if form.habits.ends or form.habits.step_seconds * form.horizon > LENGTH_SECONDS:
        return None
    unlimited, started = replace(form, horizon=LONGEST_EPISODE + 1), perf_counter()

    def length(seed: int) -> int | None:
        single = _single(unlimited, env, seed)
        for _ in islice(random_steps(single, seed), LONGEST_EPISODE):
            if not single.running:
                return single.elapsed
            # The longer it goes on, the less likely it is to end at all.
            patience = LENGTH_SECONDS if single.elapsed < 2 * form.horizon else LENGTH_SECONDS / 10
            if seed == 1 and perf_counter() - started > patience:
                break
        return None

    with seeded_globals(0), suppress(RunError):
        if (first := length(1)) and first > form.horizon and length(2) == first:
            return first
    return None


def _watch(form: Form, env: Env) -> tuple[Habits, int]:
    """What one trial shows, and the steps that it took."""
    try:
        env.reset(seed=2**62)
        habits = Habits()
    except Exception:
        habits = Habits(small_seeds=True)
    shared = shared_generators(env)
    held = {id(source) for source in own_generators(env, False)}
    of_spaces = [source for source in own_generators(env, True) if id(source) not in held]
    before, spaces_before = {n: _states([s]) for n, s in shared.items()}, _states(of_spaces)
    single, times = _single(replace(form, habits=habits), env, 1), [perf_counter()]
    with suppress(RunError):
        single.reset()
        habits = replace(habits, reset_seconds=perf_counter() - times[0])
        times = [perf_counter()]
        for _, _, terminated, _ in random_steps(single, 1):
            times.append(perf_counter())
            if terminated or single.gave_up:
                cut = single.elapsed if not terminated else habits.truncates_at
                habits = replace(habits, ends=True, truncates_at=cut)
            enough = USUAL_STEPS if habits.ends else MAX_STEPS
            if len(times) > enough or (len(times) > MIN_STEPS and times[-1] - times[0] > SECONDS):
                break
    durations = np.diff(times).tolist() or [0.0]
    return replace(
        habits,
        shared_generators=tuple(n for n, s in shared.items() if _states([s]) != before[n]),
        samples_spaces=_states(of_spaces) != spaces_before,
        step_seconds=median(durations),
    ), len(durations)


def _reseeds(form: Form, env: Env) -> bool:
    """As `np.random.seed(seed)` does with None, or `default_rng(seed or 0)`."""

    def after_each_reset(seed: int) -> list[list[float]]:
        single, states = _single(form, env, seed), []
        for _ in range(2):
            single.reset()
            state = single.state()
            states.append([summary(s) for s in [state["generator"], *state["seeder"]["streams"]]])
        return states

    try:
        one, again, other = (after_each_reset(seed) for seed in (1, 1, 2))
    except RunError:
        return False
    pairs = zip(*one, *other, strict=False)
    forgets = any(first != theirs and second == then for first, second, theirs, then in pairs)
    return one[0] == again[0] and (one[1] != again[1] or forgets)


def _compare_copies(form: Form, used: Env, steps: int, instances: ExitStack) -> Habits:
    habits, started = form.habits, perf_counter()

    def fresh() -> Env:
        instances.callback((env := form.build(None)).close)
        return env

    try:
        first = fresh()
        habits = replace(habits, build_seconds=perf_counter() - started)
        alone = _trace(form, first, 1, steps)
        if _trace(form, fresh(), 1, steps, beside=used) != alone:
            if _trace(form, fresh(), 1, steps) == alone:
                return replace(habits, apart="interferes")
            return replace(habits, apart="unrepeatable", ignores_seed=True, reseeds=True)
        if _trace(form, first, 1, steps) == alone:
            return habits
        return replace(
            habits, remembers=True, ignores_seed=_trace(form, fresh(), 2, steps) == alone
        )
    except InputError:
        repeats = _trace(form, used, 1, steps) == _trace(form, used, 1, steps)
        return replace(habits, apart="exclusive", ignores_seed=not repeats)


def _trace(form: Form, env: Env, seed: int, steps: int, beside: Env | None = None) -> list[float]:
    """What happens under the same actions, perhaps while another copy is stepped in between."""
    single, trace = _single(form, env, seed), []
    others = random_steps(_single(form, beside, 3), 3) if beside else repeat(None)
    with suppress(RunError):
        for length in (steps, min(steps, 8)):
            trace.append(summary(single.reset()[0], whole=True))
            for outcome in islice(random_steps(single, 1), length):
                trace.append(summary(outcome, whole=True))
                with suppress(RunError):
                    next(others, None)
    return trace


def _single(form: Form, env: Env, seed: int) -> SingleEnv:
    return SingleEnv(replace(form, saved=None), seed, Clock("a probe"), env)


def _states(sources: Iterable[Any]) -> list[float]:
    return [summary(state_of(source)) for source in sources]
