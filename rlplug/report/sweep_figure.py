"""Scores against the options of a sweep: lines for one option, and heat maps for two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlplug.report.curves import GAP_FLOOR, gap_scale
from rlplug.report.figures import log_scale
from rlplug.report.scores import name_of_score, score_text
from rlplug.scoring.score import PREDICTION_ERRORS
from rlplug.scoring.standing import direction

Point = Mapping[str, Any]
MAPS_ACROSS, NAMED_TICKS, LABELLED_CELLS = 3, 10, 150


def height_of(options: Sequence[str], points: Sequence[Point]) -> float:
    maps = len({point["agent"] for point in points}) if len(options) > 1 else 1
    return 4.0 * -(-maps // MAPS_ACROSS)


def draw_sweep(figure: Any, title: str, options: Sequence[str], points: Sequence[Point]) -> None:
    metrics = {point["metric"] for point in points}
    lines = {
        agent: [point for point in points if point["agent"] == agent]
        for agent in dict.fromkeys(point["agent"] for point in points)
    }
    if len(options) == 1:
        _draw_lines(figure, options[0], lines, points)
    else:
        _draw_maps(figure, options, lines, points, min(metrics) if len(metrics) == 1 else "value")
    figure.suptitle(title)


def _values_of(option: str, points: Sequence[Point]) -> list[Any]:
    values = list(dict.fromkeys(p["at"][option] for p in points if option in p["at"]))
    return sorted(values) if _are_numbers(values) else values


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _found(points: Sequence[Point], at: Mapping[str, Any]) -> Point | None:
    """An agent that lacks an option has one point for all its values."""
    return next((p for p in points if all(p["at"].get(n, v) == v for n, v in at.items())), None)


def _draw_lines(
    figure: Any, option: str, lines: Mapping[str, list[Point]], points: Sequence[Point]
) -> None:
    values = _values_of(option, points)
    places = np.array(values if _are_numbers(values) else range(len(values)), float)
    keys = list(dict.fromkeys(key for point in points for key in point["scores"]))
    keys = [key for key in keys if key in PREDICTION_ERRORS] or keys
    problems = [_found(points, {option: value}) or {} for value in values]
    handles = {}
    for key, axes in zip(keys, figure.subplots(1, len(keys), squeeze=False)[0], strict=True):
        for number, (agent, own) in enumerate(lines.items()):
            found = [_found(own, {option: value}) or {"scores": {}} for value in values]
            scores = [point["scores"].get(key) for point in found]
            swept = any(option in point["at"] for point in own)
            handles[agent] = _draw_line(
                axes, places, scores, key, f"C{number % 10}", swept, _are_numbers(values)
            )
            if any(score and score["middle"] is None for score in scores):
                handles["no score: it failed, or never ends"] = axes.plot([], "x", color="grey")[0]
        optima = np.array([problem.get("optimum") for problem in problems], float)
        if key == "value" and np.isfinite(optima).any():
            handles["optimum"] = axes.plot(places, optima, "k--", lw=1, marker="_", zorder=4)[0]
        classical = [problem.get("baselines", {}) for problem in problems]
        for name, marker in zip(
            dict.fromkeys(n for one in classical for n in one), "sv^D<>", strict=False
        ):
            heights = np.array([one.get(name, {}).get(key) for one in classical], float)
            if np.isfinite(heights).any():
                handles[name] = axes.plot(places, heights, ":", marker=marker, color="0.45", ms=4)[
                    0
                ]
        axes.set(xlabel=option, ylabel=name_of_score(key, points[0].get("average", False)))
        _scale(axes, values, places)
        if key == "gap":
            gap_scale(axes)
        axes.grid(alpha=0.25)
    seeds = max(len(score["each"]) for point in points for score in point["scores"].values())
    note = f"dots: {seeds} seeds" * (seeds > 1)
    note += (
        "; " * bool(note) + "bars: 95% intervals"
        if any(None not in score["ci"] for point in points for score in point["scores"].values())
        else ""
    )
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=4, title=note, title_fontsize=9
    )


def _draw_line(
    axes: Any, places: Any, scores: list[Any], key: str, colour: str, swept: bool, joined: bool
) -> Any:
    floor = GAP_FLOOR if key == "gap" else -np.inf
    rows = [(score["middle"], *score["ci"]) if score else (None,) * 3 for score in scores]
    middle, low, high = np.maximum(np.array(rows, float).T, floor)
    if not swept:
        axes.fill_between(places, low, high, color=colour, alpha=0.15, lw=0)
        return axes.plot(places, middle, color=colour, lw=1.5)[0]
    for place, score in zip(places, scores, strict=True):
        each = np.maximum(score["each"] if score else [], floor)
        axes.plot(np.full(len(each), place), each, ".", color=colour, alpha=0.35, ms=5)
        if score and score["middle"] is None:
            axes.plot(place, 0.03, "x", color=colour, transform=axes.get_xaxis_transform())
    bars = np.nan_to_num([middle - low, high - middle]).clip(0)
    axes.errorbar(places, middle, bars, fmt="none", color=colour, capsize=3)
    return axes.plot(places, middle, "o-" if joined else "o", color=colour, lw=2, ms=5)[0]


def _scale(axes: Any, values: list[Any], places: Any) -> None:
    if not _are_numbers(values):
        names = list(map(str, values))
        slanted = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 40 else {}
        axes.set_xticks(places, names, **slanted)
        axes.margins(x=0.5 / len(values))
    elif 0 < 20 * places[0] <= places[-1] and _is_uneven(places):
        log_scale(axes, "x")
        if len(values) <= NAMED_TICKS:
            axes.set_xticks(places)


def _is_uneven(places: Any) -> bool:
    return bool(len(places) > 2 and np.ptp(np.diff(places)) > 0.2 * np.ptp(places) / len(places))


def _draw_maps(
    figure: Any,
    options: Sequence[str],
    lines: Mapping[str, list[Point]],
    points: Sequence[Point],
    key: str,
) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import Normalize, PowerNorm
    from matplotlib.ticker import PercentFormatter

    across, up = (_values_of(option, points) for option in options)

    def middle(own: list[Point], x: Any, y: Any) -> float | None:
        point = _found(own, dict(zip(options, (x, y), strict=True)))
        return point and point["scores"][key]["middle"]  # type: ignore[return-value]

    maps = {
        agent: np.array([[middle(own, x, y) for x in across] for y in up], float)
        for agent, own in lines.items()
    }
    finite = [score for one in maps.values() for score in one.flat if np.isfinite(score)] or [0.0]
    losses = direction(key) < 0
    # One poor corner must not hide the differences among the good ones.
    norm = (
        PowerNorm(0.5, 0, max(*finite, 1e-300)) if losses else Normalize(min(finite), max(finite))
    )
    colours = colormaps["viridis_r" if losses else "viridis"].with_extremes(bad="0.85")
    columns = min(len(maps), MAPS_ACROSS)
    panels = figure.subplots(-(-len(maps) // columns), columns, squeeze=False).ravel()
    for axes, (agent, scores) in zip(panels, maps.items(), strict=False):
        image = axes.imshow(scores, cmap=colours, norm=norm, origin="lower", aspect="auto")
        axes.set(title=agent, xlabel=options[0], ylabel=options[1])
        for axis, values in [(axes.xaxis, across), (axes.yaxis, up)]:
            named = range(0, len(values), -(-len(values) // NAMED_TICKS))
            axis.set_ticks(named, [_word(values[n]) for n in named])
        for (y, x), score in (
            np.ndenumerate(scores) if scores.size * columns <= LABELLED_CELLS else ()
        ):
            dark = np.isfinite(score) and (norm(score) > 0.5) == losses
            words = score_text(score if np.isfinite(score) else None, key, "no score")
            axes.text(x, y, words, ha="center", va="center", size=8, color="w" if dark else "k")
    for axes in panels[len(maps) :]:
        axes.remove()
    figure.colorbar(
        image,
        ax=panels[: len(maps)],
        label=name_of_score(key, points[0].get("average", False)),
        format=PercentFormatter(1) if key == "gap" else None,
    )


def _word(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
