"""Learn what the unresolved scales of a turbulent flow do, from its statistics."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

import rlplug
from rlplug_physics import spectral
from rlplug_physics.line_picture import draw_panels
from rlplug_physics.spectral import MODES, REFERENCE

MAX_VISCOSITY = 0.1
SHAPES = (np.arange(1, MODES + 1) / MODES) ** np.array([[0], [2], [8]])
MEMORY = 0.5
"""The weight that the running mean spectrum gives its past, at each step."""
LOG_RANGE = 20.0


class TurbulenceClosure(rlplug.DynamicsEnv):
    """Choose an eddy viscosity, so that 15 modes of Burgers turbulence have the spectrum of 170.

    Every 0.5 time units, the action sets c₀ + c₁(k/15)² + c₂(k/15)⁸, each c from 0 to 0.1. With r
    the ratio of a running mean spectrum to the reference, the observation is log r, and the
    reward is the mean of −2 (r − 1 − log r), which is about −(log r)². γ = 0.8.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 6, "max_episode_steps": 100}  # noqa: RUF012
    Config = rlplug.Config

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.Config.checked(options, "turbulence-closure")
        observations = spaces.Box(-LOG_RANGE, LOG_RANGE, (MODES,))
        actions = spaces.Box(0.0, MAX_VISCOSITY, (3,))
        super().__init__(CoarseFlows(), observations, actions, 0.8, render_mode)

    def rlplug_capability(self, kind: type) -> Any:
        offers: dict[type, Any] = {
            rlplug.Measures: SpectrumError,
            rlplug.PolicyPicture: SpectrumPicture,
        }
        return offers[kind]() if kind in offers else super().rlplug_capability(kind)

    def picture(self) -> rlplug.Array:
        flow = spectral.to_grid(self.state[None, :MODES], 240)[0]
        k = np.log(np.arange(1, MODES + 1)) / np.log(MODES)
        spectra = [
            ("reference", "#9aa3b2", REFERENCE),
            ("running mean", "#2f6fde", self.state[MODES:].real),
        ]
        return draw_panels(
            ("velocity", [("", "#2f6fde", np.linspace(0, 1, 240), 0.5 + flow / 3.5)]),
            (
                "spectrum, log-log",
                [(name, colour, k, 1 + np.log10(energy) / 4.5) for name, colour, energy in spectra],
            ),
        )


class CoarseFlows(rlplug.Dynamics):
    """A state is the modes, and then their running mean spectrum."""

    def __init__(self, smagorinsky: float = 0.0) -> None:
        self.smagorinsky = smagorinsky

    def initial(self, count: int, rng: np.random.Generator) -> rlplug.Array:
        fields = np.sqrt(REFERENCE / 2) * rng.standard_normal((count, 2 * MODES)).view(complex)
        return np.column_stack([fields, np.tile(REFERENCE, (count, 1))])

    def step(
        self, states: rlplug.Array, actions: Any, rng: np.random.Generator
    ) -> tuple[rlplug.Array, rlplug.Floats, rlplug.Bools]:
        viscosity = spectral.VISCOSITY + np.clip(actions, 0, MAX_VISCOSITY) @ SHAPES
        fields, spectrum = spectral.advance(
            states[:, :MODES], viscosity, rng, smagorinsky=self.smagorinsky
        )
        running = MEMORY * states[:, MODES:].real + (1 - MEMORY) * spectrum
        # Unlike (log r)², this is least where the mean of r is 1, however much r fluctuates.
        ratio = running / REFERENCE
        return (
            np.column_stack([fields, running]),
            -2 * (ratio - 1 - np.log(ratio)).mean(axis=1),
            np.zeros(len(states), bool),
        )

    def observe(self, states: rlplug.Array) -> rlplug.Array:
        return np.asarray(
            np.clip(np.log(states[:, MODES:].real / REFERENCE), -LOG_RANGE, LOG_RANGE), np.float32
        )


def mean_spectrum(
    act: Callable[[Any], Any], seed: int, quick: bool = False, smagorinsky: float = 0.0
) -> rlplug.Floats:
    """Over 32 runs of 50 time units, after a spin-up."""
    flows, rng, spectra = CoarseFlows(smagorinsky), np.random.default_rng(seed), []
    states = flows.initial(32, rng)
    for _ in range((spectral.SPIN_UP + spectral.MEASURED) // (3 if quick else 1)):
        states = flows.step(states, act(flows.observe(states)), rng)[0]
        spectra.append(states[:, MODES:].real.mean(axis=0))
    return np.asarray(np.mean(spectra[spectral.SPIN_UP :], axis=0))


def classical_spectra(seed: int) -> dict[str, rlplug.Floats]:
    def constant(viscosity: float) -> Callable[[Any], Any]:
        return lambda seen: np.tile([viscosity, 0.0, 0.0], (len(seen), 1))

    return {
        "no closure": mean_spectrum(constant(0.0), seed),
        "constant viscosity 0.016": mean_spectrum(constant(0.016), seed),
        "Smagorinsky, C = 0.26": mean_spectrum(constant(0.0), seed, smagorinsky=0.26),
    }


class SpectrumError(rlplug.Measures):
    """The RMS log-ratio of the mean spectrum to the reference."""

    def of_policy(self, act: Callable[[Any], Any], seed: int, quick: bool) -> dict[str, float]:
        return {"spectrum_error": spectral.spectrum_error(mean_spectrum(act, seed, quick))}

    def baselines(self, seed: int) -> dict[str, dict[str, float]]:
        return {
            name: {"spectrum_error": spectral.spectrum_error(e)}
            for name, e in classical_spectra(seed).items()
        }


class SpectrumPicture(rlplug.PolicyPicture):
    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        axes, k = figure.subplots(), np.arange(1, MODES + 1)
        axes.plot(k, REFERENCE, color="#b4b9c2", lw=6, label="reference, 170 modes")
        for name, spectrum in (
            {learned.label: mean_spectrum(learned.act, 0)} | classical_spectra(0)
        ).items():
            axes.plot(
                k,
                spectrum,
                ".-",
                lw=1.2,
                label=f"{name}: error {spectral.spectrum_error(spectrum):.2f}",
            )
        rlplug.log_scale(axes, "x")
        rlplug.log_scale(axes, "y")
        axes.set(xlabel="wavenumber k", ylabel="mean energy")
        axes.legend()


make_vector = rlplug.DynamicsVectorEnv.of(TurbulenceClosure)
