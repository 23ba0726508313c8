"""Learning curves, beside the optimum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlplug.mdp.arrays import Floats
from rlplug.report.figures import log_scale
from rlplug.runs.result import PREDICTION_ERRORS

Curve = Sequence[Mapping[str, Any]]
GAP_FLOOR = 1e-4
"""Where a gap of zero is drawn on the logarithmic scale."""


@dataclass(frozen=True)
class Series:
    """One line: a run's curve, or the median and the quartiles of several."""

    label: str
    curves: Sequence[Curve]

    def spread(self, key: str, final: bool = False) -> tuple[Floats, Floats]:
        """The steps, and at each the low end, the middle and the high end of `key`.

        The ends are the quartiles of several runs, or a standard error from one. Sampled `final`
        scores come from other episodes than the rest, so that a line to them would show a jump.
        """
        lines = [
            np.array(points, float).T
            for curve in self.curves
            if (points := _points(curve, key, final))
        ]
        if not lines:
            return np.zeros(0), np.zeros((3, 0))
        steps, scores, errors = max(lines, key=lambda line: line.shape[1])
        if len(self.curves) == 1:
            return steps, np.array([scores - errors, scores, scores + errors])
        return steps, np.quantile(
            [np.interp(steps, *line[:2]) for line in lines], [0.25, 0.5, 0.75], axis=0
        )


def _points(curve: Curve, key: str, final: bool) -> list[tuple[float, float, float]]:
    fewest = min((row.get("episodes", 0) for row in curve if not row.get("exact")), default=0)
    return [
        (row["steps"], row[key], row.get(f"{key}_se") or 0)
        for row in curve
        if row.get(key) is not None
        and final == (not row.get("exact") and row.get("episodes", 0) > fewest)
    ]


def keys_to_draw(series: Sequence[Series]) -> list[str]:
    rows = [row for one in series for curve in one.curves for row in curve]

    def always(key: str) -> bool:
        return all(row.get(key) is not None for row in rows)

    for key in PREDICTION_ERRORS:
        if always(key):
            return [key]
    if any(row.get("gap") is not None for row in rows):
        return ["value", "gap"]
    return ["return" if always("return") else "value"]


def draw_curves(figure: Any, title: str, series: Sequence[Series]) -> None:
    from matplotlib.ticker import EngFormatter

    keys = keys_to_draw(series)
    rows = [row for one in series for curve in one.curves for row in curve]
    steps = [row["steps"] for row in rows if row["steps"]] or [1]
    for key, axes in zip(keys, figure.subplots(1, len(keys), squeeze=False)[0], strict=True):
        handles = {
            one.label: _draw_series(axes, one, key, f"C{n % 10}") for n, one in enumerate(series)
        }
        names = {
            "value": "value (discounted return)",
            "gap": "gap to the optimum",
            "value_rmse": "error of the values (RMS)",
            "return_rmse": "error in predicting the returns (RMS)",
        }
        axes.set(xlabel="steps", ylabel=names.get(key, key))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if max(steps) > 100 * min(steps):
            log_scale(axes, "x", EngFormatter(sep=""))
        if key == "gap":
            log_scale(
                axes, "y", lambda y, _: f"{'≤ ' if y <= GAP_FLOOR * 1.01 else ''}{100 * y:g}%"
            )
        elif key == "value_rmse":
            log_scale(axes, "y")
        elif key == "value" and (optimum := rows[-1].get("optimum")) is not None:
            handles["optimum"] = axes.axhline(optimum, color="black", ls="--", lw=1, zorder=1)
        axes.grid(alpha=0.25)
        if key == keys[0]:
            if any(len(one.spread(key, final=True)[0]) for one in series):
                handles["final score, on more episodes"] = axes.plot([], "D", color="grey", ms=5)[0]
            axes.legend(list(handles.values()), list(handles))
    figure.suptitle(title)


def _draw_series(axes: Any, series: Series, key: str, colour: str) -> Any:
    steps, spread = series.spread(key)
    floor = {"gap": GAP_FLOOR, "value_rmse": 1e-12}.get(key, -np.inf)
    low, middle, high = np.maximum(spread, floor)
    if len(steps) == 1 and not steps[0]:
        return axes.axhline(middle[0], color=colour, lw=2)  # It took no steps.
    axes.fill_between(steps, low, high, color=colour, alpha=0.2, lw=0)
    line = axes.plot(steps, middle, color=colour, lw=2, marker="o" if len(steps) < 4 else None)[0]
    steps, spread = series.spread(key, final=True)
    if len(steps):
        low, middle, high = np.maximum(spread, floor)
        axes.errorbar(steps, middle, [middle - low, high - middle], fmt="D", color=colour, ms=5)
    return line
