"""Solving a large slippery grid, and how time and memory grow on models of other shapes."""

import sys
from pathlib import Path

import numpy as np
from scipy.sparse import save_npz

from benchmarks.measuring import peer, report, scratch, script
from benchmarks.tabular import open_grid
from rlplug_classic.gridworld import GridWorld


def measure():
    measure_shapes()
    measure_grid()


def measure_shapes():
    """Ten times the outcomes would cost a hundred times as much if the cost were quadratic."""
    for shape in ("sticky", "skewed", "route"):
        small, large = (
            script(sys.executable, "rlplug_shapes_solve.py", shape, n, 0.999)
            for n in (2000, 20_000)
        )
        name = f"{shape} model, 20,000 / 2,000 states"
        report(f"time, {name}", large["seconds"], small["seconds"], "s", at_most=30)
        report(f"memory, {name}", large["megabytes"], small["megabytes"], "MB", at_most=15)


def measure_grid():
    small, large = (
        script(sys.executable, "rlplug_solve.py", open_grid(side)) for side in (300, 1000)
    )
    model, folder = GridWorld(layout=str(open_grid(1000)), slip=0.2).model, Path(scratch.name)
    save_npz(folder / "transitions.npz", model.continuation, compressed=False)
    np.save(folder / "rewards.npy", model.expected_reward)
    for method, theirs in script(
        peer("quantecon"), "quantecon_solve.py", 3 * large["seconds"]
    ).items():
        name = f"1000×1000 grid / QuantEcon's {method}" + " (stopped unfinished)" * (
            theirs["error"] is None
        )
        report(name, large["seconds"], theirs["seconds"], "s", at_most=1)
        if theirs["error"] is not None:
            print(f"  the values differ by at most {theirs['error']:.1e}")
    report("peak memory of rlplug solve / 2 GB", large["megabytes"], 2000, "MB", at_most=1)
    per_cell = [
        (row["megabytes"] - row["idle"]) * 1e6 / side**2
        for row, side in [(large, 1000), (small, 300)]
    ]
    report("memory for each cell, 1000×1000 / 300×300", *per_cell, "bytes", at_most=1.2)
