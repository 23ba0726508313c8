"""Measures speed as ratios to peers, in one run: python -m benchmarks [PART...]

Run it while nothing else does. The exit status is 1 if a target is missed.
"""

import sys
from importlib import import_module

from benchmarks import measuring

PARTS = ["startup", "tabular", "solver", "deep", "simulators", "checkpoints", "many_runs"]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"there is no part {unknown.pop()}. The parts: {', '.join(PARTS)}.")
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.{part}").measure()
    sys.exit(measuring.missed)
