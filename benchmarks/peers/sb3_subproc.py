"""SB3's PPO on its SubprocVecEnv, with a process for each copy. Prints the seconds of learning."""

import sys
from pathlib import Path
from time import perf_counter

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

sys.path.insert(0, str(Path(__file__).parent))
from plants import Computing

if __name__ == "__main__":
    torch.set_num_threads(1)
    copies, steps = map(int, sys.argv[1:])
    envs = SubprocVecEnv([Computing] * copies)
    model = PPO(
        "MlpPolicy", envs, n_steps=1024 // copies, batch_size=256, n_epochs=6, seed=0, device="cpu"
    )
    started = perf_counter()
    model.learn(steps)
    print(perf_counter() - started)
    envs.close()
