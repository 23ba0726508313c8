"""Learning curves, beside the optimum."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlplug.mdp.arrays import Floats
from rlplug.report.figures import log_scale
from rlplug.report.scores import name_of_score
from rlplug.scoring.score import PREDICTION_ERRORS, SCORES, is_scored
from rlplug.scoring.standing import comparable, metric_of

Curve = Sequence[Mapping[str, Any]]
GAP_FLOOR = 1e-4
"""Where a gap of zero is drawn on the logarithmic scale."""
ROW, MAX_ROWS = 0.04, 6
SUMS = ("regret", "training_reward")
SPIKE = 4.0
"""A point that lies many times further out than most does not stretch the axis."""


@dataclass(frozen=True)
class Series:
    """One line: a run's curve, or the median and the quartiles of several."""

    label: str
    curves: Sequence[Curve]

    @property
    def legend(self) -> str:
        return self.label + f" ({len(self.curves)} seeds)" * (len(self.curves) > 1)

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
        # Nothing can be interpolated toward an infinite score, so each run gives its nearest.
        nearest = [line[1][np.abs(line[0] - steps[:, None]).argmin(axis=1)] for line in lines]
        ranked, places = np.sort(nearest, axis=0), np.array([0.25, 0.5, 0.75]) * (len(lines) - 1)
        return steps, ranked[np.floor(places).astype(int)] / 2 + ranked[
            np.ceil(places).astype(int)
        ] / 2


def _points(curve: Curve, key: str, final: bool) -> list[tuple[float, float, float]]:
    sampled = [row.get("episodes", 0) for row in curve if not row.get("exact") and is_scored(row)]
    most = max(sampled[:-1], default=math.inf)
    error = "value_se" if key == "shortfall" else f"{key}_se"
    return [
        (row["steps"], row[key], row.get(error) or 0)
        for row in curve
        if row.get(key) is not None
        and final == (key in SCORES and not row.get("exact") and row.get("episodes", 0) > most)
    ]


def keys_to_draw(series: Sequence[Series]) -> list[str]:
    metric = metric_of([row for one in series for c in one.curves for row in c if is_scored(row)])
    if metric in PREDICTION_ERRORS:
        return [metric]
    return ["value", "return" if metric == "value" else metric]


def on_one_objective(series: Sequence[Series]) -> list[Series]:
    """Without the scores that rest on a false optimum, and with no cut return among whole ones."""

    def believable(curve: Curve) -> list[dict[str, Any]]:
        refuted = any(row.get("contradicted") is not None for row in curve)
        return [
            dict(row)
            for row in curve
            if is_scored(row) and not (refuted and row["optimum"] is not None)
        ]

    curves = [[believable(curve) for curve in one.curves] for one in series]
    rows = [row for several in curves for curve in several for row in curve]
    for key in {"value", metric_of(rows)}:
        for row, score in zip(rows, comparable(rows, key), strict=True):
            row[key] = score
    return [Series(one.label, several) for one, several in zip(series, curves, strict=True)]


def recorded_numbers(rows: Curve) -> list[str]:
    numbers = (key for row in rows for key, value in row.items() if type(value) in (int, float))
    return [key for key in dict.fromkeys(numbers) if key != "steps"]


def draw_curves(
    figure: Any,
    title: str,
    series: Sequence[Series],
    keys: Sequence[str] = (),
    average: bool = False,
) -> None:
    """By default the value, and how far it is from the optimum."""
    from matplotlib.ticker import EngFormatter

    scored = on_one_objective(series)
    keys = keys or keys_to_draw(scored)
    rows = [row for one in scored for curve in one.curves for row in curve]
    steps = [row["steps"] for row in rows if row["steps"]] or [1]
    optima = {row["optimum"] for row in rows}
    handles: dict[str, Any] = {}
    for key, axes in zip(keys, figure.subplots(1, len(keys), squeeze=False)[0], strict=True):
        lines = scored if key in SCORES else series
        for number, one in enumerate(lines):
            lacks = not any(row.get(key) is not None for curve in one.curves for row in curve)
            handles[one.legend + f": no {key}" * lacks] = _draw_series(axes, one, key, number)
        cut = key == "value" and any(row.get("at_horizon") for row in rows) and _finite(rows)
        name = name_of_score(key, average) + " (RMS)" * (key in PREDICTION_ERRORS)
        axes.set(xlabel="steps", ylabel=name + ", cut short" * cut)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if not any(row["steps"] for row in rows):
            axes.set(xlabel="", xticks=[])
        if max(steps) > 100 * min(steps) and key not in SUMS:
            log_scale(axes, "x", EngFormatter(sep=""))
        if key == "gap":
            gap_scale(axes)
        elif key == "value_rmse" and all(row[key] for row in rows):
            log_scale(axes, "y")
        else:
            best = [*optima] if key == "value" and len(optima) == 1 and None not in optima else []
            if best:
                handles["optimum"] = axes.axhline(*best, color="black", ls="--", lw=1, zorder=1)
            _leave_spikes_out(axes, lines, key, best)
        _make_room(axes, key)
        axes.grid(alpha=0.25)
        if any(len(one.spread(key, final=True)[0]) for one in lines):
            handles["final score, on more episodes"] = axes.plot([], "D", color="grey", ms=5)[0]
        if any(line.get_gid() == "endless" for line in axes.lines):
            handles[_without_score(rows)] = axes.plot([], "x", color="grey")[0]
    across = int(np.clip(12 * figure.bbox.width / figure.dpi // (max(map(len, handles)) + 8), 1, 5))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=across)
    figure.suptitle(title)


def _without_score(rows: Curve) -> str:
    causes = {
        "may never end": any(row["unfinished"] and not row["ran_away"] for row in rows),
        "runs away": any(row["unfinished"] and row["ran_away"] for row in rows),
        "breaks a mask": any(row["illegal"] for row in rows),
    }
    return " or ".join(cause for cause, seen in causes.items() if seen) or "may never end"


def gap_scale(axes: Any) -> None:
    if not np.isfinite(axes.dataLim.intervaly).all():
        axes.update_datalim([(1, GAP_FLOOR)], updatex=False)
    log_scale(axes, "y", lambda y, _: f"{'≤ ' if y <= GAP_FLOOR * 1.01 else ''}{100 * y:g}%")
    low, high = axes.get_ylim()
    axes.set_ylim(max(low, 0.7 * GAP_FLOOR), max(high, 10 * GAP_FLOOR))


def _leave_spikes_out(axes: Any, series: Sequence[Series], key: str, best: list[float]) -> None:
    """An early policy may be thousands of times worse than all others. Its line leaves the axes."""
    middles = [np.append(one.spread(key)[1][1], one.spread(key, True)[1][1]) for one in series]
    middles = [finite for middle in middles if len(finite := middle[np.isfinite(middle)])]
    if not middles or key in SUMS:
        return
    kept = np.array([*best, *(middle[-1] for middle in middles)])
    every = np.concatenate(middles)
    beyond = np.maximum(kept.min() - every, every - kept.max())
    if len(beyond := beyond[beyond > 0]) < 2:
        return
    reach = SPIKE * max(np.quantile(beyond, 0.7, method="lower"), np.ptp(kept) / SPIKE)
    if beyond.max() > 2 * reach:
        low = max(every.min(), kept.min() - reach) if every.min() < kept.min() else kept.min()
        high = min(every.max(), kept.max() + reach) if every.max() > kept.max() else kept.max()
        axes.set_ylim(low - 0.08 * (high - low), high + 0.08 * (high - low))


def _make_room(axes: Any, key: str) -> None:
    """Moves the scale away from the crosses, which have no place on it."""
    heights = [y for line in axes.lines if line.get_gid() == "endless" for y in line.get_ydata()]
    below = max((y + ROW for y in heights if y < 0.5), default=0)
    above = max((1 - y + ROW for y in heights if y > 0.5), default=0)
    scale, (low, high) = axes.yaxis.get_transform(), axes.get_ylim()
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    low, high = scale.transform([low, high])
    span = (high - low) / (1 - below - above)
    for bottom, top in [(0, below)] * bool(below) + [(1 - above, 1)] * bool(above):
        axes.fill_between(
            [0, 1], bottom, top, color="0.93", lw=0, transform=axes.transAxes, zorder=0
        )
        axes.set_yticks(ticks)
    axes.set_ylim(scale.inverted().transform([low - below * span, high + above * span]))


def _finite(rows: Curve) -> bool:
    return all(math.isfinite(row["value"]) for row in rows)


def _draw_series(axes: Any, series: Series, key: str, number: int) -> Any:
    colour, dashes = f"C{number % 10}", ["-", "--", "-.", ":"][number // 10 % 4]
    steps, (low, middle, high) = _drawable(axes, series, key, number, final=False)
    if len(steps) == 1 and not steps[0] and np.isfinite(middle[0]):
        return axes.axhline(middle[0], color=colour, lw=2)  # It took no steps.
    axes.fill_between(steps, low, high, color=colour, alpha=0.2, lw=0)
    sparse = np.isfinite(middle).sum() < 4 or np.isnan(middle).any()
    line = axes.plot(
        steps, middle, color=colour, lw=2, ls=dashes, marker="o" if sparse else None, ms=4
    )[0]
    steps, (low, middle, high) = _drawable(axes, series, key, number, final=True)
    if len(steps):
        axes.errorbar(steps, middle, [middle - low, high - middle], fmt="D", color=colour, ms=5)
    return line


def _drawable(
    axes: Any, series: Series, key: str, number: int, final: bool
) -> tuple[Floats, Floats]:
    """Marks each infinite score at the edge of the axes, and leaves it out of the line."""
    steps, spread = series.spread(key, final)
    if (endless := np.isinf(spread[1])).any():
        edge = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        # Each series has a row of its own, in a band that `_make_room` keeps free of the lines.
        inset = ROW * (0.6 + number % MAX_ROWS)
        height = np.where(spread[1][endless] > 0, 1 - inset, inset)
        axes.plot(steps[endless], height, "x", color=f"C{number % 10}", gid="endless", **edge)
    floor = GAP_FLOOR if key == "gap" else -np.inf
    return steps, np.where(np.isfinite(spread), np.maximum(spread, floor), np.nan)
