"""Environments as people write them: their time limits, wrappers, rewards, masks and vectors."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import rlplug
from rlplug.core.codec import Codec
from rlplug.simulation.masks import legal_actions
from simulators import Corridor, Lanes, Match
from support import EXAMPLES, StopAt, python, simulator, write

PPO = {"steps": 1536, "gamma": 0.5, "settings": {"n_envs": 4, "n_steps": 32}, "episodes": 8}


def test_one_that_truncates_by_itself_has_a_value_and_reports_its_horizon():
    # With an order of 1 on a shelf of 1, three days in four earn 2, and the fourth loses 1.2.
    result = rlplug.train(
        "constant",
        f"{EXAMPLES}/my_env.py",
        settings={"action": 1},
        env_settings={"shelf": 1},
        gamma=0.99,
    )
    assert (result["horizon"], result["at_horizon"]) == (30, False)
    assert result.value == pytest.approx(1.2 / 0.01, abs=4.5 * result["value_se"])
    assert result["return"] == pytest.approx(1.2 * 30, abs=4.5 * result["return_se"])


class Naming(rlplug.Optimum):
    def value(self, gamma):
        return 1 / (1 - gamma)

    def regret(self, observations, actions, gamma):
        return (observations != actions).astype(float)


class Truncating(Match):
    def step(self, action):
        if self.tosses == 10:
            raise RuntimeError("the coins are used up")
        observation, reward, over, _, info = super().step(action)
        return observation, reward, False, over, info

    def rlplug_capability(self, kind):
        return Naming() if kind is rlplug.Optimum else None


@pytest.mark.parametrize(("agent", "gap"), [("q-learning", 0), ("random", 0.5)])
def test_its_gap_is_to_the_best_policy_played_to_the_same_truncation(agent, gap):
    result = rlplug.train(agent, Truncating, gamma=0.9, steps=5000, eval_every=0)
    assert (result["horizon"], result["at_horizon"]) == (10, True)
    assert result["optimum"] == pytest.approx((1 - 0.9**10) / 0.1)
    assert result.gap == pytest.approx(gap, abs=4.5 * (result["gap_se"] or 0) + 1e-12)


@pytest.mark.parametrize(("settings", "length"), [({}, 1200), ({"max_episode_steps": 2000}, 2000)])
def test_an_option_called_max_episode_steps_reaches_the_environment(settings, length):
    class Own(Corridor):
        def __init__(self, max_episode_steps=1200):
            super().__init__(max_episode_steps)

    result = rlplug.train("random", Own, env_settings=settings, episodes=2)
    assert (result["return"], result["length"]) == (1, length)


def test_one_that_ends_after_the_cap_is_played_to_its_end():
    result = rlplug.train("q-learning", Corridor, steps=3100, episodes=2, out="run")
    assert (result["return"], result["length"], result["truncated"]) == (1, 1500, 0)
    assert rlplug.eval("run")["return"] == 1


def test_so_is_one_whose_length_varies_a_little():
    class Varying(Corridor):
        def reset(self, *, seed=None, options=None):
            gymnasium.Env.reset(self, seed=seed)
            self.length = self.np_random.integers(1300, 1700)
            return super().reset()

    result = rlplug.train("random", Varying, episodes=20)
    assert (result["return"], result["truncated"]) == (1, 0)


@pytest.mark.parametrize("outer", [wrappers.RecordEpisodeStatistics, gymnasium.Wrapper])
def test_a_time_limit_under_another_wrapper_holds(outer):
    result = rlplug.train(
        "random", lambda: outer(wrappers.TimeLimit(Corridor(0), 1600)), episodes=2
    )
    assert result["length"] == result["horizon"] == 1600


@pytest.mark.parametrize(
    "wrap", [wrappers.RecordEpisodeStatistics, lambda env: wrappers.FrameStackObservation(env, 2)]
)
def test_a_wrapper_that_changes_only_the_form_keeps_the_optimum(wrap):
    bare = rlplug.train("random", "FrozenLake-v1")
    result = rlplug.train("random", lambda: wrap(gymnasium.make("FrozenLake-v1")), episodes=2000)
    assert result["optimum"] == pytest.approx(bare["optimum"])
    assert result.gap == pytest.approx(bare.gap, abs=4.5 * (result["gap_se"] or 0) + 1e-9)


def test_any_other_wrapper_is_named_as_the_reason_for_no_optimum():
    result = rlplug.train(
        "random", lambda: wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: 2 * r)
    )
    assert result["optimum"] is None
    assert "TransformReward" in result["optimum_note"]


def test_the_edits_of_a_mujoco_instance_hold():
    pytest.importorskip("mujoco")
    usual, weightless = (gymnasium.make("InvertedPendulum-v5") for _ in range(2))
    weightless.unwrapped.model.opt.gravity[:] = 0
    falls, floats = (
        rlplug.train("constant", env, settings={"action": [0]}, episodes=3)["length"]
        for env in (usual, weightless)
    )
    assert falls < 100 < floats


def paying(reward):
    return lambda: wrappers.TransformReward(Match(), lambda _: reward)


@pytest.mark.parametrize("reward", [np.array([0.5]), np.array([[0.5]], np.float32), [0.5]])
def test_a_reward_may_be_an_array_of_one_number(reward):
    assert rlplug.train("q-learning", paying(reward), steps=50)["return"] == 5


def test_a_longer_array_is_refused_as_such():
    with pytest.raises(rlplug.RunError, match="which is 2 numbers"):
        rlplug.train("q-learning", paying(np.ones(2)), steps=50)


@pytest.mark.parametrize("name", ["plant/tank.py", "plant/tank.py:Tank", "plant.tank:Tank"])
@pytest.mark.sampled
def test_a_class_in_a_package_loads_here_in_a_worker_and_again(name):
    write("plant/__init__.py", "")
    write("plant/constants.py", "PRIZE = 4.0")
    write(
        "plant/tank.py",
        """
        import gymnasium
        from .constants import PRIZE

        class Tank(gymnasium.Env):
            observation_space = action_space = gymnasium.spaces.Discrete(2)
            def reset(self, *, seed=None, options=None):
                return 0, {}
            def step(self, action):
                return 0, PRIZE, True, False, {}
        """,
    )
    code = f"import rlplug; print(rlplug.train('random', {name!r}, workers=2, out='run')['return'])"
    assert python(code, PYTHONSAFEPATH="1") == "4.0"
    assert python("import rlplug; print(rlplug.eval('run')['return'])") == "4.0"


def test_an_id_that_the_calling_script_registered_is_compared():
    python(
        """
        import gymnasium, rlplug

        class Local(gymnasium.Env):
            observation_space = action_space = gymnasium.spaces.Discrete(2)
            def __init__(self, prize):
                self.prize = prize
            def reset(self, *, seed=None, options=None):
                return 0, {}
            def step(self, action):
                return 0, self.prize, False, False, {}

        gymnasium.register("Local-v0", Local, max_episode_steps=3, kwargs={"prize": 2.0})
        rlplug.compare(["random"], ["Local-v0"], seeds=2, episodes=2, out="both")
        """
    )
    results = [json.loads(path.read_text()) for path in Path("both").rglob("result.json")]
    assert [result["return"] for result in results] == [6, 6]


def bits(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("space", "mask"),
    [
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), (bits(0, 1), bits(1, 0, 1))),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)]), (bits(1, 0), bits(1, 1))),
        (spaces.MultiBinary(2), bits(2, 0)),
        (spaces.MultiBinary(3), bits(1, 2, 0)),
        (spaces.MultiDiscrete([2, 3]), (bits(1, 1), bits(0, 0, 1))),
        (
            spaces.Dict(b=spaces.Discrete(3), a=spaces.MultiBinary(2)),
            {"a": bits(1, 2), "b": bits(0, 1, 1)},
        ),
    ],
)
def test_masks_are_read_as_gymnasium_reads_them(space, mask):
    codec = Codec.of(space)
    space.seed(0)
    sampled = {int(codec.encode(space.sample(mask))) for _ in range(200)}
    assert set(np.flatnonzero(legal_actions(mask, space, codec.size))) == sampled


def lanes_stepped():
    return Path("lanes").read_text().split().count("4")


@pytest.mark.parametrize("env", [simulator("Lanes"), Lanes(4)], ids=["class", "instance"])
def test_a_vector_env_is_trained_and_scored(env):
    result = rlplug.train("ppo", env, **PPO)
    assert (result["return"], result["length"]) == (10, 10)
    assert lanes_stepped() >= 1536 / 4


def test_a_vector_target_is_trained_and_resumes_exactly():
    entry = f"target = '{simulator('Match')}'\nvector_target = '{simulator('Lanes')}'"
    options = PPO | {"registries": [write("lab.toml", f"schema = 1\n[envs.match]\n{entry}")]}
    whole = rlplug.train("ppo", "match", **options)
    assert whole["return"] == 10
    assert lanes_stepped() >= 1536 / 4
    with pytest.raises(rlplug.Interrupted):
        rlplug.train("ppo", "match", out="run", plugins=[StopAt(500)], **options)
    assert rlplug.resume("run").fingerprint == whole.fingerprint


def test_gymnasiums_own_vector_forms_are_taken():
    for mode in ("vector_entry_point", "sync"):
        vector = gymnasium.make_vec("CartPole-v1", 4, vectorization_mode=mode)
        length = rlplug.train("random", vector, episodes=400)
        single = rlplug.train("random", "CartPole-v1", episodes=400)
        assert length["return"] == pytest.approx(single["return"], abs=6.5 * single["return_se"])


def test_our_vector_environments_reset_only_the_masked_copies():
    vector = gymnasium.make_vec("rlplug/Swimmer-v0", 3)
    vector.reset(seed=0)
    before = vector.step(vector.action_space.sample())[0].copy()
    after, _ = vector.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before == after).all(axis=1).tolist() == [True, False, True]


def test_gymnasium_make_applies_the_limit_that_the_options_give():
    env = gymnasium.make("rlplug/RandomWalk-v0", states=101)
    assert env.spec.max_episode_steps == env.metadata["max_episode_steps"] == 30_603
    assert env.get_wrapper_attr("_max_episode_steps") == 30_603
    assert gymnasium.make("rlplug/RandomWalk-v0", 7).spec.max_episode_steps == 7


class Reporting(Match):
    def step(self, action):
        *outcome, _ = super().step(action)
        last = {"done": True} if self.tosses == 10 else {}
        odd = {"word": "x", "two": np.ones(2), "in": {"one": np.array([np.nan if last else 3])}}
        return *outcome, {"tosses": self.tosses} | odd | last


@pytest.mark.parametrize(("agent", "workers"), [("sarsa", 1), ("ppo", 1), ("ppo", 2)])
def test_numbers_in_info_are_recorded_as_means_per_episode(agent, workers):
    settings = PPO["settings"] if agent == "ppo" else {}
    # A deep agent cuts its first episodes short, within the time limit. These must not count.
    options = {"env_settings": {"max_episode_steps": 12}, "workers": workers, "episodes": 2}
    result = rlplug.train(agent, Reporting, steps=512, eval_every=256, settings=settings, **options)
    rows = [
        {name: mean for name, mean in row.items() if name.startswith("info/")}
        for row in rlplug.load(result.run).curve
    ]
    assert rows == [{"info/tosses": 5.5, "info/done": 1, "info/in/one": 3}] * 2
