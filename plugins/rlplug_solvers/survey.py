"""From random walks to a `Problem`: its state, its clock and its starts."""

from dataclasses import dataclass, replace

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.noise import Scenarios
from rlplug_solvers.problem import REPLICAS, Clock, Problem, Visits, steps_until
from rlplug_solvers.relevance import audit_states, culprits
from rlplug_solvers.signals import Restart
from rlplug_solvers.simulator import RESET_STEPS, Simulator, Steps

WALKED_STEPS, MIN_WALKS, MAX_WALKS = 8000, 8, 200
STARTS = 1024
"""For each replica."""


@dataclass
class Walk:
    rows: Floats
    """The start, and the row after each step."""
    seen: Floats
    actions: Floats
    chance: Scenarios
    steps: Steps


def survey(sim: Simulator, assumed: set[str], rng: np.random.Generator) -> Problem:
    """`assumed` labels the columns that are known to matter."""
    inquiry = sim.inquiry
    sim.lay_out(rng)
    longest = max(steps_until(1e-4, inquiry.gamma, inquiry.time_limit), inquiry.horizon or 0)
    walks = _walks(sim, longest, rng)
    clock = _clock(sim, walks, max(longest, min(inquiry.time_limit, 10_000)) + 1, rng)
    if not (inquiry.endless or sim.cut_ends) and any(_cut_otherwise(walk, clock) for walk in walks):
        sim.cut_ends = True
        raise Restart
    sim.work.doing = "finding out which of its attributes matter"
    visits, chance, steps = _usable(walks, clock)
    if not len(visits):
        raise rlplug.NoOptimum(f"its first step fails with {sim.last_error}")
    base = walks[0].rows[0]
    matter = _columns_that_matter(
        sim, visits, chance, clock, base, sim.layout.columns(assumed), rng
    )
    _check_replay(sim, visits, chance, steps, matter, rng)
    few = rng.permutation(len(visits))[: sim.afford(1024, 0.02)]
    varied = visits.states[few]
    # What changes only far from the start, as a key does, is known from a sample alone.
    for column, values in enumerate(sim.layout.sampled_columns()):
        if not np.ptp(visits.states[:, column]):
            varied[::2, column] = rng.choice(values, len(varied[::2]))
    shown = culprits(sim, matter, base, varied, visits.actions[few], chance[few], True)
    timed, clock_is_shown = (bool(np.isin(clock.columns, some).any()) for some in (matter, shown))
    columns = np.setdiff1d(matter, clock.columns)
    problem = Problem(
        sim,
        inquiry.gamma,
        base,
        columns,
        np.setdiff1d(shown, [*columns, *clock.columns]),
        clock,
        timed,
        clock_is_shown,
        *_steps_and_horizon(inquiry, clock, timed, clock_is_shown, longest),
        visits,
        _starts(sim, shown, rng),
    )
    audit_states(problem, replace(visits, states=visits.states[:, columns]), 1000, rng)
    return replace(problem, batched=_steps_alike_in_batches(problem))


def _walks(sim: Simulator, longest: int, rng: np.random.Generator) -> list[Walk]:
    """Each holds its actions for another time, from one step to the whole episode."""
    walks: list[Walk] = []
    left = total = sim.afford(WALKED_STEPS, 0.1)
    while (left > 0 and len(walks) < MAX_WALKS) or len(walks) < MIN_WALKS:
        length = min(longest, max(total // (MIN_WALKS if walks else 1), 2))
        hold = [1, length, 8, length, 64][len(walks) % 5]
        actions = sim.actions.random(-(-length // hold), rng, 0.5 * (hold > 1)).repeat(hold, axis=0)
        if hold == length and len(walks) < 5:
            actions[:] = sim.actions.least if len(walks) == 1 else sim.actions.most
        start = sim.reset(sim.start_noise.independent(1, rng), None)
        chance = sim.noise.independent(length, rng)
        steps = sim.walk(actions[:length], chance, start.legal[0], rng)
        both, taken = Steps.joined([start, steps]), len(steps.rewards)
        walks.append(Walk(both.states, both.seen, actions[:taken], chance[:taken], steps))
        left -= taken
    return walks


def _clock(sim: Simulator, walks: list[Walk], length: int, rng: np.random.Generator) -> Clock:
    """Counters, carried on past the walks' ends, and the step at which they end an episode."""
    tracks = [walk.rows[: len(walk.rows) - walk.steps.failed[-1]] for walk in walks]
    table = max(tracks, key=len)
    changes = np.diff(table, axis=0)
    counts = ((changes > 0).all(axis=0) | (changes < 0).all(axis=0)) & (len(table) > 1)
    for track in tracks:
        counts &= (track == table[: len(track)]).all(axis=0)
    if not counts.any():
        return Clock(np.zeros(0, np.intp), np.zeros((0, 0)))
    columns, table, changes = np.flatnonzero(counts), table[:, counts], changes[:, counts]
    if np.allclose(changes, changes[0], rtol=1e-4, atol=0) and length > len(table):
        further = np.tile(changes[0], (length - len(table), 1))
        table = np.concatenate([table[:-1], np.cumsum([table[-1], *further], axis=0)])
    early = np.concatenate([walk.rows[:1] for walk in walks])
    first_actions = np.concatenate([walk.actions[:1] for walk in walks])

    def tried(times: Ints) -> Steps:
        picked = rng.integers(len(early), size=len(times))
        rows = early[picked]
        rows[:, columns] = table[times]
        chance = sim.noise.independent(len(times), rng)
        return sim.step(rows, first_actions[picked], chance, columns, look=False)

    every = tried(np.arange(sim.afford(len(table) - 1, 0.05)).clip(max=len(table) - 2))

    def first(event: str) -> int | None:
        """The number of the first step that always has it, where the very first has not."""
        for time in np.flatnonzero(getattr(every, event))[:8]:
            outlived = event == "ended" and any(len(track) > time + 2 for track in tracks)
            if not outlived and getattr(tried(np.full(sim.afford(32, 0.005), time)), event).all():
                return int(time) + 1
        return None

    ends, cut, fails = first("ended"), first("truncated"), first("failed")
    if fails and not cut and fails > sim.inquiry.time_limit:
        cut = sim.inquiry.time_limit
    if ends and ends <= (cut or ends):
        return Clock(columns, table[:ends], ends_at=ends)
    return Clock(columns, table[:-1], truncates_at=cut)


def _cut_otherwise(walk: Walk, clock: Clock) -> bool:
    cuts = np.flatnonzero(walk.steps.truncated & ~walk.steps.ended)
    return bool(cuts.size) and cuts[0] + 1 != clock.truncates_at


def _usable(walks: list[Walk], clock: Clock) -> tuple[Visits, Scenarios, Steps]:
    """The steps up to a failure or a truncation, beyond which a class need not make sense."""
    visits, chances, outcomes = [], [], []
    for walk in walks:
        steps = walk.steps
        stops = [*np.flatnonzero(steps.failed), *(np.flatnonzero(steps.truncated) + 1)]
        count = min([*stops, len(walk.actions), clock.truncates_at or len(walk.actions)])
        steps = steps[:count]
        before = walk.rows[:count], np.arange(count), walk.seen[:count]
        visits.append(Visits(*before, walk.actions[:count], steps.rewards, steps.ended))
        chances.append(walk.chance[:count])
        outcomes.append(steps)
    return Visits.joined(visits), Scenarios.joined(*chances), Steps.joined(outcomes)


def _columns_that_matter(
    sim: Simulator,
    visits: Visits,
    chance: Scenarios,
    clock: Clock,
    base: Floats,
    kept: Ints,
    rng: np.random.Generator,
) -> Ints:
    """Tried on the walks as they were, and again with each value of the clock."""
    times = np.arange(clock.truncates_at or len(clock.table))
    times = times[-sim.afford(len(times), 0.03) :] if times.size else times
    picked = rng.integers(len(visits), size=len(times))
    later = visits.states[picked]
    later[:, clock.columns] = clock.table[times]
    order = np.concatenate([rng.permutation(len(visits))[: sim.afford(len(visits), 0.05)], picked])
    rows = np.concatenate([visits.states[order[: len(order) - len(picked)]], later])
    while True:
        before = len(kept)
        kept = culprits(sim, kept, base, rows, visits.actions[order], chance[order], False)
        # A column that was found late may depend on others in the rows that came before.
        if len(kept) in (before, len(base)):
            return kept


def _check_replay(
    sim: Simulator,
    visits: Visits,
    chance: Scenarios,
    steps: Steps,
    columns: Ints,
    rng: np.random.Generator,
) -> None:
    order = rng.permutation(len(visits))[: sim.afford(len(visits), 0.05)]
    again = sim.step(visits.states[order], visits.actions[order], chance[order], columns, False)
    first = replace(steps[order], states=steps.states[order][:, columns])
    # A state may be float64 after a reset and float32 after a step, and is set back as only one.
    then, now = (
        np.column_stack([one.states * ~one.ended[:, None], one.rewards]) for one in (first, again)
    )
    close = np.abs(now - then) <= 1e-5 * np.ptp(then, axis=0) + 3e-7 * np.abs(then)
    if close.all() and (first.ended == again.ended).all():
        return
    if (logs := sim.layout.logs) and sim.watch.drop_logs:
        sim.watch.drop_logs = False
        raise Restart
    where = f"in {', '.join(logs)}, which keeps growing, or " if logs else ""
    raise rlplug.NoOptimum(
        f"a step does not repeat when its attributes are set back, so some state lies"
        f" {where}outside them. Keep it in attributes, or offer rlplug.Coordinates"
    )


def _steps_and_horizon(
    inquiry: rlplug.Inquiry, clock: Clock, timed: bool, shown: bool, longest: int
) -> tuple[int | None, int | None]:
    cut, horizon = clock.truncates_at, inquiry.horizon
    if (timed or shown) and clock.ends_at:
        return min(clock.ends_at, horizon or clock.ends_at), horizon
    if cut and not inquiry.endless:
        horizon = min(cut, horizon or cut)
    if horizon and not (timed and cut and horizon > cut):
        return horizon, horizon
    if cut and timed:
        raise rlplug.NoOptimum(
            f"it uses its step's number in rare cases, and truncates itself at step {cut:,}, so it"
            f" does not say what comes after. --horizon {cut} counts those steps; or return"
            " `terminated` there"
        )
    if timed and inquiry.gamma == 1:
        return inquiry.time_limit, inquiry.time_limit
    return (longest if timed else None), None


def _starts(sim: Simulator, columns: Ints, rng: np.random.Generator) -> Steps:
    trial = sim.reset(sim.start_noise.independent(REPLICAS * 2, rng), None)
    each = RESET_STEPS * sim.step_seconds
    if not (
        sim.start_noise
        or (sim.inquiry.needs_seeds and np.ptp(trial.states[:, columns], axis=0).any())
    ):
        return trial[:REPLICAS]
    # Starts that no script reaches are not even, and so need to be more.
    count = STARTS * (
        4 if sim.inquiry.needs_seeds or sim.start_noise.seeded or sim.start_noise.width > 4 else 1
    )
    while count > 2 and count * REPLICAS * each > 0.25 * sim.inquiry.seconds:
        count //= 2
    return Steps.joined(
        [sim.reset(sim.start_noise.even(count, rng), None) for _ in range(REPLICAS)]
    )


def _steps_alike_in_batches(problem: Problem) -> bool:
    problem = replace(problem, columns=np.union1d(problem.columns, problem.shown))
    sim, walks = problem.sim, problem.walks[:256]
    if sim.inquiry.dynamics is None or problem.noisy or (0, "state") not in sim.layout.paths:
        return False
    given = walks.states[:, problem.columns], walks.times, walks.actions
    chance = sim.noise.independent(len(walks), np.random.default_rng(0))
    single = problem.step(*given, chance)
    try:
        batch = replace(problem, batched=True).step(*given, chance)
    except (IndexError, TypeError, ValueError):
        return False
    on = ~single.ended
    pairs = [
        (single.states[on], batch.states[on]),
        (single.rewards, batch.rewards),
        (single.ended, batch.ended),
    ]
    return all(np.allclose(one, other, rtol=1e-9, atol=0) for one, other in pairs)
