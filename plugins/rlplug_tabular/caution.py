"""The action values of a learned model, by a cautious reading."""

from typing import NamedTuple

import numpy as np

import rlplug
from rlplug_tabular.experience import ENDED, OUTCOMES
from rlplug_tabular.optimism import Hopes

ALMOST_ONE = 1 - 1e-7
"""At γ = 1, the counts may show no way to an end yet, or a loop that gains."""


class Counts(NamedTuple):
    """The first four have an entry for each outcome, and the others for each cell."""

    cell: rlplug.Ints
    following: rlplug.Ints
    times: rlplug.Ints
    rewards: rlplug.Floats
    tries: rlplug.Ints
    means: rlplug.Floats
    scatter: rlplug.Floats

    @classmethod
    def of(cls, h: Hopes) -> "Counts":
        x, rows = h.x, slice(1, h.x.used[OUTCOMES] + 1)
        by_outcome = x.source[rows], x.following[rows], x.times[rows], x.mean_reward[rows]
        return cls(*by_outcome, x.tries, h.means, h.scatter)

    def but(self, other: "Counts", cells: rlplug.Bools) -> "Counts":
        """With the counts of `other` in those cells."""
        ours, theirs, both = (
            ~cells[self.cell],
            cells[other.cell],
            list(zip(self, other, strict=True)),
        )
        by_outcome = [np.append(own[ours], new[theirs]) for own, new in both[:4]]
        return Counts(*by_outcome, *(np.where(cells, new, own) for own, new in both[4:]))


def cautious_values(counts: Counts, width: int, gamma: float) -> rlplug.Floats:
    """A standard error is taken from each reward.

    Among many actions, the one that looks best is otherwise often just the luckiest.
    """
    cell, rewards, tried, size = counts.cell, counts.rewards, counts.tries > 0, len(counts.tries)
    if not len(cell):
        return np.zeros((size // width, width))
    state, share, gamma = cell // width, counts.times / counts.tries[cell], min(gamma, ALMOST_ONE)
    ended = counts.following == ENDED
    # Only the last state of a cut episode may have no action tried: the step stands still.
    unknown = ended | (counts.tries.reshape(-1, width).sum(axis=1) == 0)[counts.following]
    met, (source, following) = np.unique(
        [state, np.where(unknown, state, counts.following)], return_inverse=True
    )

    def by_cell(terms: rlplug.Floats) -> rlplug.Floats:
        return np.asarray(np.bincount(cell, share * terms, size), float)

    def targets(paid: rlplug.Floats) -> rlplug.Floats:
        columns = source, cell % width, share, following, paid, ended
        model = rlplug.FiniteModel.from_outcomes(*columns, shape=(len(met), width))
        return np.asarray(
            paid + gamma * ~ended * rlplug.solve_model(model, gamma).values[following]
        )

    plain, tries = targets(rewards), np.maximum(counts.tries, 1)
    variances = by_cell((plain - by_cell(plain)[cell]) ** 2 - (rewards - counts.means[cell]) ** 2)
    errors = np.sqrt(np.maximum(variances + counts.scatter / tries, 0) / tries)
    values = by_cell(targets(rewards - errors[cell]))
    return np.where(tried, values, np.nextafter(values[tried].min(), -np.inf)).reshape(-1, width)
