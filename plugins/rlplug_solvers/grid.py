"""Up to three continuous dimensions: a grid that is refined until its policy's value settles."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np

from rlplug import Floats, Ints
from rlplug_solvers.axes import OUTER, Axis, axes_of, mesh_of
from rlplug_solvers.doubt import doubt_of, doubt_of_edges
from rlplug_solvers.mesh import Mesh
from rlplug_solvers.other_actions import gain_between
from rlplug_solvers.outcome import TARGET, Outcome
from rlplug_solvers.problem import Problem, Visits
from rlplug_solvers.quadrature import spread_of
from rlplug_solvers.relevance import audit_states
from rlplug_solvers.sight import Sight
from rlplug_solvers.signals import Endless, Unsuited
from rlplug_solvers.sweeps import Backup, GridPolicy, backward, stationary
from rlplug_solvers.transitions import epochs, lattice_for, tabulate
from rlplug_solvers.trial import Stage, Trial, run_trial

MAX_SMOOTH, MAX_AXES, MAX_LISTED, MAX_TRIED = 3, 6, 5000, 10_000
FIRST_CALLS, GROWTH, LEAST_NODES, FIRST_NODES = 20_000, 2.3, 9, 49
FIRST_STEPS, MAX_STEPS = 24_000, 2_000_000
MAX_BACKUPS, MAX_STORED = 12_000_000, 16_000_000
"""Nodes times scanned actions, times the scenarios, and times the steps."""
CHEAP = 1500
"""Without noise, two coarse grids may agree by chance. Up to so many nodes, more are tried."""
SETBACK = 0.2
"""A grid whose policy is worse than the last by this share teaches nothing."""
MAX_ZOOMS, ZOOM = 3, 3.0
"""A grid is laid anew, and no finer, while the policy's range is that much narrower than it."""


def solve_on_grid(
    problem: Problem, reached: Visits, sight: Sight, rng: np.random.Generator
) -> Iterator[Outcome]:
    axes = _axes_if_suited(problem, reached, rng)
    audit_states(problem, reached, 2000, rng)
    grid, sim = _Grid(problem, reached, axes, rng), problem.sim
    policy, zooms, steps, refine = None, 0, FIRST_STEPS, True
    best: Trial | None = None
    coarser: list[Trial] = []
    with closing(Stage(problem)) as stage:
        for level in count():
            started = sim.work.spent
            if refine:
                if not grid.lay(first=not level):
                    return
                policy, complete = grid.solve(policy)
            assert policy is not None
            trial = run_trial(problem, stage, policy, lambda seen, _: sight(seen), steps, rng)
            least = best.value - best.error - SETBACK * best.scale if best else None
            if least is not None and not trial.value + trial.error >= least:
                grid.nodes, refine, policy = grid.nodes * 1.2, True, None
                continue
            earlier = coarser[-1] if coarser else None
            doubt = doubt_of(trial, earlier if grid.smooth else trial) if complete else math.inf
            if grid.smooth and not problem.noisy and reached.ended.any():
                doubt = max(doubt, doubt_of_edges([*coarser, trial]))
            unseen = 0.0
            if math.isfinite(trial.value):
                best, unseen = trial, gain_between(problem, policy, grid.spread, trial, rng)
                parts = {"grid": policy.state(), "sight": sight.state()}
                found = trial.value, trial.error, doubt + unseen, trial.scale
                yield Outcome(
                    grid.method,
                    *found,
                    parts,
                    trial.visits,
                    settled=grid.fine_enough,
                    spread=trial.spread,
                )
            if grid.follow(trial, anew=zooms == level) and zooms == level < MAX_ZOOMS:
                zooms += 1
                continue
            # The work goes to the largest of the errors.
            if unseen > max(doubt, trial.error, TARGET / 3 * trial.scale):
                if not (refine := grid.add_actions()):
                    return
                coarser.append(trial)
                continue
            moved = abs(trial.predicted - earlier.predicted) if earlier else math.inf
            steady = problem.noisy and moved < 0.03 * doubt < math.inf
            too_coarse = grid.smooth and doubt > 0.6 * trial.error and not steady
            if refine := bool(too_coarse or not grid.fine_enough):
                coarser.append(trial)
                grid.nodes *= min(GROWTH ** (1 / grid.smooth), 2)
            elif trial.error <= 0.2 * doubt or steps > MAX_STEPS:
                return
            steps = int(steps * (1.4 if refine else GROWTH))
            sim.work.expect(0.7 * GROWTH * (sim.work.spent - started) * bool(level))


def solve_without_deadline(
    problem: Problem, reached: Visits, sight: Sight, rng: np.random.Generator
) -> Iterator[Outcome]:
    """One policy for all steps, where the best one ends long before the horizon.

    It stands only if waiting for the horizon would earn less, from every state that it visits.
    """
    waiting = reached.rewards[~reached.ended].max(initial=-np.inf)
    clocked = problem.timed or problem.clock_is_shown
    if (
        not (problem.horizon and problem.gamma == 1 and reached.ended.any())
        or clocked
        or waiting > 0
    ):
        raise Unsuited("")
    for outcome in solve_on_grid(replace(problem, steps=None, horizon=None), reached, sight, rng):
        visits = outcome.visits
        assert visits is not None
        values = GridPolicy.restored(outcome.parts["grid"]).values(visits.states, visits.times)
        if outcome.is_optimum and (
            2 * visits.times.max() > problem.horizon
            or waiting * problem.horizon / 2 > values.min() + outcome.error
        ):
            raise Unsuited("")
        yield replace(outcome, parts=outcome.parts | {"steps": None})


def _axes_if_suited(problem: Problem, reached: Visits, rng: np.random.Generator) -> list[Axis]:
    axes = axes_of(problem, reached, rng) if len(problem.columns) <= MAX_AXES else []
    smooth = sum(axis.listed is None for axis in axes)
    if len(axes) < len(problem.columns) or smooth > MAX_SMOOTH or _listed(axes) > MAX_LISTED:
        varied = np.array(problem.labels)[np.ptp(reached.states, axis=0) > 0]
        names = ", ".join(varied[:6]) + ", …" * (len(varied) > 6)
        raise Unsuited(
            f"its state has {len(varied)} numbers ({names}), and a grid takes three continuous ones"
        )
    if problem.sim.inquiry.legal:
        raise Unsuited("a grid takes no masks of actions")
    if problem.gamma == 1 and not (problem.steps or reached.ended.any()):
        raise Endless
    if not (np.ptp(reached.rewards) or reached.ended.any()):
        raise Unsuited("every step that was tried pays the same, so a goal may lie beyond them")
    return axes


def _listed(axes: list[Axis]) -> int:
    return math.prod(len(axis.listed) for axis in axes if axis.listed is not None)


class _Grid:
    """The present choice of nodes, actions and cases of noise."""

    def __init__(
        self, problem: Problem, reached: Visits, axes: list[Axis], rng: np.random.Generator
    ) -> None:
        self._problem, self._reached, self._axes, self._rng = problem, reached, axes, rng
        self._periods = np.array([axis.period for axis in axes], float)
        self._lattice = lattice_for(problem, reached, self._periods, rng)
        self._rules = epochs(problem, reached, rng)
        self.spread = spread_of(problem, reached, self._periods, rng)
        self.smooth = sum(axis.listed is None for axis in axes)
        calls = _listed(axes) * self._lattice.count**problem.sim.actions.size
        calls *= len(self.spread.chance) * len(np.unique(self._rules))
        affordable = (FIRST_CALLS / calls) ** (1 / max(self.smooth, 1))
        self.nodes = float(np.clip(affordable, LEAST_NODES, FIRST_NODES))
        """Along each continuous axis."""
        early = reached[reached.times <= max(np.quantile(reached.times, 0.1), 25)]
        self._focus = self._focus_on(early.states, 1 / (1.0 + early.times))

    @property
    def method(self) -> str:
        shape = " × ".join(str(size) for size in self._mesh.shape if size > 1)
        return f"a grid of {shape} nodes" if shape else "trying its actions"

    @property
    def fine_enough(self) -> bool:
        return self._problem.noisy or not self.smooth or self.nodes**self.smooth > CHEAP

    def lay(self, first: bool) -> bool:
        """False if it would be too large."""
        outer = OUTER * (1 + (first and self.nodes > 20))
        self._mesh: Mesh = mesh_of(self._axes, round(self.nodes), *self._focus, outer)
        most = min(MAX_BACKUPS / len(self.spread.chance), MAX_STORED / len(self._rules))
        fits = len(self._mesh.points) * len(self._lattice.scan) <= most
        if first and not fits:
            raise Unsuited("even a coarse grid of its states and steps would be too large")
        return fits

    def solve(self, earlier: GridPolicy | None) -> tuple[GridPolicy, bool]:
        """And whether the grid has met the best reward and the endings that exploring did."""
        problem, reached, mesh, lattice = self._problem, self._reached, self._mesh, self._lattice
        best, ends, problem.sim.work.doing = -math.inf, False, f"solving {self.method}"

        @lru_cache(maxsize=1)
        def backup_since(time: int) -> Backup:
            nonlocal best, ends
            table = tabulate(problem, mesh, time, lattice, self.spread.chance)
            best, ends = max(best, table[..., -2].max()), ends or not table[..., -1].all()
            return Backup(mesh, lattice, table, self.spread, problem)

        if problem.steps:
            policy = backward(problem, mesh, lattice, lambda t: backup_since(int(self._rules[t])))
        else:
            policy = stationary(problem, mesh, lattice, backup_since(0), earlier)
        prizes = reached.rewards[_prizes(reached)]
        missed = prizes.size and prizes.min() > best + 0.5 * abs(best - np.median(reached.rewards))
        all_ends = ends or problem.steps or not reached.ended.any()
        return policy, problem.noisy or bool(all_ends and not missed)

    def follow(self, trial: Trial, anew: bool) -> bool:
        """Attend to where its policy goes. True if that is a far narrower range than before."""
        before, self._focus = self._focus, self._focus_on(trial.visits.states, trial.weights)
        if anew and self._problem.noisy:
            self.spread = spread_of(self._problem, trial.visits, self._periods, self._rng)

        def width(n: int, states: Floats, weights: Floats) -> float:
            return float(np.ptp(self._axes[n].core(states[:, n], weights)))

        smooth = [n for n, axis in enumerate(self._axes) if axis.listed is None]
        return any(ZOOM * width(n, *self._focus) < width(n, *before) for n in smooth)

    def add_actions(self) -> bool:
        """One between each two. False if they would be too many."""
        self._lattice = replace(self._lattice, count=2 * self._lattice.count - 1)
        return bool(self._lattice.count**self._problem.sim.actions.size <= MAX_TRIED)

    def _focus_on(self, states: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Where nodes should be close: the given states, the starts, and any prize."""
        further = self._problem.start_states, self._reached.states[_prizes(self._reached)]
        shares = [np.full(len(some), 0.05 / max(len(some), 1)) for some in further]
        return np.concatenate([states, *further]), np.concatenate(
            [weights / weights.sum(), *shares]
        )


def _prizes(reached: Visits) -> Ints:
    """The few visits whose rewards stand far above all others."""
    usual, high = np.quantile(reached.rewards, [0.5, 0.99])
    return np.flatnonzero(reached.rewards > high + 2 * (high - usual))
