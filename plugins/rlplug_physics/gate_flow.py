"""The potential flow of a thin cell with two gates, and the best steering in it."""

from functools import cache

import numpy as np

import rlplug

NODES = 81
SUBSTEP, SUBSTEPS, NOISE, MARGIN = 0.025, 2, 0.015, 0.02
EXIT, MAX_STEPS, EFFORT = 0.9, 40, 0.1


@cache
def stream_functions(nodes: int = NODES) -> rlplug.Floats:
    """The harmonic ψ₀ of the inflow and ψ₁ of the cross-flow, indexed [part, x, y]."""
    from scipy.fft import dstn, idstn

    line, psi = np.linspace(0, 1, nodes), np.zeros((2, nodes, nodes))
    psi[0, :, 0], psi[0, -1, :] = line, 1.0
    psi[0, :, -1] = np.interp(line, [0.1, 0.4, 0.6, 0.9], [0, 0.5, 0.5, 1])
    psi[1, [0, -1], :], psi[1, :, -1] = np.interp(line, [0.2, 0.5], [0, 0.5]), 0.5
    # Sine modes diagonalise the five-point Laplacian.
    walls = psi[:, 2:, 1:-1] + psi[:, :-2, 1:-1] + psi[:, 1:-1, 2:] + psi[:, 1:-1, :-2]
    eigenvalues = 2 - 2 * np.cos(np.pi * line[1:-1])
    modes = dstn(walls, 1, axes=(1, 2)) / (eigenvalues[:, None] + eigenvalues)
    psi[:, 1:-1, 1:-1] = idstn(modes, 1, axes=(1, 2))
    return psi


@cache
def _velocities(nodes: int) -> rlplug.Floats:
    """(−∂ψ/∂y, ∂ψ/∂x) of both parts, in a row for each node."""
    by_x, by_y = np.array(np.gradient(stream_functions(nodes), 1 / (nodes - 1), axis=(1, 2)))
    return np.stack([-by_y[0], by_x[0], -by_y[1], by_x[1]], axis=-1).reshape(-1, 4)


def corners(places: rlplug.Array, nodes: int) -> tuple[rlplug.Ints, rlplug.Floats]:
    """The four nodes around each place, and their bilinear weights."""
    scaled = np.clip(places, 0, 1 - 1e-12) * (nodes - 1)
    cell = scaled.astype(np.intp)
    x, y = (scaled - cell).T
    weights = np.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y], axis=1)
    return (cell[:, :1] * nodes + cell[:, 1:]) + np.array([0, 1, nodes, nodes + 1]), weights


def velocity(places: rlplug.Array, control: rlplug.Array, nodes: int = NODES) -> rlplug.Floats:
    around, weights = corners(places, nodes)
    parts = np.einsum("nc,ncv->nv", weights, _velocities(nodes)[around])
    return np.asarray(parts[:, :2] + control[:, None] * parts[:, 2:])


def drift(places: rlplug.Array, control: rlplug.Array) -> rlplug.Floats:
    for _ in range(SUBSTEPS):
        places = places + SUBSTEP * velocity(places, control)
    return np.asarray(places)


@cache
def planned_controls(nodes: int = 200, choices: int = 21) -> rlplug.Floats:
    """The best control at each node of a fine grid, by dynamic programming."""
    from scipy.ndimage import gaussian_filter
    from scipy.sparse import csr_array

    places = np.stack(np.meshgrid(*[np.linspace(0, 1, nodes)] * 2, indexing="ij"), axis=-1).reshape(
        -1, 2
    )
    controls = np.linspace(-1, 1, choices)
    landings = np.concatenate(
        [drift(places, np.full(len(places), control)) for control in controls]
    )
    around, weights = corners(np.clip(landings, [MARGIN, 0], [1 - MARGIN, 1]), nodes)
    moves = csr_array(
        (weights.ravel(), around.ravel(), np.arange(0, weights.size + 1, 4)),
        (len(landings), len(places)),
    )
    out, values = places[:, 1] >= EXIT, -np.ones(len(places))
    for _ in range(MAX_STEPS):
        paid = np.where(out, -1.0 * (places[:, 0] >= 0.5), values).reshape(nodes, nodes)
        blurred = gaussian_filter(paid, NOISE * (nodes - 1), mode="nearest").ravel()
        by_control = (
            np.asarray(moves @ blurred).reshape(choices, -1) - EFFORT * controls[:, None] ** 2
        )
        values = by_control.max(axis=0)
    return np.asarray(controls[by_control.argmax(axis=0)].reshape(nodes, nodes))
