"""Forced Burgers turbulence on [0, 2π], by a dealiased spectral method.

A field is a row with its modes û₁ … û_K, where u = Σ û_k e^{ikx} + c.c. Its energy is Σ |û_k|².
"""

import math
from functools import cache

import numpy as np

import rlplug

VISCOSITY, POWER, FORCED_MODES = 0.02, 0.1, 3
INTERVAL = 0.5
"""The time between two actions."""
MODES, STEP = 15, 0.01
FINE_MODES, FINE_STEP = 170, 0.004
SPIN_UP, MEASURED = 20, 100
"""Intervals before and during the measurement of a mean spectrum."""

REFERENCE = 1e-3 * np.array(
    [
        89.56,
        43.91,
        26.66,
        7.293,
        4.344,
        2.790,
        1.910,
        1.377,
        1.030,
        0.7878,
        0.6217,
        0.4921,
        0.4002,
        0.3269,
        0.2680,
    ]
)
"""The first modes of `simulate_reference(192, seed=0)`, which takes over a minute.

A test repeats it.
"""


@cache
def _transforms(modes: int, points: int) -> tuple[rlplug.Floats, rlplug.Floats]:
    """For few modes, a product with these is quicker than a fast Fourier transform."""
    waves = np.exp(1j * np.outer(np.arange(1, modes + 1), np.arange(points)) * 2 * np.pi / points)
    basis = np.stack([waves.real, -waves.imag], axis=1).reshape(2 * modes, points)
    return 2 * basis, basis.T / points


def to_grid(fields: rlplug.Array, points: int) -> rlplug.Floats:
    if fields.shape[1] <= MODES:
        return np.asarray(
            np.ascontiguousarray(fields).view(float) @ _transforms(fields.shape[1], points)[0]
        )
    return np.fft.irfft(np.pad(fields, ((0, 0), (1, 0))), points, norm="forward")


def to_modes(values: rlplug.Array, modes: int) -> rlplug.Array:
    if modes <= MODES:
        return np.asarray((values @ _transforms(modes, values.shape[1])[1]).view(complex))
    return np.fft.rfft(values, norm="forward")[:, 1 : modes + 1]


def advance(
    fields: rlplug.Array,
    viscosity: rlplug.Array | float,
    rng: np.random.Generator | None,
    step: float = STEP,
    smagorinsky: float = 0.0,
) -> tuple[rlplug.Array, rlplug.Floats]:
    """One interval, by Runge-Kutta with the viscous decay exact. Gives the mean spectrum too.

    Without a generator there is no forcing.
    """
    modes, steps = fields.shape[1], round(INTERVAL / step)
    k = np.arange(1, modes + 1)
    points = 2 ** math.ceil(math.log2(3 * modes + 1)) if modes > MODES else 3 * modes + 3
    half = np.exp(-viscosity * k**2 * step / 2) + 0j
    whole, derivative, spectrum = half * half, -0.5j * k * step, np.zeros(fields.shape)

    def change(u: rlplug.Array) -> rlplug.Array:
        flux = to_grid(u, points) ** 2
        if smagorinsky:
            slope = to_grid(1j * k * u, points)
            flux -= 2 * (smagorinsky * np.pi / modes) ** 2 * np.abs(slope) * slope
        return np.asarray(derivative * to_modes(flux, modes))

    for _ in range(steps):
        a, decayed = change(fields), half * fields
        b = change(decayed + half * a / 2)
        c = change(decayed + b / 2)
        fields = whole * (fields + a / 6) + (2 * half * (b + c) + change(half * (decayed + c))) / 6
        if rng is not None:
            kicks = rng.standard_normal((len(fields), 2 * FORCED_MODES)).view(complex)
            fields[:, :FORCED_MODES] += math.sqrt(POWER / FORCED_MODES * step / 2) * kicks
        spectrum += fields.real**2 + fields.imag**2
    return fields, spectrum / steps


def simulate_reference(
    runs: int, seed: int, modes: int = FINE_MODES, step: float = FINE_STEP
) -> rlplug.Floats:
    """The mean spectrum of the resolved flow."""
    rng, fields, spectra = np.random.default_rng(seed), np.zeros((runs, modes), complex), []
    for _ in range(SPIN_UP + MEASURED):
        fields, spectrum = advance(fields, VISCOSITY, rng, step)
        spectra.append(spectrum.mean(axis=0))
    return np.asarray(np.mean(spectra[SPIN_UP:], axis=0))


def spectrum_error(spectrum: rlplug.Array) -> float:
    return float(np.sqrt(np.mean(np.log(spectrum[:MODES] / REFERENCE) ** 2)))
