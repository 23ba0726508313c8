"""`rlplug.plot`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import as_list
from rlplug.errors import InputError, near_miss
from rlplug.registry.sources import short_name
from rlplug.report.curves import draw_curves, keys_to_draw, recorded_numbers
from rlplug.report.figures import new_figure
from rlplug.report.gathering import panels_of, pools_in, results_of
from rlplug.report.policies import draw_policy, required_picture
from rlplug.report.sweep_figure import draw_sweep, height_of
from rlplug.runs.export.exporting import output_file
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import folder_of, load
from rlplug.scoring.standing import comparable, metric_of

FORMATS = (".png", ".svg", ".pdf")
MAX_PANELS, WIDE, NARROW = 24, 10.5, 7.0

Panel = tuple[Callable[[Any], None], float, float]
"""What draws it, its width and its height."""


def plot(
    runs: Any,
    output: str | Path | None = None,
    *,
    metric: str | list[str] | None = None,
    policy: bool = False,
    sweep: bool = False,
    **sources: Any,
) -> Any:
    """Draw learning curves into the file `output`. Without one, return the Matplotlib figure.

    `runs` are the folders of runs or experiments, or the results of `train`, `compare` or `eval`.
    Runs that differ only in their seeds are pooled. `metric` names the recorded numbers to draw.
    `policy` draws what was learned instead, and `sweep` the final scores against a sweep's options.
    Only `policy` executes a run's code, and takes the `sources` of `load`.
    """
    paths = [
        _folder_of(one) for one in ([runs] if isinstance(runs, Mapping | Run) else as_list(runs))
    ]
    metrics = as_list(metric or ())
    if not paths:
        raise InputError("name at least one run to plot.")
    if bool(metrics) + policy + sweep > 1:
        raise InputError("--metric, --policy and --sweep are three figures. Ask for one at a time.")
    if sources.get("env_settings") and not policy:
        raise InputError("--env-set is for --policy. Curves are those of training.")
    # A sweep of `eval` has nothing else to show.
    sweep |= not (policy or metrics) and all("figure" in (results_of(path) or ()) for path in paths)
    writing = nullcontext() if output is None else output_file(output, FORMATS, "plot")
    with writing as path, ExitStack() as tasks:
        panels = list(
            _policies(paths, sources, tasks)
            if policy
            else _sweeps(paths)
            if sweep
            else _curves(paths, metrics)
        )
        draws, widths, heights = zip(*panels, strict=True)
        with new_figure(max(widths), sum(heights)) as figure:
            parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)[:, 0]
            for part, draw in zip(parts, draws, strict=True):
                draw(part)
            if path is None:
                return figure
            figure.savefig(path)
    return Result(file=str(output))


def _folder_of(one: Any) -> Path:
    return folder_of(one["out"] if isinstance(one, Mapping) and "out" in one else one).path


def _check_count(panels: int) -> None:
    if panels > MAX_PANELS:
        raise InputError(
            f"that would be {panels} panels, and the limit is {MAX_PANELS}. Plot fewer runs."
        )


def _curves(paths: list[Path], metrics: list[str]) -> Iterator[Panel]:
    panels = panels_of(pools := pools_in(paths))
    _check_count(len(panels))
    known = recorded_numbers([row for pool in pools for curve in pool.curves for row in curve])
    for name in metrics:
        if name not in known:
            raise InputError(
                f"these runs have recorded no {name!r}.{near_miss(name, known)}\n"
                f"They have: {', '.join(known)}."
            )
    for title, series in panels:
        average = any(pool.spec.average and pool.curves is series[0].curves for pool in pools)
        draw = partial(draw_curves, title=title, series=series, keys=metrics, average=average)
        yield (
            draw,
            WIDE if len(metrics or keys_to_draw(series)) > 1 else NARROW,
            4.0 + 0.2 * (len(series) // 4),
        )


def _policies(paths: list[Path], sources: Mapping[str, Any], tasks: ExitStack) -> Iterator[Panel]:
    """Of an experiment, that of each entry's median seed."""
    chosen: list[tuple[Path, str | None]] = []
    for path in paths:
        if (path / "run.json").exists():
            chosen.append((path, None))
            continue
        for pool in pools_in([path]):
            finals = [curve[-1] for curve in pool.curves]
            scores = comparable(finals, metric_of(finals))
            middle = sorted(range(len(scores)), key=scores.__getitem__)[len(scores) // 2]
            chosen.append((pool.folders[middle].path, pool.agent and f"{pool.agent} on {pool.env}"))
    _check_count(len(chosen))
    for path, title in chosen:
        tasks.enter_context(closing((run := load(path, **sources)).task))
        picture = required_picture(run)
        yield (
            partial(draw_policy, run=run, title=title or run.title, picture=picture),
            WIDE,
            picture.height,
        )


def _sweeps(paths: list[Path]) -> Iterator[Panel]:
    """Those of the same options on one environment share a panel."""
    panels: dict[tuple[str, tuple[str, ...]], list[dict[str, Any]]] = {}
    for path in paths:
        if not (swept := (results_of(path) or {}).get("sweep")):
            raise InputError(
                f"{path} holds no sweep. `compare --sweep` and `eval --sweep` make one."
            )
        taken = {(*key, point["agent"]) for key, points in panels.items() for point in points}
        for point in swept["points"]:
            key, agent = (
                (short_name(point["env"]), tuple(swept["options"])),
                short_name(point["agent"]),
            )
            agent += f" ({path.name})" * ((*key, agent) in taken)
            panels.setdefault(key, []).append(point | {"agent": agent})
    _check_count(len(panels))
    for (env, options), points in panels.items():
        draw = partial(draw_sweep, title=env, options=options, points=points)
        yield draw, WIDE, height_of(options, points) + 0.4
