import gymnasium
import numpy as np
import pytest

import rlplug
from rlplug_physics import lattice
from rlplug_physics.glauber import compiled_update
from rlplug_physics.ising import Ising, Reversal
from support import mean_within, trained


def energy(lattices):
    spins = 2.0 * lattices - 1
    return -(spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).mean(axis=(1, 2))


@pytest.mark.parametrize(
    ("size", "temperature", "expected"),
    [(3, 2, -1.767678), (4, 1.5, -1.950643), (4, 3, -1.017070), (32, 3, -0.817310)],
)
def test_updates_settle_at_the_known_energy(size, temperature, expected):
    lattices = np.ones((40_000 // size**2, size, size), np.int8)
    compiled_update(lattices, 300 * size**2, lattice.chance_up(temperature), 1)
    assert mean_within(energy(lattices), expected)


@pytest.mark.parametrize(
    ("size", "classes", "optimum", "random"),
    [(3, 26, 14.029485, 22.1030), (4, 805, 37.4120, 84.1026)],
)
def test_the_lumped_chain_has_the_known_answers(size, classes, optimum, random):
    assert len(lattice.symmetry_classes(size)[0]) == classes
    assert Ising(size=size).rlplug_capability(rlplug.Optimum).value(1.0) == pytest.approx(
        -optimum, abs=1e-4
    )
    assert rlplug.solve("ising", env_settings={"size": size}).optimum == pytest.approx(
        -optimum, abs=1e-4
    )
    result, _ = trained("random", "ising", env_settings={"size": size}, episodes=1000)
    assert abs(result.value + random) < 4 * (result.value_se or 1e-4)
    assert abs(result["return"] + random) < 4 * result.return_se


def most_up_neighbours(blocks, rng):
    up = blocks > 0.5
    return np.where(up, -1, lattice.up_neighbours(up.astype(int))) + rng.random(up.shape) / 2


def row_by_row(blocks, rng):
    return (blocks <= 0.5) * -np.arange(-64, 0).reshape(8, 8)


@pytest.mark.parametrize(
    ("size", "rule", "steps", "slack"),
    [
        (4, most_up_neighbours, 57.1428, 0),
        (32, most_up_neighbours, 117, 9),
        (32, row_by_row, 85, 9),
    ],
)
def test_simple_rules_take_their_known_time(size, rule, steps, slack):
    dynamics, rng, lengths = Reversal(size, 1.5), np.random.default_rng(0), []
    states, across = dynamics.initial(2000 if size == 4 else 60, rng), dynamics.across
    for step in range(1, 2000):
        blocks = states.reshape(len(states), across, -1, across, dynamics.block).mean(axis=(2, 4))
        states, _, over = dynamics.step(
            states, rule(blocks, rng).reshape(len(states), -1).argmax(axis=1), rng
        )
        lengths += [step] * over.sum()
        if not len(states := states[~over]):
            break
    assert abs(np.mean(lengths) - steps) < slack + 4 * np.std(lengths) / len(lengths) ** 0.5


def test_the_vector_form_truncates_and_resets_on_the_next_step():
    envs = gymnasium.make_vec("rlplug/Ising-v0", 3, size=32, max_episode_steps=2)
    envs.reset(seed=0)
    steps = [envs.step([0, 1, 2]) for _ in range(3)]
    assert [(reward[0], truncated[0]) for _, reward, _, truncated, _ in steps] == [
        (-1, False),
        (-1, True),
        (0, False),
    ]
    assert steps[1][0].any()
    assert not steps[2][0].any()


def test_at_zero_temperature_a_ninth_of_the_games_freeze():
    from rlplug_physics.ising_game import IsingGame

    model = IsingGame(size=4, temperature=0).model
    drawn = rlplug.FiniteModel(
        model.offsets,
        model.probability,
        model.next_state,
        model.terminated & (model.reward == 0),
        model.terminated,
        n_actions=1,
    )
    assert rlplug.policy_values(drawn, np.zeros(2**16, int), 1.0).mean() == pytest.approx(
        0.111877, abs=1e-6
    )
