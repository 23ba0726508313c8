"""Burgers' equation on the periodic unit interval, by finite volumes. A field is a row."""

import math

import numpy as np

import rlplug

VISCOSITY, STEP = 0.005, 0.0125


def random_fields(count: int, cells: int, rng: np.random.Generator) -> rlplug.Floats:
    """Three sine modes, with amplitudes that fall as 1/k, scaled to peak at 1."""
    k, x = np.arange(1, 4)[:, None], (np.arange(cells) + 0.5) / cells
    amplitudes = rng.standard_normal((count, 3, 1)) / k
    phases = rng.uniform(0, 2 * np.pi, (count, 3, 1))
    fields = (amplitudes * np.sin(2 * np.pi * k * x + phases)).sum(axis=1)
    return np.asarray(fields / np.abs(fields).max(axis=1, keepdims=True))


def coarsened(fields: rlplug.Array, cells: int) -> rlplug.Floats:
    return np.asarray(fields.reshape(len(fields), cells, -1).mean(axis=2))


def first_order(fields: rlplug.Array) -> rlplug.Floats:
    """One step of Godunov's scheme."""
    return np.asarray(fields + STEP * _rate(fields, limited_slopes=False))


def second_order(fields: rlplug.Array) -> rlplug.Floats:
    """The same time by MUSCL (monotonised central slopes), in stable steps of Heun's method."""
    cells = fields.shape[1]
    substeps = math.ceil(STEP * (cells + 2 * VISCOSITY * cells**2))
    for _ in range(substeps):
        ahead = fields + STEP / substeps * _rate(fields, limited_slopes=True)
        fields = (fields + ahead + STEP / substeps * _rate(ahead, limited_slopes=True)) / 2
    return np.asarray(fields)


def _rate(fields: rlplug.Array, limited_slopes: bool) -> rlplug.Floats:
    cells = fields.shape[1]
    padded = np.concatenate([fields[:, -2:], fields, fields[:, :2]], axis=1)
    jumps = padded[:, 1:] - padded[:, :-1]
    left, right = padded[:, 1:-2], padded[:, 2:-1]
    if limited_slopes:
        behind, ahead = jumps[:, :-1], jumps[:, 1:]
        steepest = np.minimum(np.minimum(np.abs(behind), np.abs(ahead)), np.abs(behind + ahead) / 4)
        half = np.copysign(steepest, ahead) * (behind * ahead > 0)
        left, right = left + half[:, :-1], right - half[:, 1:]
    flux = np.maximum(np.maximum(left, -right), 0) ** 2 / 2 - VISCOSITY * cells * jumps[:, 1:-1]
    return np.asarray(cells * (flux[:, :-1] - flux[:, 1:]))
