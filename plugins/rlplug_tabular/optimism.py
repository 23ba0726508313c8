"""Acts on the most hopeful reading of a learned model."""

import math
from typing import NamedTuple

import rlplug
from rlplug_tabular.experience import CELLS, ENDED, Experience, remember
from rlplug_tabular.table import Table, best_index, gather, inlined

LEAST, MOST, LONGEST, LENGTH, ENDS = range(5)
NEXT, CREDIT = range(2)
HOPE = 10.0
"""An unknown cell may pay more than was ever seen, by this many times the rewards' range."""
PLANNING_GAMMA = 0.999
"""At γ = 1, a hope would circle for ever where a loop costs nothing."""


class Hopes(NamedTuple):
    x: Experience
    means: rlplug.Floats
    scatter: rlplug.Floats
    """By cell, the rewards' mean, and the sum of their squares about it."""
    plain: rlplug.Floats
    values: rlplug.Floats
    """Q and V without the bonus. Summed along a path, it would favour long ones."""
    seen: rlplug.Floats
    """The LEAST and the MOST reward, the LONGEST episode, the LENGTH of this one, and the ENDS."""
    sweep: rlplug.Ints
    """The NEXT of the tried cells to back up, and the CREDIT in outcomes that is left for that."""
    confidence: float


@inlined
def optimistic(
    t: Table, h: Hopes, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
) -> int:
    x, cell = h.x, s * t.width + a
    remember(x, cell, ENDED if terminated else s2, r)
    t.visits[cell] += 1
    away = r - h.means[cell]
    h.means[cell] += away / x.tries[cell]
    h.scatter[cell] += away * (r - h.means[cell])
    first = x.used[CELLS] == 1 and x.tries[cell] == 1
    h.seen[LEAST] = r if first else min(h.seen[LEAST], r)
    h.seen[MOST] = r if first else max(h.seen[MOST], r)
    h.seen[ENDS] += terminated
    h.seen[LONGEST] = max(h.seen[LONGEST], h.seen[LENGTH] + 1)
    h.seen[LENGTH] = 0.0 if terminated or truncated else h.seen[LENGTH] + 1

    # A cell is known after some tries, and ever more are asked, so that none is given up for good.
    # The more cells there are, the longer is also the way to each.
    steps, cells = t.clock[0] + 1.0, x.used[CELLS]
    known = min(1 + steps / (5 * cells * math.sqrt(cells)), 3 * math.log(steps + 1))
    top = _top(t, h)
    _refresh(t, h, s2, known, top)
    if x.tries[cell] < 100 or not x.tries[cell] % 8:  # One more of many tries changes little.
        _back_up(t, h, cell, known, top)
    h.sweep[CREDIT] += x.planning_steps
    while h.sweep[CREDIT] > 0:
        h.sweep[NEXT] = (h.sweep[NEXT] - 1) % x.used[CELLS]
        h.sweep[CREDIT] -= _back_up(t, h, x.tried[h.sweep[NEXT]], known, top)
    _refresh(t, h, s2, known, top)
    return int(t.legal[s2, best_index(t, gather(t, t.q, s2))])


@inlined
def _top(t: Table, h: Hopes) -> float:
    """The value of an unknown cell: above that of any known one, in the problem's own units."""
    spread = h.seen[MOST] - h.seen[LEAST]
    reward = h.seen[MOST] + HOPE * (spread if spread else abs(h.seen[MOST]) or 1.0)
    steps = 1 / (1 - t.gamma) if t.gamma < 1 else h.seen[LONGEST]
    # An end is worth 0, which may be more than going on.
    return float(reward * steps if reward > 0 or not h.seen[ENDS] else (spread - reward) * steps)


@inlined
def _refresh(t: Table, h: Hopes, s: int, known: float, top: float) -> None:
    best = -math.inf
    for i in range(t.n_legal[s]):
        cell = s * t.width + t.legal[s, i]
        if h.x.tries[cell] + 1 <= known:
            t.q[cell] = h.plain[cell] = top
        best = max(best, h.plain[cell])
    h.values[s] = best


@inlined
def _back_up(t: Table, h: Hopes, cell: int, known: float, top: float) -> int:
    """The mean of r + γV, plus some standard errors. It gives the work that this took."""
    x, gamma, tries = h.x, min(t.gamma, PLANNING_GAMMA), h.x.tries[cell]
    row, work, first, mean, square, explained = x.head[cell], 1, 0.0, 0.0, 0.0, 0.0
    while row:
        ahead = 0.0 if x.following[row] == ENDED else gamma * h.values[x.following[row]]
        target, times = x.mean_reward[row] + ahead, x.times[row]
        first = target if work == 1 else first  # Small differences keep their digits.
        mean += times * (target - first)
        square += times * (target - first) ** 2
        explained += times * (x.mean_reward[row] - h.means[cell]) ** 2
        row, work = x.link[row], work + 1
    scatter = square - mean * mean / tries + h.scatter[cell] - explained
    # Bernstein's second term: a few tries that all came out alike prove little.
    reach = h.confidence / 2 * (h.seen[MOST] - h.seen[LEAST])
    bonus = h.confidence * (math.sqrt(max(scatter, 0.0)) + reach) / tries
    h.plain[cell] = min(first + mean / tries, top)
    t.q[cell] = min(h.plain[cell] + bonus, top)
    _refresh(t, h, cell // t.width, known, top)
    return work + t.width // 4
