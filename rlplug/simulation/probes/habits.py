"""Short probes that tell how a simulator seeds itself, and whether its copies interfere."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice, repeat
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from rlplug.core.capabilities import Env, plain
from rlplug.core.state import seeded_globals
from rlplug.core.summaries import summaries, summary
from rlplug.errors import InputError, RunError
from rlplug.simulation.envs.random_play import random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, Habits, StepCounter
from rlplug.simulation.randomness.generators import (
    held_in_common,
    own_generators,
    shared_generators,
    state_of,
)

MIN_STEPS, USUAL_STEPS, MAX_STEPS, SECONDS = 3, 64, 512, 0.1
END_SECONDS = 1.0
"""A trial lasts SECONDS, or until an episode has ended if that takes no more than END_SECONDS."""
LONGEST_EPISODE, LENGTH_SECONDS, SPREAD = 20_000, 10.0, 1.5


def habits_of(form: Form, env: Env) -> Habits:
    """It steps `env` and up to three fresh instances. A fault is for training to report."""
    with seeded_globals(0):
        habits, steps = _watch(form, env)
        # Gymnasium's own follow its conventions.
        if type(plain(env)).__module__.startswith("gymnasium.envs."):
            return habits
        if not habits.ends:
            habits = _with_precautions(replace(form, habits=habits), env)
        habits = replace(habits, reseeds=_reseeds(replace(form, habits=habits), env))
        with ExitStack() as instances:
            return _compare_copies(replace(form, habits=habits), env, steps, instances)


def natural_length(form: Form, env: Env) -> int | None:
    """A time limit that lets episodes end, if they do so at about one step, past the cap."""
    if form.habits.ends or form.habits.step_seconds * form.horizon > LENGTH_SECONDS:
        return None
    unlimited, started = replace(form, horizon=LONGEST_EPISODE + 1), perf_counter()

    def length(seed: int) -> int | None:
        single = _single(unlimited, env, seed)
        for _ in islice(random_play(single, seed), LONGEST_EPISODE):
            if not single.running:
                return single.elapsed
            # The longer it goes on, the less likely it is to end at all.
            patience = LENGTH_SECONDS if single.elapsed < 2 * form.horizon else LENGTH_SECONDS / 10
            if perf_counter() - started > (patience if seed == 1 else 4 * LENGTH_SECONDS):
                break
        return None

    lengths: list[int] = []
    with seeded_globals(0), suppress(RunError):
        for seed in range(1, 5):
            lengths.append(length(seed) or 0)
            # An end that chance brings may never come under a policy, so the cap stays.
            if max(lengths) >= SPREAD * min(lengths) or SPREAD * lengths[0] < form.horizon:
                return None
            if lengths == lengths[:1] * 2:
                return lengths[0] if lengths[0] > form.horizon else None
        return 2 * max(lengths)
    return None


def restores_exactly(form: Form, env: Env) -> bool:
    """Whether a restored copy goes on as it did. A library's generator is in no attribute."""

    def going_on() -> float:
        return summary(list(islice(random_play(single, 2), steps)), whole=True)

    steps = int(np.clip(END_SECONDS / max(form.habits.step_seconds, 1e-9), MIN_STEPS, USUAL_STEPS))
    with seeded_globals(0), suppress(RunError):
        next(random_play(single := SingleEnv(form, 1, StepCounter("a probe"), env), 1))
        state, first = single.state(), going_on()
        single.restore(state)
        return going_on() == first
    return True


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
        for _, _, terminated, *_ in random_play(single, 1):
            times.append(perf_counter())
            if terminated or single.gave_up:
                cut = single.elapsed if not terminated else habits.truncates_at
                habits = replace(habits, ends=True, truncates_at=cut)
            most, seconds = (USUAL_STEPS, SECONDS) if habits.ends else (MAX_STEPS, END_SECONDS)
            if len(times) > most or (len(times) > MIN_STEPS and times[-1] - times[0] > seconds):
                break
    durations = np.diff(times).tolist() or [0.0]
    brief = max(MIN_STEPS, int(np.searchsorted(times, times[0] + SECONDS)))
    return replace(
        habits,
        shared_generators=tuple(n for n, s in shared.items() if _states([s]) != before[n]),
        samples_spaces=_states(of_spaces) != spaces_before,
        step_seconds=median(durations),
    ), len(durations) if habits.ends else min(len(durations), brief)


def _in_common(env: Env) -> dict[str, float]:
    """The data in its module and its class."""
    return summaries({n: v for n, v in held_in_common(env).items() if not callable(v)})


def _with_precautions(form: Form, env: Env) -> Habits:
    """The trial saw no end, where an episode may first draw, or first pay what it has kept."""
    habits, before = form.habits, _in_common(env)
    with suppress(RunError):
        list(islice(random_play(_single(form, env, 2), 2), MIN_STEPS))
    if _in_common(env) != before:
        habits = replace(habits, apart="interferes")
    if habits.step_seconds * MAX_STEPS < END_SECONDS:
        return habits
    # Beside so slow a step, lending costs nothing.
    used = {*habits.shared_generators, *held_in_common(env), "np.random", "random"}
    return replace(habits, shared_generators=tuple(n for n in shared_generators(env) if n in used))


def _reseeds(form: Form, env: Env) -> bool:
    """As `np.random.seed(seed)` does with None, or `default_rng(seed or 0)`."""

    def after_each_reset(seed: int) -> list[list[float]]:
        single, states = _single(form, env, seed), []
        for _ in range(2):
            single.reset()
            state = single.state()
            streams = [state["generator"], *state["seeder"]["streams"].values()]
            states.append([summary(stream) for stream in streams])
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
    others = random_play(_single(form, beside, 3), 3) if beside else repeat(None)
    with suppress(RunError):
        for length in (steps, min(steps, 8)):
            trace.append(summary(single.reset()[0], whole=True))
            for outcome in islice(random_play(single, 1), length):
                trace.append(summary(outcome, whole=True))
                with suppress(RunError):
                    next(others, None)
    return trace


def _single(form: Form, env: Env, seed: int) -> SingleEnv:
    return SingleEnv(replace(form, saved=None), seed, StepCounter("a probe"), env)


def _states(sources: Iterable[Any]) -> list[float]:
    return [summary(state_of(source)) for source in sources]
