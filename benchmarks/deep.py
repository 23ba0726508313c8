"""Deep agents against RL Zoo, bare SB3 and SBX; and the swimmer's vector form."""

import sys
from time import perf_counter

import gymnasium
import numpy as np

import rlplug  # noqa: F401
from benchmarks.measuring import peer, report, script, timed, train

SAME = {
    "ddpg": (
        "ddpg Pendulum-v1 --steps 6000 --set n_envs=1 --set gradient_steps=1 --set"
        " learning_starts=1000"
    ),
    "ppo": "ppo Pendulum-v1 --steps 65536 --set n_envs=8 --set n_steps=128",
}
"""With these, and no normalisation, the settings are those of peers/sb3_train.py."""


def measure():
    for agent, env, enough, target in [
        ("ppo", "CartPole-v1", 490, 4),
        ("ddpg", "Pendulum-v1", -175, 5),
    ]:
        ours = train(f"{agent} {env}")
        theirs, _ = timed(
            peer("zoo"),
            "-m",
            "rl_zoo3.train",
            "--algo",
            agent,
            "--env",
            env,
            "--seed",
            0,
            "--verbose",
            0,
        )
        assert ours["return"] >= enough, f"{agent} reached only {ours['return']}"
        name = f"{agent} on {env}, to a return of {ours['return']:.0f}: RL Zoo / rlplug"
        report(name, ours["whole_seconds"], theirs, "s", at_least=target, inverse=True)
    for agent, line in SAME.items():
        ours = train(
            f"{line} --set normalize=false --set normalize_reward=false --eval-every 0 --episodes 1"
        )
        bare = script(sys.executable, "sb3_train.py", "stable_baselines3", agent)
        fast = script(peer("sbx"), "sb3_train.py", "sbx", agent)
        report(
            f"{agent} at the same settings / bare SB3",
            ours["train_seconds"],
            bare["warm"],
            "s",
            at_most=1.05,
        )
        report(
            f"{agent} at the same settings / SBX, once compiled",
            ours["train_seconds"],
            fast["warm"],
            "s",
        )
        print(f"  SBX took {fast['first']:.1f} s to start")
    native, looped = vector_rate("vector_entry_point", 5000), vector_rate("sync", 100)
    report("256 swimmers, native / SyncVectorEnv", native, looped, "steps/s", at_least=30)


def vector_rate(mode, steps):
    envs, gains = gymnasium.make_vec("rlplug/Swimmer-v0", 256, mode), np.ones((256, 1), np.float32)
    envs.reset(seed=0)
    started = perf_counter()
    for _ in range(steps):
        envs.step(gains)
    return 256 * steps / (perf_counter() - started)
