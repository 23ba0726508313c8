import gymnasium
import numpy as np
import pytest

import rlplug
from rlplug_physics.swimmer import Swimmer
from rlplug_physics.swimmer_flows import abc_velocity
from rlplug_physics.swimmer_theory import value_of_gains
from support import mean_within

PHYSICS = Swimmer().physics


def returns(gain, count=6000, **options):
    envs, total = gymnasium.make_vec("rlplug/Swimmer-v0", count, **options), 0
    observations, _ = envs.reset(seed=0)
    for _ in range(100):
        gains = gain(observations) if callable(gain) else np.full(count, gain)
        observations, rewards, terminated, truncated, _ = envs.step(gains[:, None])
        total += rewards
    assert terminated.all()
    assert not truncated.any()
    return total


@pytest.mark.parametrize(
    ("gains", "value"),
    [(None, -0.3240967739), (0.53511, -0.3391002457), (1.0, -0.426397), (0.0, -5.454754)],
)
def test_the_recursion_gives_the_known_values(gains, value):
    assert value_of_gains(PHYSICS, 1.0, gains).start_value == pytest.approx(value, abs=1e-6)


def test_the_optimum_has_the_known_gains_also_in_three_dimensions():
    assert value_of_gains(PHYSICS, 1.0, None).gains[[0, 90]] == pytest.approx(
        [0.564739, 0.102158], abs=1e-6
    )
    assert rlplug.solve("swimmer", env_settings={"dim": 3}).optimum == pytest.approx(-0.7481165035)


@pytest.mark.parametrize(("baseline", "gap"), [(0.574, 0.0124), (1.2, 0.1159)])
def test_one_round_of_improvement_has_its_known_gap(baseline, gap):
    ahead = value_of_gains(PHYSICS, 1.0, baseline).b[1:]
    improved = value_of_gains(PHYSICS, 1.0, tuple(ahead / (1 + ahead * PHYSICS.dt)))
    assert improved.start_value / -0.3240967739 - 1 == pytest.approx(gap, abs=5e-5)


@pytest.mark.parametrize(("dim", "gain"), [(2, 1.0), (3, 1.8)])
def test_the_simulator_earns_what_the_recursion_says(dim, gain):
    assert mean_within(
        returns(gain, dim=dim), value_of_gains(Swimmer(dim=dim).physics, 1.0, gain).start_value
    )


def test_a_step_pays_for_the_state_before_it():
    env = Swimmer()
    observation, _ = env.reset(seed=0)
    assert (np.linalg.norm(observation[:2]), observation[2]) == (pytest.approx(0.2 * np.pi), 1)
    assert env.step(np.array([1.5]))[1] == pytest.approx(-0.1 * (1.5**2 + 0.1) * (0.2 * np.pi) ** 2)


def feedback(observations):
    s, du = observations[:, :3], observations[:, 3:6]
    return np.clip(0.7 + (s * du).sum(axis=1) / (s * s).sum(axis=1), 0, 2)


@pytest.mark.parametrize(
    ("flow", "variant", "gain", "known", "its_error"),
    [
        ("abc", "default", 0.85, -0.3286, 0.0019),
        ("abc", "default", 1.1, -0.3493, 0.0012),
        ("abc", "default", feedback, -0.3019, 0.0013),
        ("bk", "koh2025", 0.3, -0.2042, 0.004),
        ("bk", "koh2025", 0.574, -0.1748, 0.0012),
        ("abc", "koh2025", 1.1, -0.3199, 0.0019),
        ("abc", "koh2025", 0.6, -0.37, 0.01),
    ],
)
@pytest.mark.sampled
def test_fixed_gains_reproduce_the_known_returns(flow, variant, gain, known, its_error):
    total = returns(gain, 2000, flow=flow, variant=variant)
    assert abs(total.mean() - known) < 3.5 * np.hypot(its_error, total.std() / len(total) ** 0.5)


def test_the_abc_flow_is_its_own_curl():
    place, step = np.array([0.3, -1.2, 2.0]), 1e-6 * np.eye(3)
    slopes = (abc_velocity(place + step) - abc_velocity(place - step)) / 2e-6
    curl = [slopes[1, 2] - slopes[2, 1], slopes[2, 0] - slopes[0, 2], slopes[0, 1] - slopes[1, 0]]
    np.testing.assert_allclose(curl, abc_velocity(place), atol=1e-8)
    np.testing.assert_allclose(abc_velocity(np.zeros(3)), [0.43, 1.0, 0.7])


@pytest.mark.slow
def test_the_search_for_a_constant_finds_the_best_fixed_gain():
    assert rlplug.train("constant", "swimmer", steps="8M", eval_every=0).action == pytest.approx(
        0.535, abs=0.05
    )
