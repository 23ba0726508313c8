import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import rlplug
from rlplug import FiniteModel
from rlplug.archive import load_tree, save_tree
from rlplug.simulation.masks import ModelMasks

RAGGED = [
    {1: [(0.5, 1, 1, False), (0.5, 2, 2, False)], 2: [(1, 0, 3, False)]},
    {0: [(1, 0, 4, True)]},
    {},
]
VIEWS = {
    "offsets": [0, 2, 4, 5, 6, 7, 8, 9, 10, 11],
    "reward": [1, 2, 1, 2, 3, 4, 4, 4, 0, 0, 0],
    "next_state": [1, 2, 1, 2, 0, 0, 0, 0, 2, 2, 2],
    "terminated": [0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 1],
    "cumulative": [0.5, 1, 0.5, 1, 1, 1, 1, 1, 1, 1, 1],
    "mask": [[0, 1, 1], [1, 0, 0], [1, 1, 1]],
    "expected_reward": [[1.5, 1.5, 3], [4, 4, 4], [0, 0, 0]],
    "ending": [[0.5, 0.5, 0], [1, 1, 1], [1, 1, 1]],
    "legal_counts": [2, 1, 3],
}


def route(towns):
    """Each town has a road to the next, and the first has a dear one to every other."""
    state = np.append(np.arange(1, towns - 1), np.zeros(towns - 1, int))
    following = np.append(np.arange(2, towns), np.arange(1, towns))
    costs = np.where(state, 1.0, 2.0 * following)
    columns = (state, following, np.ones(len(state)), following, -costs, following < 0)
    return FiniteModel.from_outcomes(*columns, shape=(towns, towns))


def test_the_arrays_have_an_entry_for_every_pair_however_the_model_was_stored():
    model = FiniteModel.from_table(RAGGED)
    model.save("listed.npz")
    columns = ("offsets", "probability", "next_state", "reward", "terminated")
    whole = {name: getattr(model, name) for name in (*columns, "n_actions", "start", "mask")}
    whole |= dict.fromkeys(["observations", "state_labels", "action_labels"])
    save_tree(Path("whole.npz"), whole)
    for stored in (model, FiniteModel.load("listed.npz"), FiniteModel.load("whole.npz")):
        assert {name: getattr(stored, name).tolist() for name in VIEWS} == VIEWS
        assert stored.outcomes(1, 2) == [(1, 0, 4, True)]


def test_an_action_with_no_outcomes_acts_like_a_legal_one_and_not_a_masked_one():
    table = [{0: [(1, 0, 9, True)], 2: [(1, 0, 1, True)]}]
    model = FiniteModel.from_table(table, mask=[[False, True, True]])
    assert (model.mask.tolist(), model.outcomes(0, 1)) == ([[0, 0, 1]], [(1, 0, 1, True)])


def test_a_file_whose_listing_is_out_of_order_is_refused():
    FiniteModel.from_table(RAGGED).save("m.npz")
    stored = load_tree(Path("m.npz"))
    stored["listing"][1] = stored["listing"][1][[1, 0, 2, 3]]
    save_tree(Path("m.npz"), stored)
    with pytest.raises(rlplug.InputError, match="offsets"):
        FiniteModel.load("m.npz")


def test_masks_by_observation_exist_only_where_states_that_look_alike_share_them():
    model = FiniteModel.from_table(RAGGED)
    assert ModelMasks.if_told(model, np.array([0, 0, 1]), 2) is None
    masks = ModelMasks.if_told(model, np.array([3, 0, 1]), 4)
    assert masks[np.array([3, 2])].tolist() == [[0, 1, 1], [1, 1, 1]]
    assert (masks[0].tolist(), masks[2].tolist()) == ([1, 0, 0], [1, 1, 1])


def test_a_route_takes_memory_in_proportion_to_its_rows():
    def peak(towns):
        tracemalloc.start()
        route(towns).save("route.npz")
        model = FiniteModel.load("route.npz")
        env = rlplug.Task("route", lambda _: rlplug.ModelEnv(model)).make_env(seed=0)
        env.reset()
        assert env.step(5)[:2] == (5, -10)
        assert np.flatnonzero(env.action_masks()).tolist() == [6]
        assert np.flatnonzero(model.terminal).tolist() == [towns - 1]
        for plan in (rlplug.solve_model, rlplug.value_iteration):
            solution = plan(model, 1.0)
            assert solution.optimum == -towns
        assert rlplug.policy_values(model, solution.policy, 1.0)[0] == -towns
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)  # Imports.
    # Four times the rows, and sixteen times the pairs.
    assert peak(4000) < 6 * peak(1000)
