"""No silent misfit: every deep agent meets every awkward space."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from support import CONTINUOUS, DEEP, DISCRETE, python, trained

PLAIN, HUGE = spaces.Box(-1.0, 1.0, (2,)), float(np.finfo(np.float32).max)
FINITE_ACTIONS = {
    "offset Discrete": spaces.Discrete(3, start=-1),
    "offset MultiDiscrete": spaces.MultiDiscrete([7, 9], start=[5, -3]),
    "2-D MultiDiscrete": spaces.MultiDiscrete([[2, 3], [4, 2]]),
    "MultiBinary": spaces.MultiBinary([2, 3]),
    "finite Dict": spaces.Dict(
        a=spaces.Discrete(2, start=1), b=spaces.Tuple([spaces.MultiBinary(2)])
    ),
}
BOX_ACTIONS = {
    "far Box": spaces.Box(10.0, 20.0, (1,)),
    "0-D Box": spaces.Box(0.1, 0.3, (), np.float64),
    "2-D Box with a fixed entry": spaces.Box(
        np.array([[0, 1], [2, -9.0]]), np.array([[1, 1], [3, 9.0]]), dtype=np.float64
    ),
    "Tuple of Boxes": spaces.Tuple([PLAIN, spaces.Box(3.0, 4.0, (1,))]),
}
INTEGER_BOX = spaces.Box(-2, 3, (2,), np.int16)
MIXED = spaces.Tuple([spaces.Discrete(3, start=2), PLAIN])
OBSERVATIONS = {
    "offset Discrete": spaces.Discrete(4, start=5),
    "2-D MultiDiscrete": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 1], [-1, 0]]),
    "0-D Box": spaces.Box(0.0, 1.0, ()),
    "Tuple": spaces.Tuple([spaces.Discrete(3, start=1), PLAIN]),
    "nested Dict": spaces.Dict(
        a=spaces.Dict(b=spaces.MultiBinary(2), c=PLAIN), d=spaces.Box(0, 255, (3, 3, 3), np.uint8)
    ),
    "image": spaces.Box(0, 255, (36, 40, 3), np.uint8),
    "image and more": spaces.Dict(eye=spaces.Box(0, 255, (36, 36), np.uint8), speed=PLAIN),
}


class Strict(gymnasium.Env):
    def __init__(self, observation_space, action_space):
        # Copies that drew from one space would each be given a process.
        self.observation_space, self.action_space = copy.deepcopy((observation_space, action_space))
        self.metadata = {"gamma": 0.1}

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert (
            np.asarray(action) if self.action_space.shape == () else action
        ) in self.action_space, f"{action!r} is illegal"
        self.steps += 1
        return (
            self.observation_space.sample(),
            float(np.sum(spaces.flatten(self.action_space, action)[:1])),
            False,
            self.steps == 4,
            {},
        )


def briefly(agent, observations, actions):
    options = {option["name"] for option in rlplug.info(agent)["options"]}
    small = {
        "n_envs": 2,
        "n_steps": 4,
        "batch_size": 8,
        "n_epochs": 1,
        "net_arch": (8,),
        "buffer_size": 64,
        "n_delta": 1,
        "value_steps": 1,
    }
    settings = {name: v for name, v in small.items() if name in options} | (
        {"n_envs": 1} if agent == "ars" else {}
    )
    settings |= {"n_steps": 1} if "buffer_size" in options else {}
    result, run = trained(
        agent, lambda: WithCritic(observations, actions), steps=16, settings=settings, episodes=2
    )
    assert result.steps >= 16
    action = run.predict(observations.sample())
    assert (np.asarray(action) if actions.shape == () else action) in actions
    return run


class Nothing(rlplug.Critic):
    def values(self, observations, gamma):
        return np.zeros(rlplug.batch_size(observations))


class WithCritic(Strict):
    def rlplug_capability(self, kind):
        return Nothing() if kind is rlplug.Critic else None


@pytest.mark.parametrize("name", FINITE_ACTIONS)
@pytest.mark.parametrize("agent", DISCRETE)
@pytest.mark.sampled
def test_finite_actions_are_adapted(agent, name):
    briefly(agent, PLAIN, FINITE_ACTIONS[name])


@pytest.mark.parametrize("name", BOX_ACTIONS)
@pytest.mark.parametrize("agent", CONTINUOUS)
@pytest.mark.sampled
def test_continuous_actions_are_adapted(agent, name):
    briefly(agent, PLAIN, BOX_ACTIONS[name])


@pytest.mark.parametrize("agent", DEEP)
def test_integer_and_mixed_actions_are_adapted_or_refused(agent):
    briefly(agent, PLAIN, INTEGER_BOX)
    if agent in CONTINUOUS and agent in DISCRETE:
        briefly(agent, PLAIN, MIXED)
    else:
        with pytest.raises(rlplug.InputError, match=r"needs \w+ actions"):
            briefly(agent, PLAIN, MIXED)


@pytest.mark.parametrize("name", OBSERVATIONS)
@pytest.mark.parametrize("agent", DEEP)
@pytest.mark.sampled
def test_observations_are_adapted(agent, name):
    actions = PLAIN if agent in CONTINUOUS else spaces.Discrete(2)
    if agent == "ars" and "image" in name:
        with pytest.raises(rlplug.InputError, match="no network for images"):
            briefly(agent, OBSERVATIONS[name], actions)
    else:
        briefly(agent, OBSERVATIONS[name], actions)


def test_nested_spaces_reach_copies_in_other_processes():
    env = lambda: Strict(OBSERVATIONS["nested Dict"], MIXED)  # noqa: E731
    options = {"steps": 16, "settings": {"n_envs": 2, "n_steps": 4}, "episodes": 2}
    alone, shared = (trained("ppo", env, workers=n, **options)[0] for n in (1, 2))
    assert alone.fingerprint == shared.fingerprint


@pytest.mark.parametrize("bound", [np.inf, HUGE])
@pytest.mark.parametrize("agent", CONTINUOUS)
@pytest.mark.sampled
def test_actions_with_no_real_bounds_are_kept_within_reach(agent, bound, caplog):
    low, high = np.float32([-bound, 20, -1]), np.float32([bound, bound, 1])
    briefly(agent, PLAIN, spaces.Box(low, high))
    assert "Box([-10.  20.  -1.], [10. 30.  1.]" in caplog.text


def test_text_beside_numbers_is_left_out_with_a_warning(caplog):
    briefly("ppo", spaces.Dict(numbers=PLAIN, mission=spaces.Text(5)), spaces.Discrete(2))
    assert "does not see o['mission']" in caplog.text
    with pytest.raises(rlplug.InputError, match="fixed number of numbers"):
        briefly("ppo", spaces.Text(5), spaces.Discrete(2))


class Counting(gymnasium.Env):
    observation_space, action_space = spaces.Box(0.0, 9.0, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.array = getattr(self, "array", np.zeros(1, np.float32))
        self.array[0] = 0
        return self.array, {}

    def step(self, action):
        self.array += 1
        return self.array, 0.0, False, self.array[0] == 3, {}


def test_stored_transitions_keep_an_overwritten_observation_as_it_was():
    replay = trained("dqn", Counting, steps=6, settings={"n_envs": 1, "normalize": False})[
        1
    ].agent.model.replay_buffer
    assert replay.observations[:6].ravel().tolist() == [0, 1, 2] * 2
    assert replay.next_observations[:6].ravel().tolist() == [1, 2, 3] * 2
    assert replay.timeouts[:6].ravel().tolist() == [0, 0, 1] * 2


def test_normalisation_is_part_of_the_run():
    from support import write

    write(
        "far.py",
        """
        import gymnasium, numpy as np

        class Far(gymnasium.Env):
            observation_space = gymnasium.spaces.Box(0.0, 2000.0, (1,))
            action_space = gymnasium.spaces.Box(10.0, 20.0, (1,))

            def reset(self, *, seed=None, options=None):
                return np.float32([1000]), {}

            def step(self, action):
                return np.float32([1000]), -float(action[0] - 12) ** 2, True, False, {}
    """,
    )
    results = {
        agent: rlplug.train(agent, "far.py", steps=steps, eval_every=0, episodes=1)
        for agent, steps in [("ppo", 16_000), ("ddpg", 4000)]
    }
    code = (
        f"import rlplug\nfor run in {[r.run for r in results.values()]}:"
        " print(rlplug.load(run).predict([1000])[0])"
    )
    for action, result in zip(map(float, python(code).split()), results.values(), strict=True):
        assert action == pytest.approx(12, abs=0.5)
        assert -((action - 12) ** 2) == pytest.approx(result["return"], abs=1e-4)


@pytest.mark.parametrize("agent", ["sac", "ppo"])
def test_further_arguments_that_are_no_dict_are_refused(agent):
    with pytest.raises(rlplug.InputError, match="sb3=5"):
        rlplug.train(agent, "Pendulum-v1", settings={"sb3": 5}, no_preset=True)
