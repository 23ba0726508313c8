import copy
from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

import rlplug
from rlplug.core.spaces import stack
from support import CONTINUOUS, DISCRETE, ROOT, cli, mostly_slow

KELVIN = Box(1e6, 1e6 + 1e-2, (2,), np.float64)
WATTS = Box(np.array([3e8, -1e-9]), np.array([5e8, 1e-9]), dtype=np.float64)


class Drawn(gymnasium.Env):
    def __init__(self, seen, taken):
        self.observation_space, self.action_space = copy.deepcopy((seen, taken))
        self.metadata = {"gamma": 0.5, "max_episode_steps": 20}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), self.np_random.random(), False, False, {}


def both(agent, env, masks=None, **options):
    """For each part of the action, what onnxruntime gives and what `predict` does."""
    settings = {"deterministic": True} if "'deterministic'" in str(rlplug.info(agent)) else {}
    settings |= options.pop("settings", {})
    options = {"steps": 500, "episodes": 1, "eval_every": 0, "no_preset": True} | options
    run = rlplug.load(rlplug.train(agent, env, settings=settings, **options).run)
    rlplug.export(run.folder.path, "policy.onnx")
    (space := run.task.observation_space).seed(0)
    seen = [space.sample() for _ in range(40)]
    given = {
        rlplug.name_of_part("observation", place, space): rlplug.part_of(stack(seen), place).astype(
            part.dtype
        )
        for place, part in rlplug.parts_of(space)
    }
    session = onnxruntime.InferenceSession("policy.onnx")
    theirs = session.run(None, given | ({} if masks is None else {"mask": masks}))
    ours = stack(
        [run.predict(one, None if masks is None else masks[n]) for n, one in enumerate(seen)]
    )
    parts = rlplug.parts_of(run.task.action_space)
    return [
        (one, rlplug.part_of(ours, place)) for one, (place, _) in zip(theirs, parts, strict=True)
    ]


def _without_memory(agents):
    return [
        agent
        for agent in agents
        if agent not in ("recurrent-ppo", "actor-physicist", "maskable-ppo")
    ]


@pytest.mark.parametrize("agent", mostly_slow(_without_memory(CONTINUOUS), ["ppo", "sac"]))
@pytest.mark.sampled
def test_it_acts_as_predict_does_in_the_users_units(agent):
    ((theirs, ours),) = both(agent, lambda: Drawn(KELVIN, WATTS))
    assert (np.abs(theirs - ours) <= 1e-5 * (WATTS.high - WATTS.low)).all()
    assert (np.ptp(ours, axis=0) > 1e-4 * (WATTS.high - WATTS.low)).all()
    assert str(ROOT).encode() not in Path("policy.onnx").read_bytes()


@pytest.mark.parametrize("agent", mostly_slow(_without_memory(DISCRETE), ["dqn"]))
def test_discrete_actions_keep_their_numbers(agent):
    ((theirs, ours),) = both(agent, lambda: Drawn(Discrete(9, start=4), Discrete(3, start=-1)))
    assert theirs.tolist() == ours.tolist()


@pytest.mark.parametrize(
    ("seen", "taken", "settings"),
    [
        (Dict(a=KELVIN, b=Discrete(3)), Tuple([Discrete(4), Box(-2, 0, (1,))]), {"squares": True}),
        pytest.param(
            MultiDiscrete([3, 4]), MultiDiscrete([9, 9], start=[1, 2]), {}, marks=pytest.mark.slow
        ),
        pytest.param(
            Box(0, 255, (40, 40, 3), np.uint8),
            Discrete(3),
            {"n_envs": 2, "n_steps": 16},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            spaces.MultiBinary((10, 10)), Discrete(25), {"n_envs": 2}, marks=pytest.mark.slow
        ),
    ],
    ids=["nested", "many choices", "image", "lattice"],
)
def test_any_space_goes_in_and_out(seen, taken, settings):
    for theirs, ours in both("ppo", lambda: Drawn(seen, taken), settings=settings, steps=64):
        assert theirs == pytest.approx(ours, abs=1e-4)


@pytest.mark.slow
def test_a_mask_is_an_input():
    masks = np.random.default_rng(0).permuted(np.tile([True, True, False], (40, 1)), axis=1)
    ((theirs, ours),) = both("maskable-ppo", "recycling-robot", masks)
    assert theirs.tolist() == ours.tolist()


def test_a_table_with_bins_is_looked_up():
    seen, taken = Tuple([Discrete(2, start=5), KELVIN]), Box(-1, 3, (1,))
    ((theirs, ours),) = both("q-learning", lambda: Drawn(seen, taken), bins=3, steps=3000)
    assert theirs.tolist() == ours.tolist()
    assert np.ptp(ours)


@pytest.mark.parametrize("agent", ["q-learning", "ppo"])
def test_parts_that_would_share_a_name_are_told_apart(agent):
    two = Discrete(2)
    space = Dict({"a": Dict(b=two), "a.b": two, "a_b": Discrete(2, start=5), "a_b_2": two})
    for theirs, ours in both(agent, lambda: Drawn(space, space), steps=8000):
        assert theirs.tolist() == ours.tolist()
    session = onnxruntime.InferenceSession("policy.onnx")
    for whole, found in ("observation", session.get_inputs()), ("action", session.get_outputs()):
        names = [f"{whole}_{end}" for end in ("a_b", "a.b", "a_b_3", "a_b_2")]
        assert [one.name for one in found] == names


def test_a_planners_table_keeps_to_the_masks():
    ((theirs, ours),) = both("value-iteration", "Taxi-v4")
    assert theirs.tolist() == ours.tolist()


def test_a_policy_that_has_no_such_form_is_refused():
    run = rlplug.train(lambda seen: 0, "CartPole-v1", episodes=1).run
    done = cli(f"export {run} -o policy.onnx")
    assert (done.exit_code, "predict" in done.stderr) == (2, True)
