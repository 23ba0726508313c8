"""Short probes that tell how a simulator seeds itself, and whether its copies interfere."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice, repeat
from typing import Any, Literal

import gymnasium

from rlplug.core.attributes import layers_of
from rlplug.core.capabilities import Env, is_gymnasiums
from rlplug.core.old_gym import OldGym
from rlplug.core.state import seeded_globals, state_of
from rlplug.core.summaries import summaries, summary
from rlplug.errors import InputError, RunError
from rlplug.simulation.envs.random_play import probe_copy, random_play
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import Form, Habits
from rlplug.simulation.probes.effects import writes_seen
from rlplug.simulation.randomness.generators import (
    held_in_common,
    own_generators,
    shared_generators,
)

MIN_STEPS, USUAL_STEPS, MAX_STEPS = 3, 64, 512
SECONDS, END_SECONDS = 0.1, 1.0
"""A trial has the steps of the first, or of the second while no episode has ended."""


def habits_of(form: Form, env: Env, wary: bool = False) -> Habits:
    """It steps `env` and a few fresh instances. A fault is for training to report.

    If it is `wary`, any change in the data of the module or the class counts as shared state.
    """
    with seeded_globals(0):
        before = _in_common(env) if wary else None
        habits, steps = _watch(form, env)
        if is_gymnasiums(env):
            return habits
        if wary or not habits.ends:
            habits = _with_precautions(replace(form, habits=habits), env, before)
        habits = replace(habits, reseeds=_reseeds(replace(form, habits=habits), env))
        with ExitStack() as instances:
            return _compare_copies(replace(form, habits=habits), env, steps, instances)


def restores_exactly(form: Form, env: Env) -> bool:
    """Whether a restored copy goes on as it did. A library's generator is in no attribute."""

    def going_on() -> float:
        return summary(list(islice(random_play(single, 2), steps)), whole=True)

    steps = form.habits.affordable(END_SECONDS, MIN_STEPS, USUAL_STEPS)
    with seeded_globals(0), suppress(RunError):
        next(random_play(single := SingleEnv(form, 1, form.probing, env), 1))
        state, first = single.state(), going_on()
        single.restore(state)
        return going_on() == first
    return True


def _watch(form: Form, env: Env) -> tuple[Habits, int]:
    """What one trial shows, and the steps for which to compare copies."""
    try:
        env.reset(seed=2**62)
        habits = form.habits
    except Exception:
        habits = replace(form.habits, small_seeds=True)
    shared = shared_generators(env)
    held = {id(source) for source in own_generators(env, False)}
    of_spaces = [source for source in own_generators(env, True) if id(source) not in held]
    before, spaces_before = {n: _states([s]) for n, s in shared.items()}, _states(of_spaces)
    single, steps = probe_copy(replace(form, habits=habits), env, 1), 0
    usual = habits.affordable(SECONDS, MIN_STEPS, USUAL_STEPS)
    try:
        for step in islice(
            random_play(single, 1), habits.affordable(END_SECONDS, usual, MAX_STEPS)
        ):
            steps += 1
            if step.terminated or single.gave_up:
                habits = replace(habits, ends=True)
            if habits.ends and steps >= usual:
                break
    except RunError as error:
        habits = replace(habits, fault=str(error).partition("a probe, ")[2].rstrip("."))
    return replace(
        habits,
        shared_generators=tuple(n for n, s in shared.items() if _states([s]) != before[n]),
        samples_spaces=_states(of_spaces) != spaces_before,
    ), max(steps if habits.ends else min(steps, habits.affordable(SECONDS, MIN_STEPS, steps)), 1)


def _in_common(env: Env) -> dict[str, float]:
    """The data in its module and its class."""
    return summaries({n: v for n, v in held_in_common(env).items() if not callable(v)})


def _with_precautions(form: Form, env: Env, before: dict[str, float] | None) -> Habits:
    """The trial saw no end, where an episode may first draw, or first pay what it has kept."""
    habits, before = form.habits, _in_common(env) if before is None else before
    with suppress(RunError):
        list(islice(random_play(probe_copy(form, env, 2), 2), MIN_STEPS))
    if _in_common(env) != before:
        habits = replace(habits, apart="interferes")
    if habits.ends or habits.step_seconds * MAX_STEPS < END_SECONDS:
        return habits
    # Beside so slow a step, lending costs nothing.
    used = {*habits.shared_generators, *held_in_common(env), "np.random", "random"}
    return replace(habits, shared_generators=tuple(n for n in shared_generators(env) if n in used))


def _reseeds(form: Form, env: Env) -> bool:
    """As `np.random.seed(seed)` does with None, or `default_rng(seed or 0)`."""

    def after_each_reset(seed: int) -> list[list[float]]:
        single, states = probe_copy(form, env, seed), []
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
    habits = form.habits

    def fresh() -> Env:
        instances.callback((env := form.build(None)).close)
        return env

    try:
        first = fresh()
        alone = _trace(form, first, 1, steps)
        if _trace(form, fresh(), 1, steps, beside=used) != alone:
            if _trace(form, fresh(), 1, steps) == alone:
                return replace(habits, apart="interferes")
            return replace(habits, apart="unrepeatable", ignores_seed=True, reseeds=True)
        with writes_seen() as writes:
            again = _trace(form, first, 1, steps)
        habits = replace(habits, writes=bool(writes))
        if again == alone:
            return habits
        return replace(
            habits,
            remembers=True,
            ignores_seed=_trace(form, fresh(), 2, steps) == alone,
            rescales=_rescaled_by_wrappers(form, fresh(), steps) if layers_of(used) else None,
        )
    except InputError:
        repeats = _trace(form, used, 1, steps) == _trace(form, used, 1, steps)
        return replace(habits, apart="exclusive", ignores_seed=not repeats)


def _trace(form: Form, env: Env, seed: int, steps: int, beside: Env | None = None) -> list[float]:
    """What happens under the same actions, perhaps while another copy is stepped in between."""
    single, trace = probe_copy(form, env, seed), []
    others = random_play(probe_copy(form, beside, 3), 3) if beside else repeat(None)
    with suppress(RunError):
        for length in (steps, min(steps, 8)):
            trace.append(summary(single.reset()[0], whole=True))
            for outcome in islice(random_play(single, 1), length):
                trace.append(summary(outcome, whole=True))
                with suppress(RunError):
                    next(others, None)
    return trace


def _rescaled_by_wrappers(
    form: Form, env: Env, steps: int
) -> Literal["observations", "rewards"] | None:
    """What differs when one instance plays an episode twice, though its class does the same."""
    innermost, inner = layers_of(env)[-1], list[list[float]]()

    class Tap(gymnasium.Wrapper[Any, Any, Any, Any]):
        def step(self, action: Any) -> Any:
            inner[-1].append(summary((outcome := self.env.step(action))[:4], whole=True))
            return outcome

    if isinstance(innermost, OldGym):
        if len(layers := layers_of(env)) == 1:
            return None
        innermost = layers[-2]
    innermost.env, outer = Tap(innermost.env), []
    with suppress(RunError):
        for _ in range(2):
            inner.append([])
            played = list(islice(random_play(probe_copy(form, env, 1), 1), steps))
            outer.append([summary([step[n] for step in played], whole=True) for n in (0, 1)])
        if inner[0] == inner[1] and outer[0] != outer[1]:
            return "observations" if outer[0][0] != outer[1][0] else "rewards"
    return None


def _states(sources: Iterable[Any]) -> list[float]:
    return [summary(state_of(source)) for source in sources]
