"""Steps per second of tabular learning."""

import statistics
import sys
from pathlib import Path

from benchmarks.measuring import peer, report, scratch, script, train

FIXED = "q-learning Taxi-v4 --set alpha=0.1 --set epsilon=0.1"


def rate(line):
    result = train(f"{line} --eval-every 0 --episodes 1")
    return result["steps"] / result["train_seconds"]


def rate_from_outside(line):
    """Of the whole process, with its imports and its default evaluations."""
    result = train(line)
    return result["steps"] / result["whole_seconds"]


def open_grid(side):
    path = Path(scratch.name) / f"grid{side}.txt"
    path.write_text("S" + "\n".join(["." * side] * side)[1:-1] + "G\n")
    return path


def measure():
    contenders = {
        "loop": lambda: script(sys.executable, "numpy_loop.py"),
        "mushroom": lambda: script(peer("mushroom"), "mushroom_q.py"),
        "bettermdptools": lambda: script(peer("bettermdptools"), "bettermdptools_q.py"),
        "fixed": lambda: rate(f"{FIXED} --steps 40M"),
        "40M": lambda: rate_from_outside(f"{FIXED} --steps 40M"),
        "100M": lambda: rate_from_outside(f"{FIXED} --steps 100M"),
        "defaults": lambda: rate("q-learning Taxi-v4"),
        "stepwise": lambda: rate(f"{FIXED} --steps 200k --set engine=python"),
    }
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(3)]
    speed = {name: statistics.median(row[name] for row in rounds) for name in contenders}
    for name, target in [("loop", 300), ("mushroom", 1000), ("bettermdptools", 1000)]:
        report(
            f"Q-learning on Taxi / {name}", speed["fixed"], speed[name], "steps/s", at_least=target
        )
    for steps in ("40M", "100M"):
        name = f"a whole process of {steps} steps / loop"
        report(name, speed[steps], speed["loop"], "steps/s", at_least=300)
    report(
        "with default schedules / loop", speed["defaults"], speed["loop"], "steps/s", at_least=100
    )
    report("without a model / loop", speed["stepwise"], speed["loop"], "steps/s", at_least=0.8)
    traces = (
        "sarsa-lambda {} --gamma 0.9 --steps 5M --set epsilon=1 --env-set max_episode_steps=2000"
    )
    grids = [traces.format(open_grid(side)) for side in (100, 500)]
    turns = [[1e9 / rate(line) for line in grids] for _ in range(3)]
    small, large = map(statistics.median, zip(*turns, strict=True))
    report("a step with traces, 500×500 / 100×100", large, small, "ns", at_most=1.5)
