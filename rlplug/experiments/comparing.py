"""`rlplug.compare`: runs an experiment, and writes its tables and its report."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import as_list, one_or_more
from rlplug.errors import InputError, RunError, log
from rlplug.experiments.command_line import command_line
from rlplug.experiments.comparison import Cell, plan_cells, summarise
from rlplug.experiments.execution import Progress, executor, make_room
from rlplug.experiments.experiment import Experiment, experiment_from, read_experiment
from rlplug.experiments.sweeps import as_typed, checked_sweep, column_names, point_of
from rlplug.experiments.variants import with_variants
from rlplug.registry.sources import anchored
from rlplug.report.page import write_page
from rlplug.runs.storage.folder import slug
from rlplug.scoring.score import PREDICTION_ERRORS
from rlplug.secrecy import scrubbed
from rlplug.text import read_text, write_csv

_RUN_COLUMNS = (
    "gap",
    "return",
    "return_se",
    "value",
    "optimum",
    "optimum_kind",
    "optimum_error",
    "shortfall",
    "at_horizon",
    "unfinished",
    *PREDICTION_ERRORS,
    "exact",
    "regret",
    "training_reward",
    "steps",
    "train_seconds",
    "fingerprint",
    "run",
)


def compare(
    agents: Any,
    envs: Any = (),
    *,
    settings: Mapping[str, Any] | None = None,
    env_settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    jobs: int | str | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    **options: Any,
) -> Result:
    """Train each agent on each environment with several seeds, and compare them.

    `agents` and `envs` list what `train` takes, or tables as in an experiment file; `agents` may
    also be the path of such a file. `options` are its other keys: seeds, first_seed, steps, gamma,
    average, train_wrapper, bins, episodes, workers, no_optimum, no_preset. A setting goes to all
    that have the option, or as "LABEL.option" to one. `sweep` lists values for one or two options
    of agents or environments, and makes an entry for each. `scheduler` is a Dask address or client.
    The same call again skips finished runs.
    """
    agents, envs = one_or_more(agents), one_or_more(envs)
    options = {name: value for name, value in options.items() if value is not None and value != ()}
    sweep = sweep and checked_sweep(sweep)
    file = (
        Path(agents[0]).expanduser()
        if len(agents) == 1 and str(agents[0]).lower().endswith(".toml")
        else None
    )
    table = read_experiment(file) if file else {"agents": agents}
    table |= options | ({"envs": envs} if envs else {})
    experiment = experiment_from(table, str(file or "compare"))
    _refuse_idle(options, experiment)
    here, directory = Path.cwd(), file.parent.absolute() if file else Path.cwd()
    sources = {
        "plugins": [
            *experiment.plugins,
            *(anchored(str(p), here) if isinstance(p, str | Path) else p for p in as_list(plugins)),
        ],
        "registries": [
            *experiment.registries,
            *(Path(p).expanduser().absolute() for p in as_list(registries)),
        ],
    }
    if "train_wrapper" in options:
        wrappers = one_or_more(options["train_wrapper"])
        sources["train_wrapper"] = [
            anchored(w, here) if isinstance(w, str) else w for w in wrappers
        ]
    swept = checked_sweep(experiment.sweep | dict(sweep or {}))
    for name in swept.keys() & {"steps", "gamma"}:
        if getattr(experiment, name) is not None:
            raise InputError(f"{name} is given twice. Keep the sweep or --{name}.")
    folder = Path(out).expanduser() if out else _default_folder(experiment, file, list(swept))
    with chdir(directory):
        experiment = with_variants(
            experiment.model_copy(update=sources), settings or {}, env_settings or {}, swept
        )
    cells = plan_cells(experiment, folder, directory)
    _warn_of_uneven_presets(cells)
    if experiment.train_wrapper and not any(cell.series.spec.train_wrappers for cell in cells):
        raise InputError("--train-wrapper is for agents that learn, and none of these does.")
    if experiment.bins and not any(cell.series.spec.bins for cell in cells):
        raise InputError("--bins is for agents that need discrete spaces, and none of these does.")
    flags = {
        "env": envs,
        **options,
        "set": settings,
        "env-set": env_settings,
        "sweep": [f"{k}={','.join(str(as_typed(k, v)) for v in swept[k])}" for k in sweep or ()],
        "plugin": as_list(plugins),
        "registry": as_list(registries),
    }
    with executor(folder, jobs, scheduler) as runner:
        outcomes = runner.run({job: cell.series for cell in cells for job in cell.jobs}, progress)
        result = Result(
            summarise(cells, outcomes),
            command=command_line(["compare", *agents], flags),
            out=str(folder),
        )
        result["sweep"] = _sweep_of(list(swept), result["results"])
        by_folder = {str(job.folder): job for job in outcomes}
        result["report"] = str(folder / "report.html")
        try:
            make_room(folder, runner.folders)
            (folder / "results.json").write_text(
                json.dumps(result, indent=2, allow_nan=False) + "\n"
            )
            write_csv(folder / "summary.csv", _summary_rows(result))
            write_csv(folder / "runs.csv", _run_rows(result))
            write_page(
                folder / "report.html",
                result,
                lambda run: by_folder[run].rebuilt(),
                scrubbed(read_text(file)) if file else None,
            )
        except OSError as error:
            raise RunError(
                f"cannot write to {folder}: {error.strerror}. The runs are kept."
            ) from None
    return result


def _refuse_idle(options: Mapping[str, Any], experiment: Experiment) -> None:
    entries: dict[str, list[Any]] = dict.fromkeys(["steps", "bins"], experiment.agents)
    for name, own in (entries | {"gamma": experiment.envs}).items():
        if name in options and all(getattr(entry, name) is not None for entry in own):
            raise InputError(f"--{name} would have no effect: every entry has its own {name}.")


def _default_folder(experiment: Experiment, file: Path | None, swept: list[str]) -> Path:
    """The same for the same names, so that the same command finds its runs again."""
    names = (
        [str(file.absolute())]
        if file
        else [one.name for kind in (experiment.agents, experiment.envs) for one in kind]
    )
    names += swept
    words = file.stem if file else "-".join(Path(arena.name).name for arena in experiment.envs)
    return (
        Path("runs")
        / f"compare-{slug(words)[:50]}-{hashlib.sha256(str(names).encode()).hexdigest()[:6]}"
    )


def _head(result: Result, columns: list[str]) -> list[str]:
    options = result["sweep"]["options"] if result["sweep"] else []
    return ["env", "agent", *column_names(options, ["env", "agent", *columns]), *columns]


def _entry(result: Result, row: Mapping[str, Any]) -> list[Any]:
    options = result["sweep"]["options"] if result["sweep"] else []
    return [row["base_env"], row["base_agent"], *(row["swept"].get(name) for name in options)]


def _summary_rows(result: Result) -> Iterator[list[Any]]:
    yield _head(result, ["metric", "iqm", "ci_low", "ci_high", "finished", "failed"])
    for row in result["results"]:
        counts = len(row["runs"]), len(row["failed"])
        yield [*_entry(result, row), row["metric"], row["iqm"], *row["ci"], *counts]


def _run_rows(result: Result) -> Iterator[list[Any]]:
    yield _head(result, columns := ["seed", *_RUN_COLUMNS, "error"])
    for row in result["results"]:
        for run in sorted(row["runs"] + row["failed"], key=lambda run: run["seed"]):
            yield [*_entry(result, row), *(run.get(key) for key in columns)]


def _sweep_of(options: list[str], rows: list[dict[str, Any]]) -> dict[str, Any] | None:
    points = [
        point_of(row["base_agent"], row["base_env"], row["swept"], row["runs"], row["metric"], True)
        for row in rows
    ]
    return {"options": options, "points": points} if options else None


def _warn_of_uneven_presets(cells: list[Cell]) -> None:
    presets: dict[tuple[str, str], set[str | None]] = {}
    for cell in cells:
        presets.setdefault(cell.bases, set()).add(cell.series.spec.preset)
    for (agent, _), used in presets.items():
        if len(used) > 1:
            log.warning(
                "a preset of %s applies to only some values of the sweep. --no-preset treats all"
                " alike.",
                agent,
            )
