import importlib
import zipfile

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from support import CONTINUOUS, DEEP, cli, python, trained


def loaded_by_sb3(run):
    notes = rlplug.export(run.folder.path, "model.zip").notes
    _, package, _, name = notes.splitlines()[0].split()
    return getattr(importlib.import_module(package), name).load("model.zip"), notes


@pytest.mark.parametrize("layers", [(8, 8), ()])
@pytest.mark.parametrize("agent", DEEP)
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
