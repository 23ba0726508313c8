"""A small model as a transition graph, with the policy's actions picked out."""

from typing import Any

import numpy as np

import rlplug

MAX_STATES, MAX_PAIRS = 8, 24
CHOSEN, OTHER = "#2f6fde", "#b4b9c2"


class GraphPicture(rlplug.PolicyPicture):
    def __init__(self, model: rlplug.FiniteModel) -> None:
        self.model = model

    @classmethod
    def if_legible(cls, model: rlplug.FiniteModel) -> "GraphPicture | None":
        few = model.legal_counts[~model.terminal].sum() <= MAX_PAIRS
        return cls(model) if few and model.n_states <= MAX_STATES else None

    def draw(self, figure: Any, learned: rlplug.Learned) -> None:
        assert learned.values is not None
        model, axes = self.model, figure.subplots()
        # Places are complex numbers: states on a circle, and their actions around them.
        states = np.exp(1j * np.pi * (1 - 2 * np.arange(model.n_states) / model.n_states))
        reach = min(0.95, 1.5 * np.sin(np.pi / max(model.n_states, 2)) ** 1.2)
        size = 10 if model.n_states <= 4 else 7
        points = [*states]
        for state, place in enumerate(states):
            value = (learned.values if learned.estimates is None else learned.estimates)[state]
            met = learned.reachable is None or learned.reachable[state]
            label = "start:\n" * bool(model.start[state]) + model.state_label(state)
            if not (met or model.terminal[state]):
                label += "\nunreachable"
            elif np.isfinite(value):
                label += f"\nv = {value:.4g}"
            box = {
                "boxstyle": "round,pad=0.5",
                "fc": "#f4f1ea" if met and not model.terminal[state] else "#d9d9d9",
                "lw": 2.5 if model.start[state] else 1,
            }
            axes.text(
                place.real,
                place.imag,
                label,
                ha="center",
                va="center",
                bbox=box,
                fontsize=size,
                zorder=4,
            )
            legal = np.flatnonzero(model.mask[state] & ~model.terminal[state] & met)
            for rank, action in enumerate(legal):
                angle = np.pi * (0.62 - 1.24 * rank / max(len(legal) - 1, 1))
                points.append(node := place + reach * place * np.exp(1j * angle))
                self._draw_action(axes, states, state, int(action), node, learned, size - 1)
        x, y = np.real(points), np.imag(points)
        axes.set(
            xlim=(x.min() - 0.4, x.max() + 0.4),
            ylim=(y.min() - 0.35, y.max() + 0.35),
            aspect="equal",
        )
        axes.set_axis_off()
        sources = ["v is " + ("exact for this policy" if learned.estimates is None else "learned")]
        if learned.action_values is not None:
            sources.append("q is " + ("learned" if learned.own_action_values else "exact"))
        axes.set_title(
            "The policy's actions in blue; each arrow shows probability, reward\n"
            + "; ".join(sources),
            fontsize=10,
        )

    def _draw_action(
        self,
        axes: Any,
        states: rlplug.Array,
        state: int,
        action: int,
        node: complex,
        learned: rlplug.Learned,
        size: int,
    ) -> None:
        chance = 0.0 if learned.probabilities is None else learned.probabilities[state, action]
        colour, ink, width = (
            (CHOSEN, CHOSEN, 0.8 + 1.4 * chance) if chance > 0.05 else (OTHER, "#6b7280", 0.9)
        )
        label = self.model.action_label(action) + (
            f" ({chance:.0%})" if 0.05 < chance < 0.95 else ""
        )
        if learned.action_values is not None and np.isfinite(
            q := learned.action_values[state, action]
        ):
            label += f"\nq = {q:.4g}"
        here = states[state]
        axes.plot([here.real, node.real], [here.imag, node.imag], color=colour, lw=width, zorder=1)
        box = {"boxstyle": "round,pad=0.3", "fc": "white", "ec": colour}
        axes.text(
            node.real,
            node.imag,
            label,
            color=ink,
            ha="center",
            va="center",
            bbox=box,
            fontsize=size,
            zorder=4,
        )
        for probability, following, reward, ends in self.model.outcomes(state, action):
            if not probability:
                continue
            to, bend = states[following], 0.55 if following == state else -0.12
            style = {
                "arrowstyle": "-|>",
                "color": colour,
                "lw": width,
                "shrinkA": 2 * size,
                "shrinkB": 3.4 * size,
            }
            style |= {"connectionstyle": f"arc3,rad={bend}", "linestyle": "--" if ends else "-"}
            axes.annotate(
                "", (to.real, to.imag), (node.real, node.imag), arrowprops=style, zorder=2
            )
            share = 0.5 if following == state else 0.32
            spot = node + (to - node) * (share - 2j * bend * share * (1 - share))
            box = {"boxstyle": "round,pad=0.1", "fc": "white", "ec": "none"}
            axes.text(
                spot.real,
                spot.imag,
                f"{probability:.3g}, {reward:+.3g}",
                color=ink,
                ha="center",
                va="center",
                bbox=box,
                fontsize=size - 1,
                zorder=3,
            )
