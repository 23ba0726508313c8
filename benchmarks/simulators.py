"""Workers on slow simulators, and what the seam adds to a quick one."""

import statistics
import sys
from time import perf_counter

import numpy as np

from benchmarks.measuring import HERE, report, script, train
from benchmarks.peers.plants import Quick
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem

STEPS, COPIES = 4096, 16
PPO = "--set n_envs=16 --set n_steps=64 --set batch_size=256 --set n_epochs=6 --set keep_best=false"
"""These are the settings of peers/sb3_subproc.py."""


def measure():
    turns = [[seconds("Sleeping", workers) for workers in (1, 4)] for _ in range(5)]
    one, four = np.median(turns, axis=0)
    report("5 ms of sleep: one worker / four", four, one, "s", at_least=3.5, inverse=True)
    print("  in each turn:", *(f"{alone / shared:.2f}" for alone, shared in turns))
    one, two = (seconds("Computing", workers) for workers in (1, 2))
    report("5 ms of computing: one worker / two", two, one, "s", at_least=1.8, inverse=True)
    theirs = min(script(sys.executable, "sb3_subproc.py", n, STEPS) for n in (2, COPIES))
    report("  two workers / SubprocVecEnv, best of 2 and 16", two, theirs, "s", at_most=1)
    batch = open_problem(discover(), Quick).task.make_batch(COPIES)
    turns = [(through_the_seam(batch), bare_loop()) for _ in range(21)]
    ours, bare = (
        1e6 * statistics.median(times) / (1000 * COPIES) for times in zip(*turns, strict=True)
    )
    report("a quick step through the seam / in a bare loop", ours, bare, "µs", at_most=1.25)


def seconds(plant, workers):
    line = f"ppo {HERE / 'peers' / 'plants.py'}:{plant} --steps {STEPS} --workers {workers}"
    return train(f"{line} {PPO} --eval-every 0 --episodes 1 --no-optimum")["train_seconds"]


def through_the_seam(batch):
    actions, started = np.zeros((COPIES, 1), np.float32), perf_counter()
    for _ in range(1000):
        _, terminated, truncated = batch.step(actions)
        if (over := terminated | truncated).any():
            batch.restart(np.flatnonzero(over))
        assert batch.observations.size
    return perf_counter() - started


def bare_loop():
    """It only steps and resets: nothing is checked, copied or stacked."""
    envs, actions = [Quick() for _ in range(COPIES)], np.zeros((COPIES, 1), np.float32)
    for env in envs:
        env.reset(seed=0)
    started = perf_counter()
    for _ in range(1000):
        for env, action in zip(envs, actions, strict=True):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
    return perf_counter() - started
