"""The policy and the values of any finite model, state by state."""

from typing import Any

import numpy as np

from rlplug.core.capabilities import Learned, PolicyPicture
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel

MOST_PAIRS, NAMED_STATES, NAMED_ACTIONS, LONGEST_NAME = 2_000_000, 50, 20, 18
START = "#2e8b57"


class TablePicture(PolicyPicture):
    height = 6.0

    def __init__(self, model: FiniteModel, regrets: Floats) -> None:
        """`regrets` holds V*(s) − Q*(s, a)."""
        self._model, self._regrets = model, regrets

    def draw(self, figure: Any, learned: Learned) -> None:
        assert learned.reachable is not None
        model, states = self._model, np.flatnonzero(learned.reachable)
        numbers = _numbers([model.state_label(state) for state in states.tolist()])
        places = np.arange(len(states)) if numbers is None else numbers
        choices = model.n_actions > 1
        panels = figure.subplots(1 + choices, sharex=True, squeeze=False)[:, 0]
        size = float(np.clip(500 / len(states), 1.8, 5))
        self._draw_values(panels[0], learned, states, places, size)
        if choices:
            self._draw_actions(panels[1], learned, states, places, size)
        starts = places[model.start[states] > 0]
        for axes in panels:
            edge = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            marker = {"marker": "^", "ms": 8 if len(starts) < 30 else 3, "color": START, "ls": ""}
            axes.plot(starts, 0 * starts, label="start", **marker, **edge)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
            axes.grid(alpha=0.25)
        hidden = model.n_states - len(states)
        panels[-1].set_xlabel(
            "state"
            + f" (not shown: {hidden:,} that end the episode or cannot be reached)" * bool(hidden)
        )
        if numbers is None:
            named = np.arange(0, len(states), -(-len(states) // NAMED_STATES))
            names = [_short(model.state_label(state)) for state in states[named]]
            upright = sum(map(len, names)) > 70
            panels[-1].set_xticks(named, names, rotation=90 * upright, fontsize=8)
        else:
            panels[-1].xaxis.get_major_locator().set_params(integer=not (numbers % 1).any())

    def _draw_values(
        self, axes: Any, learned: Learned, states: Any, places: Any, size: float
    ) -> None:
        own = learned.estimates
        if own is None and learned.own_action_values:
            own = believed_values(learned)
        lines: list[tuple[str, Any, dict[str, Any]]] = [
            (
                "exact: the optimum",
                learned.best_values,
                {"marker": "_", "color": "black", "ms": 2 * size},
            ),
            ("exact: this policy", learned.values, {"marker": "o", "color": "C0", "ms": size}),
            ("learned", own, {"marker": "x", "color": "C1", "ms": size}),
        ]
        for label, values, style in lines[self._model.n_actions == 1 :]:
            if values is not None:
                axes.plot(places, values[states], ls="", label=label, **style)
        axes.set_ylabel("relative value" if learned.average else "value")

    def _draw_actions(
        self, axes: Any, learned: Learned, states: Any, places: Any, size: float
    ) -> None:
        assert learned.probabilities is not None
        assert learned.best_values is not None
        model, regrets = self._model, self._regrets[states]
        names = [model.action_label(action) for action in range(model.n_actions)]
        heights: Any = _numbers(names)
        if heights is None:
            heights = np.arange(len(names))
            named = heights[:: -(-len(names) // NAMED_ACTIONS)]
            axes.set_yticks(named, [_short(names[action]) for action in named])
        else:
            axes.yaxis.get_major_locator().set_params(integer=not (heights % 1).any())
        ties = 1e-9 * np.abs(learned.best_values[states, None])
        rows, best = np.nonzero((regrets <= ties) & model.masks(states))
        axes.plot(
            places[rows], heights[best], "s", color="0.78", ms=1.8 * size, label="exact: best"
        )
        chances = learned.probabilities[states]
        rows, taken = np.nonzero(chances >= np.minimum(0.05, chances.max(axis=1, keepdims=True)))
        areas = size**2 * chances[rows, taken]
        axes.scatter(places[rows], heights[taken], areas, "C0", zorder=3, lw=0)
        axes.plot([], "o", color="C0", ms=size, label="this policy")
        axes.margins(y=0.5 / len(names) + 0.03)
        axes.set_ylabel("action")


def believed_values(learned: Learned) -> Floats:
    """The agent's own action values, under its policy."""
    assert learned.probabilities is not None
    assert learned.action_values is not None
    taken = np.where(learned.probabilities > 0, learned.action_values, 0.0)
    return np.asarray((learned.probabilities * taken).sum(axis=1))


def _numbers(labels: list[str]) -> Floats | None:
    """Labels that are numbers lie on a scale, in whatever order the table lists them."""
    try:
        numbers = np.array(labels, float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() and len(set(numbers)) == len(labels) else None


def _short(label: str) -> str:
    return label if len(label) <= LONGEST_NAME else label[: LONGEST_NAME - 1] + "…"
