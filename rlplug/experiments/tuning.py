"""`rlplug.tune`: a search over an agent's options, with Optuna."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from rlplug.archive import replacing
from rlplug.core.result import Result
from rlplug.core.search import Search
from rlplug.core.values import as_list, one_or_more, parse_count
from rlplug.errors import InputError, RunError
from rlplug.experiments.command_line import command_line
from rlplug.experiments.comparison import Cell, summarise
from rlplug.experiments.execution import Executor, Progress, executor, make_room
from rlplug.experiments.jobs import MAX_RUNS, Series
from rlplug.experiments.ranges import search_ranges, suggest
from rlplug.experiments.statistics import ENOUGH_SEEDS
from rlplug.registry.agents import find_agent
from rlplug.registry.discovery import discover
from rlplug.runs.setup.request import Request
from rlplug.runs.storage.folder import slug
from rlplug.scoring.standing import UNRANKABLE, comparable, direction, metric_of, unrankable
from rlplug.secrecy import PLACEHOLDER
from rlplug.text import write_csv

WAVE = 4
"""Trials that run side by side. It is fixed, so that the study does not depend on `jobs`."""
FRESH_SEED = 1_000_000
ENDLESS = 1e150


def tune(
    agent: Any,
    env: Any,
    *,
    trials: int | str = 20,
    seeds: int | str = 3,
    ranges: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    jobs: int | str | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    **options: Any,
) -> Result:
    """Search, check the winner against the defaults on fresh seeds, and write `best.toml`.

    `ranges` holds "LOW:HIGH[:log]", a list of choices or a `Search` for each option. `options` are
    those of `train`; `settings` stay fixed. The sampler is seeded and every run is kept, so that
    the same call again replays the study at once, and goes on from where it stopped.
    """
    trials, seeds = parse_count(trials, "trials", 1), parse_count(seeds, "seeds", 1)
    if trials * seeds > MAX_RUNS:
        raise InputError(f"that would be {trials * seeds:,} runs, and the limit is {MAX_RUNS:,}.")
    options["train_wrapper"] = one_or_more(options.get("train_wrapper"))
    request = Request(
        agent, env, plugins=as_list(plugins), registries=as_list(registries), **options
    )
    if request.from_run:
        raise InputError("tune starts each trial anew. Leave from_run out.")
    request = replace(request, eval_every=request.eval_every or 0)
    defaults = Series(request)
    spec = defaults.spec
    request = replace(request, agent=spec.agent) if spec.chosen_because else request
    registry = discover(request.plugins, request.registries, quiet=True)
    config = find_agent(registry, request.agent).load().Config
    space = search_ranges(config, spec.agent, spec.settings, request.settings, ranges or {})
    space = {
        n: s for n, s in space.items() if n in (ranges or {}) or n not in defaults.idle_options
    }
    for name, search in space.items():
        for end in search.choices or (search.low, search.high):
            if name in (ranges or {}):
                config.checked(
                    spec.settings | {name: search.form.format(end) if search.form else end},
                    spec.agent,
                )
    fixed = {name: value for name, value in request.settings.items() if name != "steps"}
    study = Study(
        replace(request, steps=spec.steps or None, settings=fixed),
        space,
        {n for n in space if config.model_fields[n].annotation in (int, int | None)},
    )
    names = f"{Path(spec.agent).name}-{Path(spec.env).name}"
    folder = (
        Path(out).expanduser()
        if out
        else Path("runs") / f"tune-{slug(names)}-{defaults.identity[:6]}"
    )
    with executor(folder, jobs, scheduler) as runner:
        study.run(runner, folder / "runs", trials, seeds, progress)
        make_room(folder, runner.folders)
        write_csv(folder / "trials.csv", study.table())
        best = study.best()
        tuned = Series(replace(study.request, settings=fixed | best["settings"]))
        fresh = range(FRESH_SEED, FRESH_SEED + max(seeds, ENOUGH_SEEDS))
        cells = [
            Cell(
                label,
                spec.env,
                series,
                [series.job(folder / "runs", label, seed) for seed in fresh],
                (label, spec.env),
            )
            for label, series in [("tuned", tuned), ("defaults", defaults)]
        ]
        outcomes = runner.run(
            {job: cell.series for cell in cells for job in cell.jobs},
            progress and (lambda _, words: progress(1.0, f"check: {words}")),
        )
    _write_config(
        folder / "best.toml", tuned.spec.settings, [*request.settings, *space], spec.steps
    )
    files = {"out": str(folder), "config": str(folder / "best.toml")}
    flags = {
        "gamma": request.gamma,
        "average": bool(request.average),
        "train-wrapper": request.train_wrapper,
        "env-set": request.env_settings,
        "bins": request.bins,
        "plugin": request.plugins,
        "registry": request.registries,
        "config": files["config"],
    }
    return Result(
        command=command_line(["train", agent, env], flags),
        agent=spec.agent,
        env=spec.env,
        best=best,
        trials=study.trials,
        **summarise(cells, outcomes),
        **files,
    )


class Study:
    def __init__(self, request: Request, space: dict[str, Search], whole: set[str]) -> None:
        try:
            import optuna
            import tomli_w  # noqa: F401
        except ImportError:
            raise InputError("tune needs Optuna: install rlplug with its `tune` extra.") from None
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.request, self._space, self._whole = request, space, whole
        self._states = optuna.trial.TrialState
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(
                seed=0, n_startup_trials=2 * WAVE, constant_liar=True
            )
        self._study = optuna.create_study(
            sampler=sampler, pruner=optuna.pruners.MedianPruner(n_startup_trials=WAVE)
        )
        self.trials: list[dict[str, Any]] = []
        self._runs: dict[int, list[Result]] = {}
        self._losses: dict[int, list[float]] = {}

    def run(
        self, runner: Executor, runs: Path, trials: int, seeds: int, progress: Progress | None
    ) -> None:
        for first in range(0, trials, WAVE):
            live = dict(filter(None, (self._ask() for _ in range(min(WAVE, trials - first)))))
            for seed in range(seeds):

                def show(share: float, _: str) -> None:
                    if progress:
                        done = first + min(WAVE, trials - first) * (seed + share) / seeds  # noqa: B023
                        progress(done / trials, f"trial {first + 1} of {trials}")  # noqa: B023

                jobs = {
                    series.job(runs, f"trial-{trial.number}", seed): trial
                    for trial, series in live.items()
                }
                outcomes = runner.run({job: live[trial] for job, trial in jobs.items()}, show)
                for job, trial in jobs.items():
                    if self._note(trial, outcomes[job], last=seed == seeds - 1):
                        del live[trial]

    def best(self) -> dict[str, Any]:
        if not (complete := [row for row in self.trials if row["state"] == "complete"]):
            raise RunError(f"every trial failed. The first: {self.trials[0]['error']}.")
        if unrankable([run for runs in self._runs.values() for run in runs]):
            raise RunError(f"the trials cannot be ranked: {UNRANKABLE}")
        return min(complete, key=lambda row: self._mean_loss(row["trial"]))

    def _mean_loss(self, trial: int) -> float:
        """Finite, for Optuna. Among runs that may never end, the return shows the way."""
        return fmean(
            loss
            if math.isfinite(loss)
            else ENDLESS * (math.copysign(1000, loss) - math.asinh(run["return"]))
            for loss, run in zip(self._losses[trial], self._runs[trial], strict=True)
        )

    def _rescore(self) -> None:
        """A later run may change what can be compared, so all are scored together."""
        every_loss = iter(_losses([run for runs in self._runs.values() for run in runs]))
        for number, runs in self._runs.items():
            self._losses[number] = losses = list(islice(every_loss, len(runs)))
            self.trials[number]["losses"] = [x if math.isfinite(x) else None for x in losses]
            self.trials[number]["loss"] = fmean(losses) if all(map(math.isfinite, losses)) else None

    def table(self) -> list[list[Any]]:
        head = ["trial", "state", "loss", "seeds", *self._space, "error"]
        return [head] + [
            [
                row["trial"],
                row["state"],
                row["loss"],
                len(row["losses"]),
                *map(str, row["settings"].values()),
                row["error"],
            ]
            for row in self.trials
        ]

    def _ask(self) -> tuple[Any, Series] | None:
        trial = self._study.ask()
        settings = {
            name: suggest(trial, name, search, name in self._whole)
            for name, search in self._space.items()
        }
        self.trials.append(
            {"trial": trial.number, "settings": settings, "losses": [], "loss": None, "error": None}
        )
        try:
            return trial, Series(
                replace(self.request, settings={**self.request.settings, **settings})
            )
        except InputError as error:
            self._note(trial, str(error), last=True)
            return None

    def _note(self, trial: Any, outcome: Result | str, last: bool) -> bool:
        """Tell Optuna of one more seed. True if the trial is over."""
        row = self.trials[trial.number]
        if isinstance(outcome, str):
            row |= {"state": "failed", "error": outcome}
            self._study.tell(trial, state=self._states.FAIL)
            return True
        self._runs.setdefault(trial.number, []).append(outcome)
        self._rescore()
        trial.report(loss := self._mean_loss(trial.number), len(row["losses"]))
        if last:
            row["state"] = "complete"
            self._study.tell(trial, loss)
        elif trial.should_prune():
            row["state"] = "pruned"
            self._study.tell(trial, state=self._states.PRUNED)
        return "state" in row


def _losses(runs: list[Result]) -> list[float]:
    """Less is better. It is infinite where a run's episodes do not end, and those of others do."""
    metric = metric_of(runs)
    return [-direction(metric) * score for score in comparable(runs, metric)]


def _write_config(path: Path, settings: Mapping[str, Any], names: list[str], steps: int) -> None:
    import tomli_w

    chosen = {
        name: settings[name] for name in names if settings.get(name) not in (None, PLACEHOLDER)
    }
    with replacing(path) as file:
        tomli_w.dump(({"steps": steps} if steps else {}) | chosen, file)
