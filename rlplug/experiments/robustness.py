"""`rlplug.eval`: a run's policy again, also under other physics."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import parse_count
from rlplug.errors import InputError, RunError, log
from rlplug.experiments.execution import Progress
from rlplug.experiments.sweeps import (
    Sweep,
    as_received,
    checked_sweep,
    column_names,
    combinations,
    point_of,
)
from rlplug.registry.sources import short_name
from rlplug.report.plotting import plot
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import load, scored_again, under_other_physics
from rlplug.runs.setup.request import check_episodes
from rlplug.runs.storage.folder import RunFolder, new_folder
from rlplug.scoring.standing import metric_of
from rlplug.text import write_csv

_COLUMNS = (
    *("gap", "gap_se", "value", "value_se", "optimum", "optimum_kind", "optimum_error"),
    *("shortfall", "return", "return_se", "at_horizon", "unfinished"),
)


def eval(
    run: str | Path,
    *,
    episodes: int | str | None = None,
    seed: int | str | None = None,
    env_settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    **sources: Any,
) -> Result:
    """Score a run's policy again, by default on the same episodes. The run is left as it is.

    With `env_settings`, the policy meets other physics, and is held against their optimum. A
    `sweep` lists values for one or two such options. It writes a table and a figure into the folder
    `out`, or a new one under `runs/`. `sources` are those of `load`.
    """
    count = None if episodes is None else check_episodes(episodes)
    fixed = {name.replace("-", "_"): value for name, value in (env_settings or {}).items()}
    swept = {name.removeprefix("env."): values for name, values in checked_sweep(sweep).items()}
    if twice := fixed.keys() & swept.keys():
        raise InputError(f"{min(twice)} is given twice. Keep the sweep or the setting.")
    if out is not None:
        if not swept:
            raise InputError("--out is for the table and the figure of a --sweep. Leave it out.")
        RunFolder(out).check_free()
    loaded = load(run, env_settings={} if swept else fixed, **sources)
    if not loaded.folder.result_file.exists():
        log.warning("%s has not finished. `rlplug resume` goes on with it.", loaded.folder.path)
    seed = loaded.spec.seed if seed is None else parse_count(seed, "seed")
    if not swept:
        return scored_again(loaded, count, seed)
    results: list[Result] = []
    with closing(loaded.task), ExitStack() as tasks:
        # A bad value is refused before any time is spent.
        variants = [under_other_physics(loaded, fixed | values) for values in combinations(swept)]
        for variant in variants:
            tasks.callback(variant.task.close)
        for variant in variants:
            if progress:
                progress(len(results) / len(variants), f"{len(results)} of {len(variants)} values")
            results.append(scored_again(variant, count, seed))
    return _written(loaded, swept, results, out)


def _written(run: Run, sweep: Sweep, results: list[Result], out: str | Path | None) -> Result:
    agent, env = short_name(run.spec.agent), short_name(run.spec.env)
    places = [
        {name: as_received(name, value, result.env_settings) for name, value in at.items()}
        for at, result in zip(combinations(sweep), results, strict=True)
    ]
    points = [
        point_of(agent, env, at, [result], metric_of([result]), seeds=False)
        for at, result in zip(places, results, strict=True)
    ]
    folder = Path(out).expanduser() if out else new_folder(Path("runs"), f"eval-{agent}-{env}")
    summary = Result(
        run=str(run.folder.path),
        results=[{"swept": at} | result for at, result in zip(places, results, strict=True)],
        sweep={"options": list(sweep), "points": points},
        out=str(folder),
        figure=str(folder / "sweep.png"),
    )
    rows = [[*row["swept"].values(), *(row[key] for key in _COLUMNS)] for row in summary.results]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "results.json").write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
        write_csv(folder / "summary.csv", [[*column_names(sweep, _COLUMNS), *_COLUMNS], *rows])
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror}.") from None
    plot(folder, summary.figure)
    return summary
