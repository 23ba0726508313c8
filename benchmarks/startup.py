"""Whole processes, against the imports that any such tool needs."""

import sys

from benchmarks.measuring import RLPLUG, median_seconds, report


def measure():
    gymnasium, sb3 = (
        [sys.executable, "-c", f"import {name}"] for name in ("gymnasium", "stable_baselines3")
    )
    ours = [[*RLPLUG, *line.split()] for line in ("--help", "list", "train q-learning gridworld")]
    light, heavy, helping, listing, training = median_seconds(gymnasium, sb3, *ours)
    report("rlplug --help / import gymnasium", helping, light, "s", at_most=3)
    report("rlplug list / import gymnasium", listing, light, "s", at_most=3)
    report(
        "rlplug train q-learning gridworld / import stable_baselines3",
        training,
        heavy,
        "s",
        at_most=1.5,
    )
