"""Draws a learned policy beside the best one, where the state has one or two numbers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import rlplug
from rlplug import Floats
from rlplug_solvers.chart import Chart, axes_of_table, chart_of_model
from rlplug_solvers.found import Found

MAX_COMPONENTS, MAX_STEPS, MAX_CELLS = 3, 2000, 1_000_000
NO_LOSS = 1e-4
LEARNED, BEST = "tab:blue", "black"


def picture_of(found: Found, inquiry: rlplug.Inquiry) -> rlplug.PolicyPicture | None:
    if found.actions.size > MAX_COMPONENTS or (found.steps or 0) > MAX_STEPS:
        return None
    if found.model:
        sizes = [len(np.unique(column)) for column in axes_of_table(found).values()]
        if len(sizes) not in (1, 2) or np.prod(sizes) > MAX_CELLS:
            return None
        return Beside(found, partial(chart_of_model, found, time_limit=inquiry.time_limit))
    if "grid" in found.found:
        size = sum(len(axis) > 1 for axis in found.found["grid"]["mesh"]["axes"])
    else:
        size = len(found.labels) if "linear" in found.found else 3
    if size > 2 or not (size or found.steps):
        return None
    return Beside(found, partial(_from_the_simulator, found, inquiry))


def _from_the_simulator(found: Found, inquiry: rlplug.Inquiry, learned: rlplug.Learned) -> Chart:
    from rlplug_solvers.sampled_chart import sampled_chart
    from rlplug_solvers.search import surveyed

    return surveyed(inquiry, partial(sampled_chart, found, learned), set(found.labels))


class Beside(rlplug.PolicyPicture):
    def __init__(self, found: Found, chart: Callable[[rlplug.Learned], Chart]) -> None:
        self._found, self._chart = found, chart
        self.height = 3.1 * (found.actions.size + 1)

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        chart, size = self._chart(learned), self._found.actions.size
        names = ["action"] if size == 1 else [f"action[{n}]" for n in range(size)]
        pairs = {
            name: (self._named(chart.actions[..., n]), self._named(chart.best_actions[..., n]))
            for n, name in enumerate(names)
        } | {"value": (chart.values, chart.best_values)}
        shares = {
            "where the agent goes": _shares(chart.visits),
        }
        if np.nansum(chart.losses) > NO_LOSS * abs(self._found.value):
            shares["where its loss arises"] = _shares(chart.losses)
        else:
            shares["it loses nothing"] = 0 * chart.losses
        whole = bool(self._found.actions.count)
        drawing = _curves if len(chart.axes) == 1 else _maps
        drawing(figure, chart, pairs, shares, whole, learned.label)
        notes = [chart.note.strip()]
        if learned.remembers and not self._found.counts_steps:
            notes.append(
                "Any memory of the policy is emptied before each step, so it may do better."
            )
        span = "" if self._found.steps else ", with no time limit"
        notes.append(f"Values are those that each policy earns{span}.")
        figure.supxlabel(" ".join(notes), size=9, wrap=True)

    def _named(self, numbers: Floats) -> Floats:
        """Discrete actions as `step` takes them."""
        actions = self._found.actions
        first = actions.batch(np.zeros((1, actions.size)))
        return numbers + first[0] if actions.count and np.shape(first) == (1,) else numbers


def _shares(weights: Floats) -> Floats:
    return np.asarray(100 * weights / (np.nansum(weights) or 1.0))


def _range_of_values(chart: Chart) -> tuple[float, float]:
    """A corner that nobody visits, or a policy that is far off, must not flatten the rest."""
    visited, high = chart.visits > 0, np.nanmax(chart.best_values)
    best, learned = (
        np.nanmin(one[visited], initial=high) for one in (chart.best_values, chart.values)
    )
    return min(best, max(learned, best - 5 * (high - best))), high


def _curves(
    figure: Any,
    chart: Chart,
    pairs: dict[str, tuple[Floats, Floats]],
    shares: dict[str, Floats],
    whole: bool,
    whose: str,
) -> None:
    ((label, nodes),) = chart.axes.items()
    panels = figure.subplots(len(pairs), 2, sharex=True)
    dots = {"marker": "o", "ms": 4} if len(nodes) <= 50 else {}
    for axes, (name, (learned, best)) in zip(panels[:, 0], pairs.items(), strict=True):
        style = {"drawstyle": "steps-mid"} if whole and name != "value" else {}
        axes.plot(nodes, learned, color=LEARNED, lw=2.5, label=whose, **style, **dots)
        axes.plot(nodes, best, "--", color=BEST, lw=1.2, label="best", **style)
        axes.set(ylabel=name)
        axes.yaxis.get_major_locator().set_params(integer=bool(style))
    panels[0, 0].legend()
    for axes, (name, share) in zip(panels[-2:, 1], shares.items(), strict=True):
        axes.bar(nodes, share, np.diff(nodes).min() * (0.8 if dots else 1), color=LEARNED)
        axes.set(title=name, ylabel="share, %", ylim=(0, None))
    for axes in panels[:-2, 1]:
        axes.remove()
    for axes in panels[-1]:
        axes.set_xlabel(label, parse_math=False)
        axes.xaxis.get_major_locator().set_params(integer=not (nodes % 1).any())


def _maps(
    figure: Any,
    chart: Chart,
    pairs: dict[str, tuple[Floats, Floats]],
    shares: dict[str, Floats],
    whole: bool,
    whose: str,
) -> None:
    from matplotlib import colormaps
    from matplotlib.colors import Normalize, PowerNorm
    from matplotlib.ticker import MaxNLocator

    (across, xs), (up, ys) = chart.axes.items()
    panels = figure.subplots(len(pairs), 3, sharex=True, sharey=True)

    def paint(axes: Any, title: str, field: Floats, colours: Any, norm: Any) -> Any:
        axes.set(title=title, facecolor="0.85")
        return axes.pcolormesh(xs, ys, field.T, cmap=colours, norm=norm, rasterized=True)

    for row, (name, both) in zip(panels, pairs.items(), strict=True):
        low, high = np.nanmin(both), np.nanmax(both)
        colours, ticks = colormaps["viridis" if name == "value" else "coolwarm"], None
        if whole and name != "value":
            colours, ticks = colours.resampled(int(high - low) + 1), MaxNLocator(integer=True)
            low, high = low - 0.5, high + 0.5
        norm: Any = Normalize(*_range_of_values(chart) if name == "value" else (low, high))
        for axes, policy, field in zip(row, [whose, "best"], both, strict=False):
            image = paint(axes, f"{name}: {policy}", field, colours, norm)
        figure.colorbar(image, ax=row[1], ticks=ticks, extend="min" if low < norm.vmin else None)
    for axes, (name, share) in zip(panels[-2:, 2], shares.items(), strict=True):
        image = paint(axes, name, share, "magma_r", PowerNorm(0.4, 0, np.nanmax(share) or 1.0))
        figure.colorbar(image, ax=axes, label="share, %")
    for axes in panels[:-2, 2]:
        axes.remove()
    for axes in panels[-1]:
        axes.set_xlabel(across, parse_math=False)
    for axes in panels[:, 0]:
        axes.set_ylabel(up, parse_math=False)
    for axis, nodes in [(panels[0, 0].xaxis, xs), (panels[0, 0].yaxis, ys)]:
        axis.get_major_locator().set_params(integer=not (nodes % 1).any())
