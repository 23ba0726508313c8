"""Deep agents against RLtools, RL Zoo, bare SB3 and SBX; and the swimmer's vector form."""

import statistics
import sys
from time import perf_counter

import gymnasium
import numpy as np

import rlplug  # noqa: F401
from benchmarks.measuring import peer, report, script, timed, train

UNSCORED = "--eval-every 0 --episodes 1 --no-optimum"
UNSCALED = "--set normalize=false --set normalize_reward=false"
PLAIN = f"{UNSCALED} --set restarts=0 --set keep_best=false"
REPLAY = f"{PLAIN} --set activation=relu --set n_steps=1"
ONE_BY_ONE = "--set n_envs=1 --set gradient_steps=1"
SAC = (
    f"sac Pendulum-v1 --steps 10000 {ONE_BY_ONE} {REPLAY} --set batch_size=100 --set tau=0.005"
    " --set learning_starts=100 --set learning_rate=0.001 --set ent_coef=auto_0.5"
)
DDPG = (
    f"ddpg Pendulum-v1 --steps 6000 --no-preset {ONE_BY_ONE} {REPLAY} --set learning_starts=1000"
    " --set tau=0.005 --set learning_rate=0.002 --set noise_std=0.2 --set bound_penalty=0"
)
PPO = (
    f"ppo Pendulum-v1 --steps 65536 {PLAIN} --set n_envs=8 --set n_steps=128 --set n_epochs=6"
    " --set batch_size=256 --set spread=none --set bound_penalty=0"
)
"""These are the settings of the scripts in peers/."""
TORCH, WIDE = "--set engine=torch", "--set net_arch=[256,256]"


def ours(line):
    return lambda: train(f"{line} {UNSCORED}")["train_seconds"]


def medians(*contenders, turns=3):
    rounds = [[seconds() for seconds in contenders] for _ in range(turns)]
    return map(statistics.median, zip(*rounds, strict=True))


def sb3(python, library, agent):
    return lambda: script(python, "sb3_train.py", library, agent)["warm"]


def against_peers():
    sac, theirs = medians(ours(SAC), lambda: script(peer("rltools"), "rltools_sac.py"), turns=5)
    report("sac / RLtools with MKL", sac, theirs, "s", at_most=1.25)
    bare = script(sys.executable, "bare_products.py", "sac", 100, 64)
    report("a whole step of sac / its bare products", sac / 9900 * 1e6, bare, "µs")
    for agent, line, over_sb3, over_sbx in [("ddpg", DDPG, 5, 2), ("ppo", PPO, None, 1.5)]:
        compiled, torch, bare, sbx = medians(
            ours(line),
            ours(f"{line} {TORCH}"),
            sb3(sys.executable, "stable_baselines3", agent),
            sb3(peer("sbx"), "sbx", agent),
        )
        report(f"{agent}: bare SB3 / rlplug", compiled, bare, "s", at_least=over_sb3, inverse=True)
        report(f"{agent}: SBX / rlplug", compiled, sbx, "s", at_least=over_sbx, inverse=True)
        report(f"{agent} with engine=torch / bare SB3", torch, bare, "s", at_most=1.05)
        if agent == "ddpg":
            bare = script(sys.executable, "bare_products.py", "ddpg", 256, 64)
            report("a whole step of ddpg / its bare products", compiled / 5000 * 1e6, bare, "µs")


def against_torch():
    for name, line, target in [
        ("ppo on swimmer", "ppo swimmer --steps 5M", 2),
        ("ddpg, 256 × 256", f"{DDPG.replace('6000', '1500')} {WIDE}", 1),
        ("sac, 256 × 256", f"{SAC.replace('10000', '1000')} {WIDE}", 1),
        ("ppo, 256 × 256", f"{PPO.replace('65536', '16384')} {WIDE}", 1),
    ]:
        compiled, torch = medians(ours(line), ours(f"{line} {TORCH}"))
        report(f"{name}: torch / compiled", compiled, torch, "s", at_least=target, inverse=True)


def against_the_zoo():
    for agent, env, enough, target in [
        ("ppo", "CartPole-v1", 490, 8),
        ("ddpg", "Pendulum-v1", -175, 20),
    ]:
        command = f"-m rl_zoo3.train --algo {agent} --env {env} --seed 0 --verbose 0"
        theirs, _ = timed(peer("zoo"), *command.split())
        for flags in ("", " --no-optimum"):
            # The first warms the caches.
            _, *runs = (train(f"{agent} {env}{flags}") for _ in range(4))
            reached, seconds = runs[0]["return"], [run["whole_seconds"] for run in runs]
            assert reached >= enough, f"{agent} reached only {reached}"
            name = f"{agent} {env}{flags}, to a return of {reached:.0f}: RL Zoo / rlplug"
            report(name, statistics.median(seconds), theirs, "s", at_least=target, inverse=True)


def measure():
    against_peers()
    against_torch()
    against_the_zoo()
    native, looped = vector_rate("vector_entry_point", 5000), vector_rate("sync", 100)
    report("256 swimmers, native / SyncVectorEnv", native, looped, "steps/s", at_least=30)


def vector_rate(mode, steps):
    envs, gains = gymnasium.make_vec("rlplug/Swimmer-v0", 256, mode), np.ones((256, 1), np.float32)
    envs.reset(seed=0)
    started = perf_counter()
    for _ in range(steps):
        envs.step(gains)
    return 256 * steps / (perf_counter() - started)
