"""`rlplug.plot`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlplug.core.values import as_list
from rlplug.errors import InputError
from rlplug.report.curves import Series, draw_curves, keys_to_draw
from rlplug.report.figures import new_figure
from rlplug.report.policies import draw_policy
from rlplug.runs.exporting import output_file
from rlplug.runs.folder import RunFolder
from rlplug.runs.reopening import load
from rlplug.runs.result import Result

FORMATS = (".png", ".svg", ".pdf")
MAX_PANELS = 24


def plot(
    runs: Iterable[str | Path], output: str | Path, *, policy: bool = False, **sources: Any
) -> Result:
    """Draw the learning curves of runs or, with `policy`, what they learned.

    Curves execute none of a run's code. For `policy`, `sources` are those of `load`.
    """
    paths = as_list(runs)
    if not paths:
        raise InputError("name at least one run to plot.")
    with output_file(output, FORMATS, "plot") as path:
        panels: Any = paths if policy else _curves_by_problem(paths)
        if len(panels) > MAX_PANELS:
            raise InputError(
                f"that would be {len(panels)} panels, and the limit is {MAX_PANELS}. Plot fewer"
                " runs."
            )
        wide = policy or any(len(keys_to_draw(series)) > 1 for _, series in panels)
        with new_figure(10.5 if wide else 7, 4 * len(panels)) as figure:
            for part, panel in zip(
                figure.subfigures(len(panels), squeeze=False)[:, 0], panels, strict=True
            ):
                if policy:
                    run = load(panel, **sources)
                    draw_policy(part, run, f"{run.spec.agent} on {run.spec.env}")
                else:
                    draw_curves(part, *panel)
            figure.savefig(path)
    return Result(file=str(output))


def _curves_by_problem(paths: list[str | Path]) -> list[tuple[str, list[Series]]]:
    """Runs share a panel only if they share the problem, and so the optimum."""
    folders = [RunFolder(path) for path in paths]
    specs = [folder.read_spec() for folder in folders]
    uses = Counter((spec.agent, spec.env) for spec in specs)
    panels: dict[str, tuple[str, list[Series]]] = {}
    for folder, spec in zip(folders, specs, strict=True):
        folder.check_curve(folder.read_checkpoint(spec))
        if not (curve := folder.read_curve()):
            raise InputError(
                f"{folder.path} has no evaluation yet. Go on with `rlplug resume {folder.path}`."
            )
        label = spec.agent + (f" ({folder.path})" if uses[spec.agent, spec.env] > 1 else "")
        problem = str((spec.env, spec.env_settings, spec.gamma, spec.horizon))
        panels.setdefault(problem, (f"{spec.env}, γ = {spec.gamma:g}", []))[1].append(
            Series(label, [curve])
        )
    return list(panels.values())
