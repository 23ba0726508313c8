"""SB3 or SBX by itself on Pendulum.

Prints the seconds of a first short call, and of the real one.
"""

import importlib
import json
import sys
from time import perf_counter

import numpy as np
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

torch.set_num_threads(1)
library, name = importlib.import_module(sys.argv[1]), sys.argv[2]
shared = {
    "batch_size": 256,
    "policy_kwargs": {"net_arch": [64, 64]},
    "learning_rate": 0.002,
    "seed": 0,
}
if name == "ddpg":
    noise, steps = NormalActionNoise(np.zeros(1), np.full(1, 0.2)), 6000
    model = library.DDPG(
        "MlpPolicy", make_vec_env("Pendulum-v1"), learning_starts=1000, action_noise=noise, **shared
    )
else:
    model = library.PPO(
        "MlpPolicy", make_vec_env("Pendulum-v1", 8), n_steps=128, n_epochs=6, **shared
    )
    steps = 65_536
seconds = {}
for call, length in {"first": 1024, "warm": steps}.items():
    started = perf_counter()
    model.learn(length)
    seconds[call] = perf_counter() - started
print(json.dumps(seconds))
