"""How well `rlplug check` tells right agents from wrong: python -m benchmarks.checker [PART...]

`mutants` changes four correct agents mechanically. Whether a mutant really learns worse is decided
on other problems than the checker's. `styles` checks correct agents on 20 seeds. Each result is
kept in --out, so a second call goes on from there.
"""

import argparse
import hashlib
import json
import logging
import math
import re
import signal
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np

import rlplug
from benchmarks.mutation import mutants

STUDENTS = Path(__file__).parents[1] / "tests" / "students"
PARENTS = ("one_step", "n_step", "monte_carlo", "policy_gradient")
STEPS, MARGIN, SEEDS = 60_000, 0.05, 20
"""A mutant is worse if, on two seeds of three, its gap exceeds its parent's largest by MARGIN."""
STALLED_SECONDS = 30
"""Ten times what a parent takes. A list that is never cleared makes a mutant ever slower."""


def noisy_table():
    """20 states and 4 actions with few likely successors. A reward depends on all three."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(20, 0.1), (20, 4))
    rewards = rng.normal(size=(20, 4, 20)) + rng.normal(size=(20, 1, 1))
    return rlplug.FiniteModel.from_arrays(chances, rewards, start=np.full(20, 0.05))


PROBLEMS = {
    "table": {"env": noisy_table(), "gamma": 0.9},
    "maze": {"env": "gridworld"},
    "lake": {"env": "FrozenLake-v1"},
}


def kept(out, work, source, *arguments):
    """`work(file, *arguments)` for a file that holds `source`, unless the result is in `out`."""
    key = hashlib.sha256(repr((source, arguments)).encode()).hexdigest()[:20]
    if not (result := out / f"{work.__name__}-{key}.json").exists():
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            (file := Path(folder) / "student.py").write_text(source)
            result.write_text(json.dumps(work(file, *arguments)))
    return json.loads(result.read_text())


def gap(file, problem, seed):
    """None if it crashes or stalls."""

    def stop(*_):
        raise rlplug.RunError("it stalls")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, STALLED_SECONDS)
    options = PROBLEMS[problem] | {"seed": seed, "steps": STEPS, "eval_every": 0, "episodes": 2}
    try:
        found = rlplug.train(str(file), **options, out=file.parent / "run").gap
    except (rlplug.InputError, rlplug.RunError):
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return math.inf if found is None else found


def check(file, name, seed):
    started = process_time()
    rows = rlplug.check(f"{file}:{name}" if name else file, seed=seed).checks
    failures = [(row["name"], row["detail"]) for row in rows if not row["ok"]]
    return {"failures": failures, "seconds": process_time() - started}


def learning(out, parent, source):
    for problem in PROBLEMS:
        limit, votes = max(kept(out, gap, parent, problem, s) for s in range(3)) + MARGIN, []
        while max(votes.count(True), votes.count(False)) < 2 and limit < math.inf:
            if (found := kept(out, gap, source, problem, len(votes))) is None:
                return "crashes"
            votes.append(found > limit)
        if votes.count(True) == 2:
            return "worse"
    return "as good"


def judge(out, parent, source, seed):
    return learning(out, parent, source), kept(out, check, source, "", seed)


def measure_mutants(pool, out, chosen):
    counts = {}
    for name in PARENTS:
        parent = (STUDENTS / f"{name}.py").read_text()
        made = dict(list(mutants(parent).items())[chosen])
        judged = pool.map(partial(judge, out, parent), made.values(), range(len(made)))
        counts[name] = Counter()
        for words, (learns, checked) in zip(made, judged, strict=True):
            counts[name][learns, bool(failures := checked["failures"])] += 1
            print(name, words, f"[{learns}]", *map(": ".join, failures or [["passes"]]), flush=True)
    counts["all"] = sum(counts.values(), Counter())
    for name, count in counts.items():
        cells = [
            f"{learns}: {count[learns, True]} of {count[learns, True] + count[learns, False]} fail"
            for learns in ("worse", "crashes", "as good")
        ]
        print(f"{name}, {count.total()} mutants.", "; ".join(cells))


def measure_styles(pool, out, chosen):
    for file in sorted(STUDENTS.glob("*.py")):
        for name in re.findall(r"^class ([A-Z]\w+)", source := file.read_text(), re.M):
            seeds = range(SEEDS)[chosen]
            checked = list(pool.map(partial(kept, out, check, source, name), seeds))
            failures = [one["failures"] for one in checked if one["failures"]]
            seconds = median(one["seconds"] for one in checked)
            passed = f"{len(checked) - len(failures)} of {len(checked)} pass, in {seconds:.1f} s"
            print(f"{name}: {passed}", *failures, flush=True)


def main():
    parts = {"mutants": measure_mutants, "styles": measure_styles}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--every", type=int, default=1, help="take only each nth mutant or seed")
    parser.add_argument("--first", type=int, default=0, help="and begin with this one")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("runs/checker"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    logging.disable()
    with ProcessPoolExecutor(given.jobs) as pool:
        for part in given.parts:
            parts[part](pool, given.out, slice(given.first, None, given.every))


if __name__ == "__main__":
    main()
