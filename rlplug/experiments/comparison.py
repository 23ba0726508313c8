"""Runs agents × environments × seeds, and says what the results show."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from itertools import islice, permutations
from pathlib import Path
from typing import Any

from rlplug.core.values import one_or_more, parse_count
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
from rlplug.experiments.sweeps import as_received
from rlplug.runs.setup.request import Request
from rlplug.runs.storage.folder import slug
from rlplug.scoring.standing import UNRANKABLE, comparable, direction, metric_of, unrankable

Row = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One agent on one environment, over all seeds."""

    agent: str
    env: str
    series: Series
    jobs: list[Job]
    bases: tuple[str, str]
    """The names of the agent and the environment, without the values of a sweep."""
    swept: Mapping[str, Any] = field(default_factory=dict)


def plan_cells(experiment: Experiment, out: Path, directory: Path) -> list[Cell]:
    """Paths in the experiment are relative to `directory`. Nothing is written."""
    first = parse_count(experiment.first_seed, "seed")
    count = parse_count(experiment.seeds, "seeds", 1)
    if (total := count * len(experiment.agents) * len(experiment.envs)) > MAX_RUNS:
        raise InputError(f"that would be {total:,} runs, and the limit is {MAX_RUNS:,}.")
    cells, runs = list[Cell](), out.absolute() / "runs"
    slugs = Counter[tuple[str, str]]()
    for arena in experiment.envs:
        for contender in experiment.agents:
            request = Request(
                contender.agent,
                arena.env,
                steps=contender.settings.get("steps") or contender.steps or experiment.steps,
                gamma=experiment.gamma if arena.gamma is None else arena.gamma,
                settings={k: v for k, v in contender.settings.items() if k != "steps"},
                env_settings=arena.settings,
                bins=contender.bins or experiment.bins,
                bins_if_needed=not contender.bins,
                average=experiment.average,
                train_wrapper=one_or_more(contender.train_wrapper or experiment.train_wrapper),
                wrapper_if_needed=not contender.train_wrapper,
                episodes=experiment.episodes,
                workers=experiment.workers,
                no_optimum=experiment.no_optimum,
                no_preset=experiment.no_preset,
                plugins=experiment.plugins,
                registries=experiment.registries,
            )
            with chdir(directory):
                series = Series(request)
            # Two labels may differ only in what a folder's name cannot hold.
            alike = slugs[key := (slug(arena.name), slug(contender.name))]
            slugs[key] += 1
            label = slug(contender.name)[:70] + f"-{alike + 1}" * bool(alike)
            jobs = [
                series.job(runs / slug(arena.name), label, seed)
                for seed in range(first, first + count)
            ]
            sides = (arena, series.spec.env_settings), (contender, series.spec.settings)
            swept = {k: as_received(k, v, own) for one, own in sides for k, v in one.at.items()}
            bases = contender.base or contender.name, arena.base or arena.name
            cells.append(Cell(contender.name, arena.name, series, jobs, bases, swept))
    return cells


def summarise(cells: Sequence[Cell], outcomes: Mapping[Job, Outcome]) -> Row:
    rows = [_collect(cell, outcomes) for cell in cells]
    comparisons, verdicts = [], []
    for env in dict.fromkeys(cell.env for cell in cells):
        rivals = [row for row in rows if row["env"] == env]
        runs = [run for row in rivals for run in row["runs"]]
        metric, merits = metric_of(runs), {}
        every_score = iter(comparable(runs, metric))
        for row in rivals:
            scores = list(islice(every_score, len(row["runs"])))
            row |= {"metric": metric, "iqm": interquartile_mean(scores), "ci": _ci(scores, metric)}
            row["scores"] = [score if math.isfinite(score) else None for score in scores]
            # A run that never ends still beats one that failed.
            merits[row["agent"]] = [
                *(max(direction(metric) * score, -1e300) for score in scores),
                *[-math.inf] * len(row["failed"]),
            ]
        if len(rivals) > 1 and unrankable(runs):
            text = f"The agents cannot be ranked: {UNRANKABLE}"
            verdicts.append({"env": env, "metric": metric, "winner": None, "text": text})
            continue
        pairs = [_compare(env, merits, *names) for names in permutations(merits, 2)]
        comparisons += pairs
        verdicts.append({"env": env, "metric": metric, **_verdict(rivals, pairs)})
    return {"results": rows, "comparisons": comparisons, "verdicts": verdicts}


def _ci(scores: list[float], metric: str) -> list[float | None]:
    low, high = interval(scores)
    never_negative = direction(metric) < 0 and low is not None and min(scores) >= 0
    return [max(low or 0.0, 0.0) if never_negative else low, high]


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
        "base_agent": cell.bases[0],
        "base_env": cell.bases[1],
        "swept": dict(cell.swept),
        "runs": runs,
        "failed": failed,
        "settings": cell.series.spec.settings,
    }


def _compare(env: str, merits: Mapping[str, list[float]], agent: str, other: str) -> Row:
    probability, p_value = chance_of_beating(merits[agent], merits[other])
    return {
        "env": env,
        "agent": agent,
        "other": other,
        "probability": probability,
        "p_value": p_value,
    }


def _verdict(rivals: list[Row], pairs: list[Row]) -> Row:
    seeds = len(rivals[0]["runs"]) + len(rivals[0]["failed"])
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
            return {
                "winner": row["agent"],
                "text": f"{row['agent']} is the best, beyond what chance explains.",
            }
    return {
        "winner": None,
        "text": f"No agent beats all others beyond what chance explains in {seeds} seeds.",
    }
