"""The HTML report of a comparison: one file, which loads nothing else."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.errors import describe, log
from rlplug.report.curves import Series, draw_curves
from rlplug.report.figures import new_figure
from rlplug.report.policies import draw_policy, picture_of
from rlplug.report.scores import interval_text, iqm_text, name_of_score, score_text
from rlplug.report.sweep_figure import draw_sweep, height_of
from rlplug.runs.checkpoint import restore_agent
from rlplug.runs.run import Run
from rlplug.runs.setup.request import own_version
from rlplug.runs.storage.folder import RunFolder
from rlplug.scoring.standing import comparable

MAX_CURVES, MAX_POLICIES, SWEPT_POLICIES = 100, 12, 24


def write_page(
    path: Path, result: Mapping[str, Any], reopen: Callable[[str], Run], experiment: str | None
) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    sections = []
    for verdict in result["verdicts"]:
        env = verdict["env"]
        rows = [row for row in result["results"] if row["env"] == env]
        chances = {
            (p["agent"], p["other"]): p["probability"]
            for p in result["comparisons"]
            if p["env"] == env
        }
        most = SWEPT_POLICIES // len(result["verdicts"]) if result["sweep"] else MAX_POLICIES
        policies = [_policy(row, reopen) for row in rows[: min(most, MAX_POLICIES)] if row["runs"]]
        optima = {run["optimum"] for row in rows for run in row["runs"]}
        optima = set() if None in optima else {f"{best:.6g}" for best in optima}
        pictures = {"curves": _curves(rows), "policies": list(filter(None, policies))}
        sections.append(
            verdict | pictures | {"rows": rows, "chances": chances, "optima": [*optima]}
        )
    templates = Environment(
        loader=PackageLoader("rlplug.report", "."), autoescape=True, undefined=StrictUndefined
    )
    helpers = {
        "score": score_text,
        "interval": interval_text,
        "iqm": iqm_text,
        "name_of_score": partial(name_of_score, average=_is_average(result["results"])),
    }
    page = templates.get_template("comparison.html.jinja").render(
        sections=sections,
        sweeps=_sweeps(result),
        command=result["command"],
        experiment=experiment,
        version=own_version(),
        **helpers,
    )
    path.write_text(page, "utf-8")


def _is_average(rows: list[dict[str, Any]]) -> bool:
    return any(run.get("average") for row in rows for run in row["runs"])


def _sweeps(result: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each environment, the figure and the rows of its table."""
    if not result["sweep"]:
        return []
    options, sweeps = result["sweep"]["options"], []
    for env in dict.fromkeys(row["base_env"] for row in result["results"]):
        points = [point for point in result["sweep"]["points"] if point["env"] == env]
        rows = [row for row in result["results"] if row["base_env"] == env]
        draw = partial(draw_sweep, title="", options=options, points=points)
        swept = all(any(option in point["at"] for point in points) for option in options)
        image = _image(draw, "the sweep", height_of(options, points) + 0.6) if swept else None
        table = list(zip(rows, points, strict=True))
        sweeps.append({"env": env, "options": options, "table": table, "image": image})
    return sweeps


def _curves(rows: list[dict[str, Any]]) -> str | None:
    series = [
        Series(
            row["agent"], [RunFolder(run["run"]).read_curve() for run in row["runs"][:MAX_CURVES]]
        )
        for row in rows
        if row["runs"]
    ]
    draw = partial(draw_curves, title="", series=series, average=_is_average(rows))
    return _image(draw, "the curves", 4.4) if series else None


def _policy(row: dict[str, Any], reopen: Callable[[str], Run]) -> tuple[str, str | None] | None:
    """That of the median seed."""
    order = np.argsort(comparable(row["runs"], row["metric"]), kind="stable")
    run = reopen(row["runs"][order[len(order) // 2]]["run"])
    try:
        if (picture := picture_of(run)) is None or (
            checkpoint := run.folder.read_checkpoint(run.spec)
        ) is None:
            return None
        restore_agent(run, checkpoint)
        title = f"{row['agent']}, seed {run.spec.seed}"
        return title, _image(
            lambda figure: draw_policy(figure, run, "", picture),
            f"the policy of {title}",
            picture.height,
        )
    finally:
        run.task.close()


def _image(draw: Callable[[Any], None], what: str, height: float = 4.0) -> str | None:
    try:
        with new_figure(10.5, 0.95 * height) as figure, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            draw(figure)
            figure.savefig(buffer := io.BytesIO(), format="png")
    except Exception as error:
        log.warning("cannot draw %s: %s.", what, describe(error))
        return None
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
