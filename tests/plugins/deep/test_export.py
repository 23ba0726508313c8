import importlib
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlplug
from support import CONTINUOUS, DEEP, EXAMPLES, cli, python, trained


def loaded_by_sb3(run):
    notes = rlplug.export(run.folder.path, "model.zip").notes
    _, package, _, name = notes.splitlines()[0].split()
    return getattr(importlib.import_module(package), name).load("model.zip"), notes


@pytest.mark.parametrize("layers", [(8, 8), ()])
@pytest.mark.parametrize("agent", DEEP)
@pytest.mark.sampled
def test_the_export_acts_on_raw_observations_as_the_run_does(agent, layers):
    env = "swimmer" if agent in CONTINUOUS else "Acrobot-v1"
    options = {option["name"] for option in rlplug.info(agent)["options"]}
    settings = {
        "net_arch": layers,
        "squares": False,
        "hold": 1,
        "n_envs": 1,
        "n_steps": 16 if "gae_lambda" in options else 1,
        "deterministic": True,
        "n_delta": 1,
        "temper": False,
    }
    _, run = trained(
        agent,
        env,
        steps=64,
        settings={k: v for k, v in settings.items() if k in options},
        env_settings={"max_episode_steps": 30},
        gamma=0.5,
    )
    model, _ = loaded_by_sb3(run)
    single, state = run.task.make_env(seed=0), None
    observation, _ = single.reset()
    for _ in range(20):
        theirs, state = model.predict(observation, state, deterministic=True)
        np.testing.assert_allclose(theirs, run.predict(observation), atol=1e-4)
        observation = single.step(theirs if theirs.shape else int(theirs))[0]


def test_plain_sb3_needs_no_rlplug_to_load_it():
    rlplug.train("ppo", "CartPole-v1", steps=15_000, eval_every=0, episodes=1, out="run")
    assert "use no VecNormalize" in cli("export run -o model.zip").stdout
    code = """
        import sys
        sys.modules["rlplug"] = sys.modules["rlplug_deep"] = None
        import gymnasium, stable_baselines3 as sb3
        model = sb3.PPO.load("model.zip", env=gymnasium.make("CartPole-v1"))
        print(sb3.common.evaluation.evaluate_policy(model, model.get_env(), 3)[0])
    """
    assert float(python(code)) > 150


@pytest.mark.slow
def test_adapted_spaces_are_explained():
    class Awkward(gymnasium.Env):
        observation_space = spaces.Dict(
            eye=spaces.Box(0, 255, (36, 36, 3), np.uint8), gear=spaces.Discrete(2, start=1)
        )
        action_space = spaces.Tuple([spaces.Box(0.0, 4.0, (1,))])

        def reset(self, *, seed=None, options=None):
            return self.observation_space.sample(), {}

        def step(self, action):
            return self.observation_space.sample(), 0.0, True, False, {}

    _, run = trained("td3", Awkward, steps=16, settings={"buffer_size": 32, "batch_size": 4})
    model, notes = loaded_by_sb3(run)
    assert "o['eye'], channels first" in notes
    assert "o['gear'] (one-hot)" in notes
    assert notes in zipfile.ZipFile("model.zip").read("README.txt").decode()
    seen = Awkward.observation_space.sample()
    action, _ = model.predict(
        {"image0": seen["eye"].transpose(2, 0, 1), "vector": np.eye(2)[seen["gear"] - 1]}
    )
    assert 2 * (action + 1) == pytest.approx(run.predict(seen)[0], abs=1e-4)


class Offset(gymnasium.Env):
    """Numbers far from standard, and actions far from −1 to 1."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,))
    action_space = spaces.Box(np.float32([2, -30]), np.float32([3, 10]))
    metadata = {"gamma": 0.5, "max_episode_steps": 6}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        seen = self.np_random.normal([40, -7, 0], [9, 0.2, 3]).astype(np.float32)
        return seen, float(np.sum(action) * seen[2]), False, False, {}


def small_run(agent, env, network, sde=False, **settings):
    options = {option["name"] for option in rlplug.info(agent)["options"]}
    settings |= {"n_envs": 1, "learning_rate": 0.02}
    settings |= {"n_steps": 16} if "gae_lambda" in options else {}
    settings |= {"n_delta": 2} if agent == "ars" else {}
    settings["sb3"] = {"policy_kwargs": network} | ({"use_sde": True} if sde else {})
    return trained(agent, env, steps=48, settings=settings)[1]


@pytest.mark.parametrize(
    ("agent", "network", "sde"),
    [
        ("ppo", {"net_arch": {"pi": [], "vf": [8]}}, False),
        ("ppo", {"net_arch": {"pi": [8], "vf": []}}, False),
        ("vpg", {"net_arch": {"pi": [], "vf": [3, 3]}}, False),
        ("td3", {"net_arch": {"pi": [], "qf": [8]}}, False),
        ("sac", {"net_arch": {"pi": [], "qf": [8, 8]}}, False),
        ("tqc", {"net_arch": {"pi": [3], "qf": []}}, False),
        ("recurrent-ppo", {"enable_critic_lstm": False}, False),
        ("recurrent-ppo", {"enable_critic_lstm": False, "shared_lstm": True}, False),
        ("recurrent-ppo", {"n_lstm_layers": 2, "lstm_kwargs": {"bias": False}}, True),
        ("ppo", {"net_arch": []}, True),
        ("a2c", {"full_std": False, "use_expln": True}, True),
        ("ppo", {"squash_output": True}, True),
        ("sac", {"net_arch": [8]}, True),
        ("ars", {"with_bias": False, "squash_output": False}, False),
        (f"{EXAMPLES}/crossq.py:CrossQ", {"net_arch": [8]}, False),
    ],
    ids=str,
)
@pytest.mark.sampled
def test_the_export_acts_as_the_run_does_whatever_the_network(agent, network, sde):
    run = small_run(agent, Offset, network, sde)
    model, _ = loaded_by_sb3(run)
    env, state, actions = run.task.make_env(seed=0), None, []
    for seed in range(10):
        observation = env.reset(seed=seed)[0]
        theirs, state = model.predict(observation, state, deterministic=True)
        np.testing.assert_allclose(theirs, run.predict(observation), atol=2e-3)
        actions.append(theirs)
    assert np.ptp(actions, axis=0).max() > 0.02


def test_the_exported_critic_takes_raw_observations_too():
    run = small_run("ppo", Offset, {"net_arch": {"pi": [8], "vf": []}})
    seen = np.float32([[35, -7.1, 2]])
    theirs = loaded_by_sb3(run)[0].policy.predict_values(torch.tensor(seen))
    ours = run.agent.model.policy.predict_values(run.agent.tensor(seen))
    assert theirs.item() == pytest.approx(ours.item(), abs=1e-3)


def test_a_category_that_training_never_saw_is_exported_rightly():
    run = small_run("recurrent-ppo", "Taxi-v4", {}, deterministic=True)
    model, _ = loaded_by_sb3(run)
    ours = [run.predict(state, episode_start=True) for state in range(500)]
    assert len(set(ours)) > 1
    assert model.predict(np.arange(500), deterministic=True)[0].tolist() == ours


def test_a_sampling_policy_is_exported_with_its_spread():
    run = small_run("ppo", Offset, {"full_std": False}, sde=True, deterministic=False)
    policy, seen = loaded_by_sb3(run)[0].policy, np.float32([[35, -7.1, 2]])
    theirs = policy.get_distribution(torch.tensor(seen)).distribution.stddev
    ours = run.agent.model.policy.get_distribution(run.agent.tensor(seen)).distribution.stddev
    torch.testing.assert_close(theirs, ours * torch.tensor([0.5, 20]), rtol=1e-3, atol=0)


def test_a_zip_that_would_act_otherwise_is_not_written():
    # This noise is a function of the standardised observation, with no layer between.
    run = small_run("ppo", Offset, {"net_arch": []}, sde=True, deterministic=False)
    with pytest.raises(rlplug.InputError, match="would act otherwise"):
        rlplug.export(run.folder.path, "model.zip")
    assert not Path("model.zip").exists()
