"""A linear problem with quadratic rewards: identify it, test it, and solve Riccati's equation."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.identification import Frame, Model, identify
from rlplug_solvers.outcome import Outcome
from rlplug_solvers.problem import Problem, Visits
from rlplug_solvers.relevance import audit_states
from rlplug_solvers.sight import Sight
from rlplug_solvers.signals import Endless, Unsuited
from rlplug_solvers.trial import Stage, Trial, run_trial

MAX_SIZE, MAX_SWEEPS, MAX_PLAN = 250, 30_000, 20_000_000
FIRST_STEPS, GROWTH = 30_000, 4


@dataclass(frozen=True)
class LinearPolicy:
    """In scaled terms, with y = (state, 1): the action is `gains` y, and the value y' `forms` y.

    Both have an entry for each step, or only one.
    """

    centre: Floats
    width: Floats
    gains: Floats
    forms: Floats
    low: Floats
    high: Floats

    def extended(self, states: Floats) -> Floats:
        size = states.shape[1]
        return np.column_stack(
            [(states - self.centre[:size]) / self.width[:size], np.ones(len(states))]
        )

    def act(self, states: Floats, times: Ints) -> Floats:
        chosen, size = self._times(self.gains, states, times), states.shape[1]
        return np.asarray(
            (self.centre[size:] + self.width[size:] * chosen).clip(self.low, self.high)
        )

    def values(self, states: Floats, times: Ints) -> Floats:
        return np.asarray(
            (self._times(self.forms, states, times) * self.extended(states)).sum(axis=1)
        )

    def _times(self, matrices: Floats, states: Floats, times: Ints) -> Floats:
        given, found = self.extended(states), np.zeros((len(states), matrices.shape[1]))
        for time in np.unique(times := times.clip(max=len(matrices) - 1)):
            found[times == time] = given[times == time] @ matrices[time].T
        return found

    def state(self) -> rlplug.State:
        return vars(self)


def solve_linear(
    problem: Problem, reached: Visits, sight: Sight, rng: np.random.Generator
) -> Iterator[Outcome]:
    actions, size = problem.sim.actions, len(problem.columns)
    if actions.count or size + actions.size > MAX_SIZE:
        raise Unsuited("")
    if (problem.steps or 1) * size**2 > MAX_PLAN:
        raise Unsuited(f"a linear policy for each of {problem.steps:,} steps would be too large")
    problem.sim.work.doing = "testing whether it is linear"
    frame, models = identify(problem, reached, rng)
    if problem.gamma == 1 and not problem.steps:
        raise Endless if not reached.ended.any() else Unsuited("")
    gains, forms, stiffness = _riccati(problem, models)
    policy = LinearPolicy(frame.centre, frame.width, gains, forms, actions.low, actions.high)
    audit_states(problem, reached, 1500, rng)
    parts, steps = {"linear": policy.state(), "sight": sight.state()}, FIRST_STEPS
    method, hidden_gain = f"Riccati's equation in {size} dimension{'s' * (size != 1)}", None
    with closing(Stage(problem)) as stage:
        while True:
            trial = run_trial(problem, stage, policy, lambda seen, _: sight(seen), steps, rng)
            if hidden_gain is None:
                hidden_gain = _gain_elsewhere(
                    problem, frame, models, policy, stiffness, reached, trial, rng
                )
            miss = abs(trial.predicted - trial.value)
            bites = np.isin(trial.visits.actions, [actions.low, actions.high]).any()
            why = (
                "the bounds of its actions hold the best linear policy back"
                if bites
                else "it is not linear where the best linear policy goes"
            )
            if hidden_gain > miss:
                why = "it is linear only in a region, and more may be earned outside that"
            doubt = miss + hidden_gain + 1e-6 * trial.scale
            # A clipped or a misled policy is no better for more episodes.
            final = max(miss - 2 * trial.error, hidden_gain) > 0.002 * trial.scale
            doubt = (
                np.inf
                if final and (bites or hidden_gain > miss or miss > 0.02 * trial.scale)
                else doubt
            )
            yield Outcome(
                method,
                trial.value,
                trial.error,
                doubt,
                trial.scale,
                parts,
                trial.visits,
                why=why,
                spread=trial.spread,
            )
            if final or not problem.noisy or steps > 2e6:
                return
            steps *= GROWTH
            problem.sim.work.expect(1.3 * steps * problem.sim.step_seconds)


def _riccati(problem: Problem, models: list[Model]) -> tuple[Floats, Floats, Floats]:
    """Gains, value forms, and the stiffness H: another action loses (u − u*)' H (u − u*)."""
    gamma, size = problem.gamma, len(problem.columns) + 1
    form, plan, settled = np.zeros((size, size)), [], 0
    for sweep in range(problem.steps or MAX_SWEEPS):
        problem.sim.work.sweep(size**3 / 20)
        model = models[max(len(models) - 1 - sweep, 0)]
        q = model.reward + gamma * model.moves.T @ form @ model.moves
        q[size - 1, size - 1] += gamma * np.sum(form[:-1, :-1] * model.covariance)
        stiffness = -q[size:, size:]
        if not np.abs(q).max() < 1e100 * (np.abs(model.reward).max() or 1.0):
            raise Unsuited("it is linear, but no policy keeps its cost finite")
        inverse = np.linalg.pinv(stiffness, 1e-10, hermitian=True)
        lowest = np.linalg.eigvalsh(stiffness)[0]
        gain = inverse @ q[size:, :size]
        unbounded = np.abs(stiffness @ gain - q[size:, :size]).max() > 1e-5 * np.abs(q).max()
        if unbounded or lowest < -1e-6 * np.abs(q).max():
            raise Unsuited("it is linear, but its best actions lie at their bounds")
        before, form = form, q[:size, :size] + q[:size, size:] @ gain
        form = (form + form.T) / 2
        if problem.steps:
            plan.append((gain, form, stiffness))
            continue
        change = form - before
        growth, change[-1, -1] = change[-1, -1], 0.0
        if sweep > size and np.abs(change).max() <= 1e-11 * np.abs(form[:-1]).max(initial=0):
            settled = settled or sweep
        # An unstable system was probed far out, and its value lies in the form's last digits.
        if settled and sweep >= min(1.5 * settled, MAX_SWEEPS - 1):
            # Only the constant still moves, by a factor γ less in each sweep.
            form[-1, -1] += growth * gamma / (1 - gamma)
            return gain[None], form[None], stiffness[None]
    if not plan:
        raise Unsuited("it is linear, but Riccati's equation does not settle")
    gains, forms, stiffnesses = map(np.array, zip(*reversed(plan), strict=True))
    return gains, forms, stiffnesses


def _gain_elsewhere(
    problem: Problem,
    frame: Frame,
    models: list[Model],
    policy: LinearPolicy,
    stiffness: Floats,
    reached: Visits,
    trial: Trial,
    rng: np.random.Generator,
) -> float:
    """The most that a policy might gain by going to where the model is wrong, less its cost.

    The cheapest detour by d from the best path costs d' W⁻¹ d, with W the discounted Gramian.
    """
    gamma = problem.gamma
    size = len(problem.columns)
    at = reached[rng.permutation(len(reached))[: problem.sim.afford(len(reached), 0.1)]]
    steps = problem.step(at.states, at.times, at.actions, frame.scenario.for_each(len(at)))
    at, steps = at[~steps.failed], steps[~steps.failed]
    states, rewards = np.zeros(at.states.shape), np.zeros(len(at))
    for time in np.unique(times := at.times.clip(max=len(models) - 1)):
        rows = times == time
        states[rows], rewards[rows] = models[time].predict(frame, at.states[rows], at.actions[rows])
    goes_on = gamma * (at.times + 1 != problem.steps)
    true = steps.rewards + goes_on * ~steps.ended * policy.values(steps.states, at.times + 1)
    expected = rewards + goes_on * policy.values(states, at.times + 1)
    size_of = (
        np.abs(rewards)
        + np.abs(policy.values(at.states, at.times) - trial.predicted)
        + np.abs(expected - trial.predicted)
    )
    wrong = np.flatnonzero(true - expected > 1e-3 * size_of + 1e-5 * trial.scale)
    if not wrong.size:
        return 0.0
    # A reward above the best policy's usual one may be collected again and again.
    lasting = min(1 / (1 - gamma) if gamma < 1 else np.inf, problem.steps or np.inf)
    usual = np.average(trial.visits.rewards, weights=trial.weights)
    above = np.minimum(steps.rewards - rewards, steps.rewards - usual).clip(0)
    gains = (true - expected + lasting * above)[wrong]
    middle = len(stiffness) // 2
    moves = models[min(middle, len(models) - 1)].moves[:size]
    steering = moves[:, size + 1 :]
    closed = moves[:, :size] + steering @ policy.gains[middle][:, :size]
    push = gamma * steering @ np.linalg.pinv(stiffness[middle]) @ steering.T
    gramian = np.zeros((size, size))
    for _ in range(problem.depth(1e-3)):
        gramian = push + gamma * closed @ gramian @ closed.T
    path = policy.extended(trial.visits.states)[:, :-1]
    # Noise and the start carry a policy there for nothing, and may do so along any direction.
    gramian += np.cov(path.T, bias=True).reshape(size, size) / (trial.scale or 1.0)
    sizes, axes = np.linalg.eigh(gramian)
    whiten = axes / np.sqrt(sizes.clip(1e-9 * sizes.max()))
    from scipy.spatial import KDTree

    worst = np.argsort(-gains)[np.unique(np.linspace(0, len(gains) - 1, 2000).astype(int))]
    far = policy.extended(at.states[wrong][worst])[:, :-1] @ whiten
    costs = KDTree(path[:: len(path) // 2000 + 1] @ whiten).query(far)[0] ** 2
    # The probe's own action loses too, which the value of the true step includes.
    regrets = (policy.values(at.states, at.times) - expected)[wrong][worst].clip(0)
    return max(float((gains[worst] - costs - regrets).max()), 0.0)
