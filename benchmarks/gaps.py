"""The gaps that the defaults reach with no preset: python -m benchmarks.gaps [NAME...]

Names of agents, problems or groups narrow it. It prints the tables of docs/results.md. The whole
takes some hours of one core; each result is kept in --out, so a second call goes on from there.
"""

import argparse
import json
import math
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from time import process_time

import rlplug

TESTS = Path(__file__).parents[1] / "tests"
GROUPS = {
    "tuned": (
        "Inventory Gambler Reactor TwoCarts HeatedRod DoubleWell Parking trap zermelo Pendulum-v1"
        " KeyDoor Levitator CarRental RiverSwim MountainCar-v0"
    ),
    "untuned": (
        "OpticalTrap Docking Fishery Whirlpool Thermostat PestControl Tumbler"
        " qubit DeepSea MountainCarContinuous-v0"
    ),
    "later": "Evaporator Ferry Reservoir Server Savings",
    "models": (
        "inventory gambler car_rental recycling-robot gridworld FrozenLake8x8-v1 Taxi-v4"
        " CliffWalking-v1 CliffWalkingSlippery-v1"
    ),
}
NEED_EXPLORING = {"RiverSwim", "DeepSea", "MountainCar-v0", "MountainCarContinuous-v0"}
DEEP = ["auto", "ppo", "vpg", "sac", "td3", "ddpg"]
TABULAR = "q-learning double-q-learning dyna-q mbie sarsa expected-sarsa n-step-sarsa"
TABULAR = [*TABULAR.split(), "sarsa-lambda", "mc-control"]
FIRST_SEED = 200  # Defaults were adjusted on lower seeds.


def problem(name):
    """The arguments of `rlplug.train`."""
    for file in (TESTS / "suite").glob("*.py"):
        if f"class {name}(" in file.read_text():
            return {"env": f"{file}:{name}"}
    sys.path.insert(0, str(TESTS))
    from suite import models

    if hasattr(models, name):
        return dict(zip(("env", "gamma"), getattr(models, name)(), strict=True))
    return {"env": name}


def run(agent, name, seed, out):
    """None if the agent does not fit. `auto` shares the run of the agent that it picks."""
    if not (kept := out / f"{agent} {name} {seed}.json").exists():
        options, started = problem(name) | {"seed": seed, "no_preset": True}, process_time()
        with tempfile.TemporaryDirectory() as folder:
            try:
                if agent == "auto" and picks_ppo(options):
                    result = run("ppo", name, seed, out)
                else:
                    result = rlplug.train(agent, **options, eval_every=0, out=f"{folder}/run")
                    result |= {"core_seconds": process_time() - started}
            except rlplug.InputError as error:
                if "needs continuous actions" not in str(error):
                    raise
                result = None
        kept.write_text(json.dumps(result))
        if result:
            figures = f"{gap(result):.2f}% in {result['core_seconds']:.0f} s"
            print(agent, name, seed, figures, file=sys.stderr, flush=True)
    return json.loads(kept.read_text())


def picks_ppo(options):
    from rlplug.runs.setup.request import Request, plan
    from rlplug.runs.storage.folder import RunFolder

    planned = plan(Request("auto", **options), RunFolder("."))
    planned.task.close()
    return planned.spec.agent == "ppo" and planned.spec.steps == planned.agent.default_steps()


def gap(result):
    """Infinite for a policy that never ends, and NaN where no optimum was found."""
    if result["gap"] is None:
        return math.nan if result["optimum"] is None else math.inf
    return 100 * result["gap"]


def table(agents, names, results):
    def row(*cells):
        print("|", " | ".join(cells), "|")

    def shown(percent):
        if not math.isfinite(percent):
            return "never ends" if percent > 0 else "no optimum found"
        return f"{round(percent, 2) + 0:,.2f}"

    gaps = {pair: median(map(gap, runs)) for pair, runs in results.items() if pair[1] in names}
    counted = [
        [
            g
            for (a, n), g in gaps.items()
            if a == agent and n not in NEED_EXPLORING and not math.isnan(g)
        ]
        or [math.nan]
        for agent in agents
    ]
    row("", *(f"`{agent}`" for agent in agents))
    row(*["---"] * (len(agents) + 1))
    for name in names:
        row(name, *(shown(gaps[a, name]) if (a, name) in gaps else "" for a in agents))
    row("**Median**", *(shown(median(own)) for own in counted))
    row("**Worst**", *(shown(max(own)) for own in counted))
    longest = [
        [r["core_seconds"] for n in names for r in results.get((agent, n), [])] for agent in agents
    ]
    row("Longest run, s", *(f"{max(own, default=0):.0f}" for own in longest))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("runs/gaps"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)

    def among(names):
        asked = set(given.names).intersection(names)
        return [name for name in names if name in asked or not asked]

    everything = " ".join(GROUPS.values()).split()
    plans = {
        group: (
            [a for a in among(DEEP + TABULAR) if (a in TABULAR) == (group == "models")],
            [name for name in among(everything) if name in GROUPS[group].split()],
        )
        for group in among(list(GROUPS))
    }
    jobs = [
        (agent, name, seed, given.out)
        for seed in range(FIRST_SEED, FIRST_SEED + given.seeds)
        for agents, names in plans.values()
        for agent in reversed(agents)
        for name in names
        if agent == "auto" or name not in NEED_EXPLORING
    ]
    results = {}
    with ProcessPoolExecutor(given.jobs) as pool:
        for job, result in zip(jobs, pool.map(run, *zip(*jobs, strict=True)), strict=True):
            if result:
                results.setdefault(job[:2], []).append(result)
    for group, (agents, names) in plans.items():
        if agents and names:
            print(f"\n{group}\n")
            table(agents, names, results)


if __name__ == "__main__":
    main()
