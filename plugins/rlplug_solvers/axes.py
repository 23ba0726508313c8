"""Where the nodes of a grid go: everywhere that can be reached, and closest where it matters."""

from dataclasses import dataclass

import numpy as np

from rlplug import Floats
from rlplug_solvers.mesh import Mesh
from rlplug_solvers.problem import Problem, Visits
from rlplug_solvers.sight import PERIODS

MAX_LISTED, MAX_WHOLE = 12, 64
"""An axis with so few values, or so few integers, has a node for each."""
BINS, MARGIN = 1024, 0.25
OUTER, INNER = 0.3, 0.25
"""The shares of nodes that are spread over all that was reached, and over the policy's range."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    whole: bool
    period: float = 0.0
    listed: Floats | None = None

    def folded(self, values: Floats) -> Floats:
        return (values - self.low) % self.period + self.low if self.period else values

    def nodes(self, count: int, visited: Floats, weights: Floats, outer: float = OUTER) -> Floats:
        if self.listed is not None:
            return self.listed
        from scipy.ndimage import gaussian_filter1d

        visited = self.folded(visited)
        near, far = self.core(visited, weights)
        low, high = min(self.low, near), max(self.high, far)
        margin = max(MARGIN * (far - near), 1e-4 * (high - low))
        middle, half = near / 2 + far / 2, (far - near) / 2 + margin
        first, last = np.arcsinh((np.array([low, high]) - middle) / half)
        edges = middle + half * np.sinh(np.linspace(first, last, BINS + 1))
        inner = np.diff(edges.clip(middle - half, middle + half))
        counts = np.histogram(visited, edges, weights=weights)[0]
        # The root, since an error goes with the square of a spacing: more nodes gain ever less.
        dense = np.sqrt(
            gaussian_filter1d(counts, max(np.count_nonzero(inner) / 24, 1), mode="reflect")
        )
        density = outer / BINS + (1 - outer) * (
            INNER * inner / inner.sum() + (1 - OUTER - INNER) * dense / dense.sum()
        ) / (1 - OUTER)
        cumulative = np.append(0, np.cumsum(gaussian_filter1d(density, 4, mode="reflect")))
        nodes = np.interp(np.linspace(0, cumulative[-1], count), cumulative, edges)
        nodes[0], nodes[-1] = low, high
        return np.unique(nodes.round() if self.whole else nodes)

    def core(self, visited: Floats, weights: Floats) -> tuple[float, float]:
        near, far = np.quantile(
            self.folded(visited), [2e-4, 1 - 2e-4], weights=weights, method="inverted_cdf"
        )
        return float(near), float(far)


def axes_of(problem: Problem, reached: Visits, rng: np.random.Generator) -> list[Axis]:
    axes, states = [], np.concatenate([reached.states, problem.start_states])
    for column, (values, whole) in enumerate(
        zip(states.T, problem.sim.layout.whole[problem.columns].tolist(), strict=True)
    ):
        distinct, low, high = np.unique(values), float(values.min()), float(values.max())
        if whole and high - low < MAX_WHOLE:
            axes.append(Axis(low, high, whole, listed=np.arange(low, high + 1)))
        elif len(distinct) <= MAX_LISTED:
            axes.append(Axis(low, high, whole, listed=distinct))
        elif period := _period(problem, reached, column, rng):
            first = 0.0 if low >= 0 else -period / 2
            axes.append(Axis(first, first + period, whole, period))
        else:
            axes.append(Axis(low, high, whole))
    return axes


def _period(problem: Problem, reached: Visits, column: int, rng: np.random.Generator) -> float:
    """That of an angle, whether the class wraps it or lets it grow.

    A whole turn must change a step far less than half a turn does.
    """
    values = reached.states[:, column]
    low, high = values.min(), values.max()
    for period in PERIODS:
        first = 0.0 if low >= 0 else -period / 2
        wraps = high - low > 0.95 * period and first - 1e-6 <= low <= high <= first + period + 1e-6
        if not (wraps or high - low > 1.05 * period):
            continue
        some = reached[rng.choice(np.flatnonzero(wraps | (values + period <= high)), 128)]
        chance, steps = problem.sim.noise.independent(len(some), rng), []
        for turns in (1e-6, 0.5, 1 - 1e-6) if wraps else (0.0, 0.5, 1.0):
            states = some.states.copy()
            states[:, column] = (first if wraps else states[:, column]) + turns * period
            after = problem.step(states, some.times, some.actions, chance)
            steps.append(np.column_stack([after.states, after.rewards, after.ended]))
        apart = np.array(steps[1:]) - steps[0]
        if wraps:
            apart[..., column] = (apart[..., column] + period / 2) % period - period / 2
        else:  # Any position in large units is carried along. That alone shows nothing.
            apart[..., column] -= [[period / 2], [period]]
        half, whole = np.abs(apart).max(axis=1)
        # A symmetric term, such as sin θ at the seam, is the same after half a turn.
        slack = np.ptp(steps[0], axis=0) * (1e-4 if wraps else 1e-6)
        matters = half[column] > period / 10 if wraps else (half > 100 * whole + slack).any()
        if matters and (whole <= 0.01 * half + slack).all():
            return period
    return 0.0


def mesh_of(
    axes: list[Axis], count: int, states: Floats, weights: Floats, outer: float = OUTER
) -> Mesh:
    nodes = [
        axis.nodes(count, column, weights, outer)
        for axis, column in zip(axes, states.T, strict=True)
    ]
    smooth = np.array([axis.listed is None for axis in axes], bool)
    return Mesh(nodes, np.array([axis.period for axis in axes], float), smooth)
