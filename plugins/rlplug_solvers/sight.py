"""Tells the state from the observation. A policy may use nothing else but the step's number."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import rlplug
from rlplug import Floats
from rlplug_solvers.problem import Problem, Visits

PERIODS = (2 * math.pi, 360.0, 1.0)
CLOSE, ENOUGH = 1e-4, 0.03
"""Errors, as shares of a spread, at which a reading is right, and at which it is worth a trial."""
SAMPLES, MOST_NEIGHBOURED = 6000, 12
PRODUCTS_A_NUMBER = 20
"""A least-squares fit does that many in the time that a sweep takes for one number."""


@dataclass(frozen=True)
class Reading:
    """One number as a function of some others: affine, an angle, or affine among neighbours."""

    centre: Floats
    scale: Floats
    weights: Floats
    """A column for the number, or one each for its cosine and sine."""
    period: float = 0.0
    middle: float = 0.0
    known: Floats | None = None
    """Inputs at which `weights` holds the number itself."""

    def __call__(self, given: Floats) -> Floats:
        scaled = (given - self.centre) * self.scale
        if self.known is not None:
            return self._among_neighbours(scaled)
        found = scaled @ self.weights[:-1] + self.weights[-1]
        if not self.period:
            return np.asarray(found[:, 0] + self.middle)
        return np.asarray(
            np.arctan2(found[:, 1], found[:, 0]) * self.period / 2 / math.pi + self.middle
        )

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        assert self.known is not None
        return KDTree(self.known)

    def _among_neighbours(self, scaled: Floats) -> Floats:
        assert self.known is not None
        count = min(3 * scaled.shape[1] + 3, len(self.known))
        near = self._tree.query(scaled, range(1, count + 1))[1]
        offsets, values = self.known[near] - scaled[:, None], self.weights[near]
        centre, mean = offsets.mean(axis=1, keepdims=True), values.mean(axis=1, keepdims=True)
        slopes = np.linalg.pinv(offsets - centre, 1e-4) @ (values - mean)
        return np.asarray((mean - centre @ slopes)[:, 0, 0])

    def state(self) -> rlplug.State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def best_reading(given: Floats, wanted: Floats, neighbours: bool = True) -> tuple[Reading, float]:
    """With its usual error, as a share of the spread of `wanted`."""
    centre, spread = np.median(given, axis=0), _spread(given)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    scaled = (given - centre) * scale
    middle = float(np.median(wanted))
    size = float(_spread(wanted))
    if not size:
        return Reading(centre, scale, np.zeros((len(scale) + 1, 1)), middle=middle), 0.0

    def error(reading: Reading, rows: Any = slice(None)) -> float:
        misses = reading(given[rows]) - wanted[rows]
        if reading.period:
            misses = (misses + reading.period / 2) % reading.period - reading.period / 2
        return float(np.quantile(np.abs(misses), 0.9)) / min(size, reading.period or size)

    readings = [Reading(centre, scale, _affine(scaled, (wanted - middle)[:, None]), middle=middle)]
    for period in PERIODS if error(readings[0]) > CLOSE else ():
        # Over a small range any number is nearly its own sine.
        if np.ptp(wanted) > period / 20:
            around = float(wanted.max() + wanted.min()) / 2
            angles = (wanted - around) * 2 * math.pi / period
            weights = _affine(scaled, np.column_stack([np.cos(angles), np.sin(angles)]))
            readings.append(Reading(centre, scale, weights, period, around))
    best = min(readings, key=error)
    if error(best) <= CLOSE or not neighbours or given.shape[1] > MOST_NEIGHBOURED:
        return best, error(best)
    known, first = np.unique(scaled, axis=0, return_index=True)
    held_out = np.arange(len(given)) // 50 % 5 == 0
    rest = ~held_out[first]
    if (
        rest.any()
        and (
            unseen := error(
                Reading(centre, scale, wanted[first][rest, None], known=known[rest]), held_out
            )
        )
        < error(best) / 3
    ):
        return Reading(centre, scale, wanted[first, None], known=known), unseen
    return best, error(best)


def _affine(scaled: Floats, wanted: Floats) -> Floats:
    """Far points count less, since they are rounded more; the worst are left out, as if clipped."""
    inputs = np.column_stack([scaled, np.ones(len(scaled))])
    weight = trust = 1 / (1 + np.abs(scaled).max(axis=1, keepdims=True, initial=0))
    for _ in range(4):
        found = np.linalg.lstsq(inputs * weight, wanted * weight, rcond=1e-6)[0]
        misses = np.abs(inputs @ found - wanted).max(axis=1, keepdims=True) * trust
        if misses.max() <= CLOSE * np.abs(wanted * trust).mean():
            break
        weight = trust / (1 + misses / (np.median(misses) or misses.mean()))
    return np.asarray(found)


def _spread(values: Floats) -> Floats:
    low, high = np.quantile(values, [0.1, 0.9], axis=0)
    return np.asarray(np.where(high > low, high - low, np.ptp(values, axis=0)))


@dataclass(frozen=True)
class Sight:
    readings: tuple[Reading, ...]
    whole: rlplug.Bools

    def __call__(self, seen: Floats) -> Floats:
        states = np.array([read(seen) for read in self.readings]).reshape(-1, len(seen)).T
        return np.where(self.whole, states.round(), states)

    def check(self, problem: Problem, visits: Visits) -> None:
        """A sensor's noise may be small beside a random walk, and large where a policy stays."""
        some = visits[:: len(visits) // SAMPLES + 1]
        misses = np.abs(self(some.seen) - some.states)
        for column, reading in zip(misses.T, self.readings, strict=True):
            if period := reading.period:
                column[:] = np.abs((column + period / 2) % period - period / 2)
        blurred = np.median(misses, axis=0) > ENOUGH * np.ptp(some.states, axis=0)
        if (blurred := blurred & (np.ptp(some.states, axis=0) > 0)).any():
            raise hidden([problem.labels[n] for n in np.flatnonzero(blurred)])

    def state(self) -> rlplug.State:
        return {"readings": [reading.state() for reading in self.readings], "whole": self.whole}

    @staticmethod
    def restored(state: rlplug.State) -> "Sight":
        return Sight(tuple(Reading(**one) for one in state["readings"]), state["whole"])


def sight_of(problem: Problem, visits: Visits) -> Sight:
    some = visits[:: len(visits) // SAMPLES + 1]
    starts = problem.starts[:: len(problem.start_states) // 200 + 1]
    seen = np.concatenate([some.seen, starts.seen])
    states = np.concatenate([some.states, starts.states[:, problem.columns]])
    problem.sim.work.doing = f"reading {states.shape[1]:,} numbers of state from its observation"
    problem.sim.work.sweep(states.size * seen.shape[1] ** 2 / PRODUCTS_A_NUMBER)
    readings, missed = [], []
    for name, column in zip(problem.labels, states.T, strict=True):
        reading, error = best_reading(seen, column)
        readings.append(reading)
        missed += [name] * (error > ENOUGH)
        if len(missed) > 4:  # The message names no more.
            break
    if missed:
        raise hidden(missed)
    return Sight(tuple(readings), problem.sim.layout.whole[problem.columns])


def clock_reading(
    problem: Problem, visits: Visits | None, table: rlplug.State | None
) -> Reading | None:
    """The step's number, if the observation shows it: also where chance does not lead."""
    if not (problem.steps and problem.clock_is_shown):
        return None
    played = [part[:SAMPLES] for part in (problem.walks, visits) if part]
    rows = [np.column_stack([part.seen, part.times]) for part in played]
    both = np.concatenate(rows + ([table["seen"]] if table and table["timed"] else []))
    some = both[:: len(both) // (3 * SAMPLES) + 1]
    reading = best_reading(some[:, :-1], some[:, -1], neighbours=False)[0]
    return reading if np.abs(reading(both[:, :-1]) - both[:, -1]).max() < 0.25 else None


def hidden(names: list[str]) -> rlplug.NoOptimum:
    listed = ", ".join(names[:4]) + " and more" * (len(names) > 4)
    return rlplug.NoOptimum(
        f"its observation does not tell the value of {listed}, on which the rewards depend, and the"
        " best that a policy can do without it is not known. Add it to the observation"
    )
