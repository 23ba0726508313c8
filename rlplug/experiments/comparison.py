"""Runs agents × environments × seeds, and says what the results show."""

import math
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from rlplug.core.values import parse_count
from rlplug.errors import InputError
from rlplug.experiments.execution import Outcome
from rlplug.experiments.experiment import Experiment
from rlplug.experiments.jobs import MAX_RUNS, Job, Series
from rlplug.experiments.statistics import (
    CONFIDENCE,
    ENOUGH_SEEDS,
    chance_of_beating,
    interquartile_mean,
    interval,
)
from rlplug.runs.folder import slug
from rlplug.runs.planning import Request
from rlplug.runs.result import PREDICTION_ERRORS

Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One agent on one environment, over all seeds."""

    agent: str
    env: str
    series: Series
    jobs: list[Job]


def plan_cells(experiment: Experiment, out: Path, directory: Path) -> list[Cell]:
    """Paths in the experiment are relative to `directory`. Nothing is written."""
    first = parse_count(experiment.first_seed, "seed")
    count = parse_count(experiment.seeds, "seeds", 1)
    if (total := count * len(experiment.agents) * len(experiment.envs)) > MAX_RUNS:
        raise InputError(f"that would be {total:,} runs, and the limit is {MAX_RUNS:,}.")
    cells, runs = list[Cell](), out.absolute() / "runs"
    for arena in experiment.envs:
        for contender in experiment.agents:
            request = Request(
                contender.agent,
                arena.env,
                steps=experiment.steps if contender.steps is None else contender.steps,
                gamma=experiment.gamma if arena.gamma is None else arena.gamma,
                settings=contender.settings,
                env_settings=arena.settings,
                bins=contender.bins or experiment.bins,
                bins_if_needed=not contender.bins,
                episodes=experiment.episodes,
                plugins=experiment.plugins,
                registries=experiment.registries,
            )
            with chdir(directory):
                series = Series(request)
            # Two labels may differ only in what a folder's name cannot hold.
            alike = sum(
                (slug(c.env), slug(c.agent)) == (slug(arena.name), slug(contender.name))
                for c in cells
            )
            label = slug(contender.name)[:70] + f"-{alike + 1}" * bool(alike)
            jobs = [
                series.job(runs / slug(arena.name), label, seed)
                for seed in range(first, first + count)
            ]
            cells.append(Cell(contender.name, arena.name, series, jobs))
    return cells


def summarise(cells: Sequence[Cell], outcomes: Mapping[Job, Outcome]) -> Row:
    rows = [_collect(cell, outcomes) for cell in cells]
    comparisons, verdicts = [], []
    for env in dict.fromkeys(cell.env for cell in cells):
        rivals = [row for row in rows if row["env"] == env]
        metric = metric_of([run for row in rivals for run in row["runs"]])
        for row in rivals:
            scores = [run[metric] for run in row["runs"]]
            row |= {"metric": metric, "iqm": interquartile_mean(scores) if scores else None}
            row["ci"] = list(interval(scores)) if len(scores) > 1 else [None, None]
        pairs = [_compare(one, other) for one, other in permutations(rivals, 2)]
        comparisons += pairs
        verdicts.append({"env": env, "metric": metric, **_verdict(rivals, pairs)})
    return {"results": rows, "comparisons": comparisons, "verdicts": verdicts}


def metric_of(runs: Sequence[Mapping[str, Any]]) -> str:
    """The best measure that every run has."""
    return next(
        key
        for key in (*PREDICTION_ERRORS, "gap", "return")
        if key == "return" or (runs and all(r[key] is not None for r in runs))
    )


def _collect(cell: Cell, outcomes: Mapping[Job, Outcome]) -> Row:
    runs = [outcomes[job] for job in cell.jobs if not isinstance(outcomes[job], str)]
    failed = [
        {"seed": job.seed, "error": outcomes[job], "run": str(job.folder)}
        for job in cell.jobs
        if isinstance(outcomes[job], str)
    ]
    return {
        "agent": cell.agent,
        "env": cell.env,
        "runs": runs,
        "failed": failed,
        "settings": cell.series.spec.settings,
    }


def _merits(row: Row, key: str | None = None) -> list[float]:
    """Higher is better. A failed run loses to every finished one."""
    key = key or row["metric"]
    sign = 1 if key in ("return", "value") else -1
    return [sign * run[key] for run in row["runs"]] + [-math.inf] * len(row["failed"])


def _compare(one: Row, other: Row) -> Row:
    probability, p_value = chance_of_beating(_merits(one), _merits(other))
    return {
        "env": one["env"],
        "agent": one["agent"],
        "other": other["agent"],
        "probability": probability,
        "p_value": p_value,
    }


def _verdict(rivals: list[Row], pairs: list[Row]) -> Row:
    seeds = len(_merits(rivals[0]))
    if len(rivals) == 1:
        return {"winner": None, "text": "There is one agent, and so no contest."}
    if seeds < ENOUGH_SEEDS:
        return {
            "winner": None,
            "text": f"Too few seeds to rank the agents: {seeds}, where {ENOUGH_SEEDS} are needed.",
        }
    # The best of several is more often lucky, so each test gets a share of the allowed error.
    level = (1 - CONFIDENCE) / (len(rivals) / 2)
    for row in rivals:
        own = [pair for pair in pairs if pair["agent"] == row["agent"]]
        if all(pair["probability"] > 0.5 and pair["p_value"] < level for pair in own):
            if better := _higher_in_value(row, rivals, level):
                return {
                    "winner": None,
                    "text": (
                        f"{row['agent']} has the highest return, but {better['agent']} has a higher"
                        f" value at γ = {row['runs'][0]['gamma']:g}, which is what agents learn"
                        " for. For the return, use --gamma 1."
                    ),
                }
            return {
                "winner": row["agent"],
                "text": f"{row['agent']} is the best, beyond what chance explains.",
            }
    return {
        "winner": None,
        "text": f"No agent beats all others beyond what chance explains in {seeds} seeds.",
    }


def _higher_in_value(best: Row, rivals: list[Row], level: float) -> Row | None:
    """The return is undiscounted, and so may favour an agent that fails at its real objective."""
    valued = [row for row in rivals if all(run["value"] is not None for run in row["runs"])]
    if best["metric"] != "return" or best not in valued:
        return None
    for row in valued:
        probability, p_value = chance_of_beating(_merits(row, "value"), _merits(best, "value"))
        if probability > 0.5 and p_value < level:
            return row
    return None
