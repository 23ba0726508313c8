"""What checkpoints cost, and how soon a signal is obeyed."""

import signal
from pathlib import Path
from time import perf_counter, sleep
from unittest import mock

import rlplug
from benchmarks.measuring import RLPLUG, report, scratch, start
from rlplug.runs.training.supervisor import Supervisor


def measure():
    save, seconds = Supervisor._save, []

    def timed_save(trainer):
        started = perf_counter()
        save(trainer)
        seconds.append(perf_counter() - started)

    # Of the presets, this one has the largest state: a million transitions.
    with mock.patch.object(Supervisor, "_save", timed_save):
        result = rlplug.train(
            "ddpg", "swimmer", steps="12M", eval_every=0, out=Path(scratch.name) / "saving"
        )
    report(
        "saving / training, ddpg on swimmer", sum(seconds), result.train_seconds, "s", at_most=0.05
    )
    for number, line in enumerate(["q-learning Taxi-v4 --steps 9000M", "ppo swimmer"]):
        folder = Path(scratch.name) / f"stopped{number}"
        process = start(*RLPLUG, "train", *line.split(), "--save-every", 1, "--out", folder)
        while not (folder / "state.npz").exists():
            sleep(0.1)
        started = perf_counter()
        process.send_signal(signal.SIGTERM)
        process.communicate()
        report(f"from SIGTERM to exit, {line} / 2 s", perf_counter() - started, 2, "s", at_most=1)
