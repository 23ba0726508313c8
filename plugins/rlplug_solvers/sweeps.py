"""Dynamic programming on a grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.mesh import Located, Mesh
from rlplug_solvers.problem import Problem
from rlplug_solvers.quadrature import Spread
from rlplug_solvers.transitions import Lattice

REACHES = (1 / 2, 1 / 8, 1 / 40)
"""The search for an action fits a parabola over these shares of the scan's spacing, in turn."""
SETTLED = 2e-5
LOCATING = 6
"""Finding the cells of the next states takes the work of that many sweeps."""


@dataclass(frozen=True)
class GridPolicy:
    """The last three have an entry for each step, or only one."""

    mesh: Mesh
    lattice: Lattice
    best_values: Floats
    places: Floats
    """The best action at each node."""
    regrets: rlplug.Array
    """Those of the scanned actions at each node, in any unit."""

    def values(self, states: Floats, times: Ints) -> Floats:
        found, times = np.zeros(len(states)), times.clip(max=len(self.places) - 1)
        for time in np.unique(times).tolist():
            table = (
                self._bent
                if len(self.places) == 1
                else self.mesh.with_bends(self.best_values[time])
            )
            found[times == time] = self.mesh.at(table, self.mesh.locate(states[times == time]))
        return found

    @cached_property
    def _bent(self) -> Floats:
        return self.mesh.with_bends(self.best_values[0])

    def act(self, states: Floats, times: Ints) -> Floats:
        """The mean of the corners' best actions, if that is near the scanned one of least regret.

        Otherwise it would steer straight at an obstacle that can be passed on either side.
        """
        lattice, (nodes, weights) = self.lattice, self.mesh.corners(states)
        steps = times.clip(max=len(self.places) - 1)[:, None]
        places = lattice.scan[
            np.einsum("nc,nca->na", weights, self.regrets[steps, nodes]).argmin(axis=1)
        ]
        if lattice.smooth:
            offsets = self.places[steps, nodes] - places[:, None]
            mean = np.einsum("nc,nca->na", weights, offsets)
            near = weights * (np.abs(offsets).max(axis=2) <= 2 * lattice.spacing)
            among_near = np.einsum("nc,nca->na", near, offsets) / near.sum(
                axis=1, keepdims=True
            ).clip(1e-300)
            places = places + np.where(
                np.abs(mean).max(axis=1, keepdims=True) <= lattice.spacing, mean, among_near
            )
        return lattice.actions(places)

    def state(self) -> rlplug.State:
        parts = {name: getattr(self, name) for name in self.__dataclass_fields__}
        for name in ("mesh", "lattice"):
            parts[name] = {
                key: getattr(parts[name], key) for key in parts[name].__dataclass_fields__
            }
        return parts

    @staticmethod
    def restored(state: rlplug.State) -> "GridPolicy":
        parts: rlplug.State = {
            "mesh": Mesh(**state["mesh"]),
            "lattice": Lattice(**state["lattice"]),
        }
        return GridPolicy(**state | parts)


class Backup:
    """r + γ V(s′) at each node, from a table of `outcomes`."""

    def __init__(
        self, mesh: Mesh, lattice: Lattice, table: Floats, spread: Spread, problem: Problem
    ) -> None:
        gamma, self._work = problem.gamma, problem.sim.work
        self._corners = 2 ** sum(size > 1 for size in mesh.shape)
        self._mesh, self._lattice, self._table = mesh, lattice, table
        self._weights, self._gamma, self._spread = spread.chance.weights, gamma, spread
        self._shifted = (
            mesh.locate(mesh.points[:, None] + spread.shifts) if len(spread.shifts) else None
        )
        self.never_ends = bool(table[..., -1].all())
        self._scan = [self.following(np.tile(place, (len(table), 1))) for place in lattice.scan]

    def ahead(self, values: Floats) -> Floats:
        """Values with their bends. Noise that is added after a step is averaged here, once."""
        self._work.sweep(len(values) * self._corners * (1 + len(self._spread.shifts)))
        bent = self._mesh.with_bends(values)
        if self._shifted is None:
            return bent
        return self._mesh.with_bends(
            self._mesh.at(bent, self._shifted).reshape(len(values), -1) @ self._spread.shift_weights
        )

    def following(self, places: Floats) -> Callable[[Floats], Floats]:
        """From the values `ahead` to those of taking the actions at `places` first."""
        numbers_read = len(places) * len(self._weights) * self._corners
        self._work.sweep(LOCATING * numbers_read)
        if self._lattice.smooth:
            found = self._lattice.between(self._table, places)
        else:
            numbers = np.ravel_multi_index(
                tuple(places.T.round().astype(int)), (self._lattice.count,) * places.shape[1]
            )
            found = self._table[np.arange(len(places)), numbers]
        located: Located = self._mesh.locate(found[..., :-2])
        rewards = found[..., -2] @ self._weights + self._spread.bonus
        onward = self._gamma * found[..., -1] * self._weights

        def backed_up(bent: Floats) -> Floats:
            self._work.sweep(numbers_read)
            later = self._mesh.at(bent, located).reshape(onward.shape)
            return np.asarray(rewards + np.einsum("nk,nk->n", onward, later))

        return backed_up

    def best(self, values: Floats) -> tuple[Floats, Floats, rlplug.Array]:
        """The new values, the best actions, and the regrets of the scanned ones."""
        lattice, bent = self._lattice, self.ahead(values)
        scanned = np.column_stack([backup(bent) for backup in self._scan])
        top, places = scanned.max(axis=1), lattice.scan[scanned.argmax(axis=1)]
        for reach in REACHES if lattice.smooth else ():
            for step in np.eye(places.shape[1]) * reach * lattice.spacing:
                tried = [(places + side * step).clip(0, lattice.count - 1) for side in (-1, 1)]
                down, up = found = [self.following(one)(bent) for one in tried]
                bend = 2 * top - down - up
                vertex = np.where(np.isfinite(bend) & (bend > 0), (up - down) / bend / 2, 0.0).clip(
                    -2, 2
                )
                tried.append((places + vertex[:, None] * step).clip(0, lattice.count - 1))
                for one, value in zip(
                    tried, [*found, self.following(tried[-1])(bent)], strict=True
                ):
                    top, places = (
                        np.maximum(top, value),
                        np.where((value > top)[:, None], one, places),
                    )
        # An action that cannot be interpolated at one corner counts as the worst there.
        worst = np.where(np.isfinite(scanned), scanned, np.inf).min(axis=1, keepdims=True)
        regrets = top[:, None] - np.maximum(scanned, worst)
        return top, places, (regrets / (regrets.max() or 1.0)).astype(np.float32)


def backward(
    problem: Problem, mesh: Mesh, lattice: Lattice, backup_at: Callable[[int], Backup]
) -> GridPolicy:
    plan, values = [], np.zeros(len(mesh.points))
    for time in reversed(range(problem.steps or 1)):
        plan.append(backup_at(time).best(values))
        values = plan[-1][0]
    return GridPolicy(mesh, lattice, *map(np.array, zip(*reversed(plan), strict=True)))


def stationary(
    problem: Problem, mesh: Mesh, lattice: Lattice, backup: Backup, earlier: GridPolicy | None
) -> GridPolicy:
    """Modified policy iteration, from the values of a coarser grid."""
    points, gamma = mesh.points, problem.gamma
    values = (
        earlier.values(points, np.zeros(len(points), int)) if earlier else np.zeros(len(points))
    )
    sweeps = int(np.clip(0.4 / (1 - gamma) if gamma < 1 else 40, 5, 400))
    starts, history = mesh.locate(problem.start_states[:: len(problem.start_states) // 512 + 1]), []
    for _ in range(40 if earlier else 150):
        improved, places, regrets = backup.best(values)
        history.append(mesh.at(mesh.with_bends(improved), starts).mean())
        size = np.abs(improved) + max(abs(history[-1]), 0.1 * np.median(np.abs(improved)))
        # From nothing, the start's value stands still until news of a distant reward arrives.
        calm = (
            earlier
            or np.mean(np.abs(improved - values) / np.where(size > 0, size, 1.0)) * sweeps
            < 10 * SETTLED
        )
        if calm and len(history) > 2 and np.ptp(history[-3:]) <= 3 * SETTLED * size.min():
            break
        follow, values = backup.following(places), improved
        for _ in range(sweeps):
            before, values = values, follow(backup.ahead(values))
        if backup.never_ends and gamma < 1:
            # What is left of the error is mostly a constant, which sweeps shrink slowest.
            values += mesh.at(mesh.with_bends(values - before), starts).mean() * gamma / (1 - gamma)
    return GridPolicy(mesh, lattice, improved[None], places[None], regrets[None])
