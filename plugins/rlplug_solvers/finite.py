"""A finite problem: explore it into a model, solve that, and sample more where it matters."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.census import Census
from rlplug_solvers.outcome import TARGET, Outcome
from rlplug_solvers.problem import Problem, Visits
from rlplug_solvers.relevance import audit_states
from rlplug_solvers.sight import hidden
from rlplug_solvers.signals import Endless, Unsuited
from rlplug_solvers.table import Index, TablePolicy
from rlplug_solvers.trial import Stage, Trial, run_trial

MAX_ACTIONS, MAX_PAIRS, MAX_PLAN = 4096, 2_000_000, 20_000_000
FIRST_CALLS, GROWTH = 60_000, 2.5
SWEEPS_A_SOLVE = 200
MODEL_FIELDS = (
    "offsets",
    "probability",
    "next_state",
    "reward",
    "terminated",
    "n_actions",
    "start",
    "mask",
)


def looks_finite(problem: Problem) -> bool:
    if not 0 < problem.sim.actions.count <= MAX_ACTIONS:
        return False
    states = problem.walks.states[:, problem.columns]
    whole = problem.sim.layout.whole[problem.columns]
    return all(
        is_whole
        or len(np.unique(Index.like(column[:, None]).add(column[:, None]))) <= 8 + len(column) / 8
        for column, is_whole in zip(states.T, whole, strict=True)
    )


def solve_finite(problem: Problem, rng: np.random.Generator) -> Iterator[Outcome]:
    if problem.clock_is_shown and not problem.steps:
        raise Unsuited("its observation shows a clock that never stops")
    columns = np.union1d(problem.columns, problem.shown)
    timed = problem.timed or problem.clock_is_shown
    problem, sim = replace(problem, columns=columns, timed=timed), problem.sim
    # Where a grid can take over, it needs some of the time.
    share = 0.3 if len(columns) <= 3 else 0.6
    census = Census(problem, sim.afford(MAX_PAIRS, share) // (8 if problem.noisy else 1), rng)
    census.close()
    _audit(problem, census, rng)
    with closing(Stage(problem)) as stage:
        wanted = np.zeros((0, census.n_actions))
        for level in count():
            started, calls = sim.work.spent, int(FIRST_CALLS * GROWTH**level)
            if problem.noisy:
                # A third of the calls go to all pairs alike, and the rest where they are wanted.
                alike = census.legal / census.legal.sum()
                wanted = np.pad(wanted, ((0, len(alike) - len(wanted)), (0, 0)))
                census.deepen(
                    sim.afford(calls, 0.4) * (alike + 2 * (wanted if wanted.any() else alike)) / 3
                )
            model = census.model()
            replicas = [census.model(part) for part in range(census.parts)] * problem.noisy
            try:
                plan = _plan(problem, model)
            except rlplug.NoFiniteOptimum:
                # A few samples may have missed the way out.
                if level >= 2 * problem.noisy or not model.terminated.any():
                    raise Endless from None
                continue
            policy = TablePolicy(
                census.states, census.seen, plan.actions, plan.values, problem.timed
            )
            _check_sight(problem, census, policy)
            trial = run_trial(problem, stage, policy, policy.sight, int(calls) // 3, rng)
            yield _judged(problem, census, policy, model, replicas, trial)
            if not problem.noisy:
                return
            wanted = _worth_sampling(problem, model, replicas, plan)
            sim.work.expect(0.7 * GROWTH * (sim.work.spent - started))


@dataclass(frozen=True)
class _Plan:
    actions: Ints
    values: Floats


def _plan(problem: Problem, model: rlplug.FiniteModel, actions: Ints | None = None) -> _Plan:
    """The best policy or, given its `actions`, the values of another."""
    if problem.timed or not problem.steps:
        problem.sim.work.sweep(SWEEPS_A_SOLVE * len(model.reward))
        if actions is None:
            solution = rlplug.solve_model(model, problem.gamma)
            return _Plan(solution.policy[None], solution.values[None])
        table = (actions[0, :, None] == np.arange(model.n_actions)) * 1.0
        return _Plan(actions, rlplug.policy_values(model, table, problem.gamma)[None])
    if problem.steps * model.n_states > MAX_PLAN:
        raise Unsuited(f"a policy for each of {problem.steps:,} steps would be too large")
    plan = _Plan(
        np.zeros((problem.steps, model.n_states), int), np.zeros((problem.steps, model.n_states))
    )
    values, states = np.zeros(model.n_states), np.arange(model.n_states)
    for time in reversed(range(problem.steps)):
        problem.sim.work.sweep(4 * len(model.reward))
        q = np.where(model.mask, model.action_values(values, problem.gamma), -np.inf)
        plan.actions[time] = q.argmax(axis=1) if actions is None else actions[time]
        plan.values[time] = values = q[states, plan.actions[time]]
    return plan


def _worth_sampling(
    problem: Problem, model: rlplug.FiniteModel, replicas: list[rlplug.FiniteModel], plan: _Plan
) -> Floats:
    """By how often each state comes up, if every action that may be the best is played."""
    values = np.nan_to_num(plan.values[0], nan=np.nanmin(plan.values[0]))
    q = np.array([replica.action_values(values, problem.gamma) for replica in replicas])
    behind = q - np.take_along_axis(q, plan.actions[0][None, :, None], axis=2)
    unit = np.abs(behind).max() or 1.0
    plausible = model.mask & (behind.mean(axis=0) / unit + 2 * (behind / unit).std(axis=0) >= 0)
    chances = plausible + 1e-9 * model.mask
    chances /= chances.sum(axis=1, keepdims=True)
    here, total, onward = model.start, np.zeros(model.shape), model.continuation.T.tocsr()
    for _ in range(min(problem.depth(0.01), 500)):
        total += (pairs := here[:, None] * chances)
        here = problem.gamma * (onward @ pairs.ravel())
    # With even samples, an error falls faster than the root of their number.
    # All actions of a state get the same ones, since a less sampled one would win by luck.
    wanted = np.sqrt(total.sum(axis=1, keepdims=True)) * model.mask
    return np.asarray(wanted / wanted.sum())


def _judged(
    problem: Problem,
    census: Census,
    policy: TablePolicy,
    model: rlplug.FiniteModel,
    replicas: list[rlplug.FiniteModel],
    trial: Trial,
) -> Outcome:
    method = f"exploring {len(census):,} state{'s' * (len(census) > 1)}"
    parts: rlplug.State = {"table": policy.state(), "labels": problem.labels}
    if _distinct(census.seen[:, :-1]) and not census.cut_off:
        parts |= {"model": _stored(model), "replicas": [_stored(replica) for replica in replicas]}
    miss = abs(trial.value - trial.predicted) if math.isfinite(trial.value) else math.inf
    if not problem.noisy:
        if not miss <= 1e-6 * trial.scale or len(trial.strangers):
            raise Unsuited(
                "real episodes earn otherwise than the states that were explored promise"
            )
        exact = problem.one_start and not census.cut_off
        error = 1e-12 * trial.scale if exact else trial.error + 1e-6 * trial.scale
        return Outcome(
            method,
            trial.predicted,
            error,
            0.0,
            trial.scale,
            parts,
            trial.visits,
            exact,
            spread=trial.spread,
        )
    # The best policy of a part of the samples beats ours there by more than the true one would.
    optima, ours = np.full(len(replicas), np.nan), np.full(len(replicas), np.nan)
    for n, replica in enumerate(replicas):
        try:
            plans = _plan(problem, replica), _plan(problem, replica, policy.actions)
        except rlplug.NoFiniteOptimum:
            continue
        optima[n], ours[n] = (plan.values[0][census.starts].mean() for plan in plans)
    spread = rlplug.mean_and_error(ours)[1] or 0.0
    doubt = (
        float(np.mean(optima - ours))
        + max(miss - 3 * spread - trial.error, 0.0)
        + 1e-6 * trial.scale
    )
    doubt = doubt if math.isfinite(doubt) else math.inf
    settled = max(spread, miss / 2) <= TARGET / 3 * trial.scale
    return Outcome(
        method,
        trial.value,
        trial.error,
        doubt,
        trial.scale,
        parts,
        trial.visits,
        settled=settled,
        spread=trial.spread,
    )


def _distinct(rows: Floats) -> bool:
    (index := Index.like(rows)).add(rows)
    return len(index) == len(rows)


def _stored(model: rlplug.FiniteModel) -> rlplug.State:
    return {name: getattr(model, name) for name in MODEL_FIELDS}


def _check_sight(problem: Problem, census: Census, policy: TablePolicy) -> None:
    """States may look alike only if they differ in nothing that matters."""
    states, times = census.states[:, :-1], census.states[:, -1].astype(int)
    walks = problem.walks[problem.walks.times < (problem.steps or np.inf)]
    true = np.concatenate([states, walks.states[:, problem.columns]])
    read = policy.sight(
        np.concatenate([census.seen[:, :-1], walks.seen]), np.append(times, walks.times)
    )
    known = policy.numbers(true, np.append(times, walks.times)) >= 0
    wrong = ~np.isclose(true, read, rtol=1e-9, atol=1e-9 * np.ptp(states, axis=0))[known]
    if (missed := wrong.any(axis=0) & ~np.isin(problem.columns, problem.shown)).any():
        raise hidden([label for label, lost in zip(problem.labels, missed, strict=True) if lost])


def _audit(problem: Problem, census: Census, rng: np.random.Generator) -> None:
    rows, actions = np.nonzero(census.legal)
    states, unused = census.states[rows], np.zeros(len(rows))
    times, taken = states[:, -1].astype(int), actions[:, None].astype(float)
    visits = Visits(states[:, :-1], times, unused, taken, unused, unused > 0)
    audit_states(problem, visits, 20_000, rng)
