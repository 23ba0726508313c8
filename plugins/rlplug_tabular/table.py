"""The value table as kernels see it, and what every algorithm does with it.

Functions marked `@inlined` run inside numba kernels, where nothing may allocate.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.extending import register_jitable

import rlplug

F = TypeVar("F", bound=Callable[..., Any])

# Counting references to the arrays of a `Table` would cost more than the learning itself.
KERNEL_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


unsigned = np.uintp
"""numba tests a signed index for being negative, which in the hottest lines costs a tenth."""


def inlined(function: F) -> F:
    register_jitable(forceinline=True, **KERNEL_OPTIONS)(function)
    return function


class Rate(NamedTuple):
    """A `Schedule` in steps t ≤ until: (start + slope·t) · exp(growth·t) · visits^−power."""

    start: float
    slope: float
    growth: float
    until: float
    power: float

    @classmethod
    def of(cls, schedule: rlplug.Schedule, total: int) -> "Rate":
        until, start, end = max(schedule.fraction * total, 1.0), schedule.start, schedule.end
        if schedule.kind == "geometric":
            return cls(start, 0.0, math.log(end / start) / until, until, 0.0)
        return cls(start, (end - start) / until, 0.0, until, schedule.power)


class Table(NamedTuple):
    """A cell is an observation and an action, s · width + a. A predictor's width is 1."""

    q: rlplug.Floats
    visits: rlplug.Ints
    state_visits: rlplug.Ints
    """Counted only for an ε that goes by visits."""
    width: int
    legal: rlplug.Ints
    """Each observation's legal actions, then padding."""
    n_legal: rlplug.Ints
    behaviour: rlplug.Floats
    """A predictor's policy, with a row for each observation. Empty for a controller."""
    gamma: float
    alpha: Rate
    epsilon: Rate
    exploring_starts: float
    prelude: rlplug.Ints
    """The share of episodes that begin with a prelude, and how far the present one has got."""
    clock: rlplug.Ints
    """The steps taken."""
    bits: rlplug.Array
    """The state of the agent's random generator."""
    row: rlplug.Floats
    chances: rlplug.Floats
    """Room for the values and the probabilities of one observation's legal actions."""


@inlined
def uniform(bits: rlplug.Array) -> float:
    """SplitMix64.

    Its state is in an array, so that results do not depend on how steps are chunked.
    """
    bits[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = bits[0]
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inlined
def rate_now(rate: Rate, step: int, visits: int) -> float:
    if not (rate.slope or rate.growth or rate.power):
        return rate.start
    time = min(float(step), rate.until)
    value = rate.start + rate.slope * time
    if rate.growth:
        value *= math.exp(rate.growth * time)
    if rate.power:
        value *= math.pow(visits, -rate.power)
    return value


@inlined
def cell_of(t: Table, s: int, a: int) -> int:
    return s * t.width + (a if t.width > 1 else 0)


@inlined
def count_visit(t: Table, cell: int) -> None:
    t.visits[unsigned(cell)] += 1
    if t.epsilon.power:
        t.state_visits[cell // t.width] += 1


@inlined
def step_size(t: Table, cell: int) -> float:
    """Count a visit to `cell`, and give α for it."""
    count_visit(t, cell)
    return rate_now(t.alpha, t.clock[0], t.visits[unsigned(cell)])


@inlined
def move_toward(t: Table, cell: int, target: float) -> None:
    t.q[unsigned(cell)] += step_size(t, cell) * (target - t.q[unsigned(cell)])


@inlined
def exploration(t: Table, s: int) -> float:
    visits = 1 + t.state_visits[s] if t.epsilon.power else 1
    return rate_now(t.epsilon, t.clock[0], visits)


@inlined
def gather(t: Table, q: rlplug.Floats, s: int) -> int:
    """Put the entries of `q` for the legal actions at `s` into `t.row`, and give their number."""
    count = t.n_legal[unsigned(s)]
    if count == t.width:
        for i in range(t.width):
            t.row[i] = q[unsigned(s * t.width + i)]
        return t.width
    for i in range(count):
        t.row[i] = q[unsigned(s * t.width + t.legal[unsigned(s), i])]
    return int(count)


@inlined
def largest(values: rlplug.Floats, count: int) -> float:
    best: float = values[0]
    for i in range(1, count):
        best = values[i] if values[i] > best else best
    return best


@inlined
def best_index(t: Table, count: int) -> int:
    """The place of the largest value in `t.row`; ties are broken at random."""
    best, index, ties = largest(t.row, count), 0, 0
    for i in range(count):
        ties += t.row[i] == best
    # The processor can guess this branch, and go on to the next step before it knows.
    while t.row[unsigned(index)] < best:
        index += 1
    if ties > 1:
        skipped = int(uniform(t.bits) * ties)
        while skipped:
            index += 1
            skipped -= t.row[index] == best
    return index


@inlined
def choose_index(t: Table, s: int, count: int) -> int:
    """ε-greedy among the values in `t.row`, which are those at `s`."""
    if uniform(t.bits) < exploration(t, s):
        return int(uniform(t.bits) * count)
    return best_index(t, count)


@inlined
def note_chances(t: Table, s: int, count: int) -> None:
    """Put the distribution that `choose_index` draws from into `t.chances`."""
    best, epsilon, ties = largest(t.row, count), exploration(t, s), 0
    for i in range(count):
        ties += t.row[i] == best
    for i in range(count):
        t.chances[i] = epsilon / count + (t.row[i] == best) * (1 - epsilon) / ties


@inlined
def choose(t: Table, s: int) -> int:
    """The action at `s`: ε-greedy for a controller, and the given policy's for a predictor."""
    if not len(t.behaviour):
        return int(t.legal[s, choose_index(t, s, gather(t, t.q, s))])
    count, total = t.n_legal[s], 0.0
    for i in range(count):
        total += t.behaviour[s, t.legal[s, i]]
    draw = uniform(t.bits)
    if total == 0:
        return int(t.legal[s, int(draw * count)])
    draw *= total
    for i in range(count - 1):
        draw -= t.behaviour[s, t.legal[s, i]]
        if draw < 0:
            return int(t.legal[s, i])
    return int(t.legal[s, count - 1])
