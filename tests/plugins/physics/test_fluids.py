import gymnasium
import numpy as np
import pytest

from rlplug_physics import error_correction, finite_volume, gate_flow, spectral
from rlplug_physics.fluid_gate import GateMeasures
from rlplug_physics.turbulence_closure import SpectrumError


def test_the_stream_functions_are_harmonic_and_carry_the_inflow():
    psi = gate_flow.stream_functions()
    around = psi[:, 2:, 1:-1] + psi[:, :-2, 1:-1] + psi[:, 1:-1, 2:] + psi[:, 1:-1, :-2]
    np.testing.assert_allclose(around, 4 * psi[:, 1:-1, 1:-1], atol=1e-12)
    line = np.linspace(0, 1, 400)
    across, upward = (
        np.column_stack(pair) for pair in [(line, 0 * line + 0.7), (0 * line + 0.5, line)]
    )
    assert gate_flow.velocity(across, 0 * line + 1)[:, 1].mean() == pytest.approx(1, abs=0.01)
    assert gate_flow.velocity(upward, 0 * line + 1)[:, 0].mean() == pytest.approx(-0.5, abs=0.01)


def test_the_gate_flow_converges_under_refinement():
    places = np.random.default_rng(0).uniform(0.2, 0.8, (50, 2))
    coarse, usual, fine = (
        gate_flow.velocity(places, np.ones(50), nodes) for nodes in (41, 81, 321)
    )
    assert np.abs(usual - fine).max() < np.abs(coarse - fine).max() / 2.5 < 0.01


def test_the_gates_baselines_have_their_known_returns():
    found = GateMeasures().baselines(0).values()
    assert [row["return"] for row in found] == pytest.approx([-0.502, -0.286, -0.231], abs=0.015)
    assert [row["left_gate"] for row in found] == pytest.approx([0.5, 0.97, 0.97], abs=0.015)


def test_the_finite_volume_schemes_conserve_momentum_and_lose_energy():
    rng = np.random.default_rng(0)
    fields = finite_volume.random_fields(4, 32, rng) * 0.7 + 0.3
    for following in (finite_volume.first_order(fields), finite_volume.second_order(fields)):
        np.testing.assert_allclose(following.mean(axis=1), 0.3)
        assert ((following**2).sum(axis=1) < (fields**2).sum(axis=1)).all()
    np.testing.assert_allclose(
        error_correction.corrected(fields, rng.random(fields.shape)).mean(axis=1), 0.3
    )


def test_muscl_converges_at_second_order_to_the_cole_hopf_solution():
    def exact(cells, time):
        edges, viscosity = np.linspace(0, 1, cells + 1), finite_volume.VISCOSITY
        heat = 1.2 + np.cos(2 * np.pi * edges) * np.exp(-4 * np.pi**2 * viscosity * time)
        return -2 * viscosity * cells * np.diff(np.log(heat))[None]

    def error(cells):
        fields = exact(cells, 0)
        for _ in range(32):
            fields = finite_volume.second_order(fields)
        return np.abs(fields - exact(cells, 32 * finite_volume.STEP)).mean()

    assert error(128) < error(64) / 3 < error(32) / 9


def test_the_error_correction_baselines_have_their_known_errors():
    found = [row["error"] for row in error_correction.FieldError().baselines(0).values()]
    assert found == pytest.approx([0.0426, 0.0285, 0.0127], rel=0.1)


def test_the_copies_of_a_vector_environment_are_the_cells_of_fields():
    def act(seen):
        return 0.5 * (seen[:, 2:3] - seen[:, 3:4])

    envs = gymnasium.make_vec("rlplug/ErrorCorrection-v0", 64)
    observations, _ = envs.reset(seed=3)
    truth = error_correction.reference(2, 3)
    path = error_correction.trajectory(error_correction.steered_by(act), truth[0])
    for step in range(1, 33):
        observations, rewards, _, truncated, _ = envs.step(act(observations))
        np.testing.assert_allclose(rewards, -10 * np.abs(path - truth)[step].ravel(), atol=1e-6)
    assert truncated.all()


def smooth_field(modes):
    return np.pad([[0.3j, 0.1]], ((0, 0), (0, modes - 2)))


@pytest.mark.parametrize(("modes", "step"), [(15, 0.01), (170, 0.004)])
def test_without_viscosity_the_spectral_scheme_conserves_energy(modes, step):
    following, _ = spectral.advance(smooth_field(modes), 0.0, None, step)
    assert (np.abs(following) ** 2).sum() == pytest.approx(0.1, rel=1e-7)
    assert abs(following[0, 3]) > 1e-3


def test_the_spectral_scheme_converges_in_space_and_at_fourth_order_in_time():
    def after(modes, step):
        return spectral.advance(smooth_field(modes), 0.02, None, step)[0][0, :15]

    assert np.abs(after(15, 0.01) - after(170, 0.004)).max() < 1e-4
    errors = [np.abs(after(15, step) - after(15, 0.001)).max() for step in (0.05, 0.025)]
    assert errors[0] / errors[1] == pytest.approx(16, rel=0.2)


@pytest.mark.parametrize(
    ("runs", "error"), [(6, 0.3), pytest.param(96, 0.05, marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_the_stored_spectrum_is_that_of_the_resolved_flow(runs, error):
    spectrum = spectral.simulate_reference(runs, seed=1)
    assert spectral.spectrum_error(spectrum) < error
    dissipation = 2 * spectral.VISCOSITY * (np.arange(1, 171) ** 2 * spectrum).sum()
    assert dissipation == pytest.approx(spectral.POWER, rel=error)


def test_the_classical_closures_have_their_known_errors():
    found = [row["spectrum_error"] for row in SpectrumError().baselines(0).values()]
    assert found == pytest.approx([0.76, 0.35, 0.30], abs=0.04)
