"""The actor-physicist of Koh, Pagnier and Chertkov, Phys. Rev. Research 7, 013121.

Their figures are from the first author's public notebooks, Cfckoh/RL_swimmers.
"""

from statistics import median
from typing import Any

import numpy as np

import rlplug

AUTHORS, REPLICA = "the authors' notebooks", "a replica with fresh starts"
FIXED = [
    ("bk", 0.3, -0.2042, 0.012, AUTHORS),
    ("bk", 0.574, -0.1748, 0.005, AUTHORS),
    ("abc", 0.6, -0.37, 0.03, REPLICA),
    ("abc", 1.1, -0.3199, 0.007, REPLICA),
]
"""Flow, gain, the mean return, and three standard errors of that and of ours together."""
THEIR_AGENT = [-0.1797, -0.1800, -0.349, -0.363]
BEST_FIXED_GAP, EPISODES = 0.0463, 20_000
RIVALS, SEEDS, STEPS = ("actor-physicist", "vpg", "ppo"), range(200, 205), 3_000_000


def reproduce(study: rlplug.Study) -> None:
    learning, table = study.figure.subplots(1, 2)
    _exact_flow(study, learning)
    _authors_simulators(study, table)


def _exact_flow(study: rlplug.Study, axes: Any) -> None:
    fixed = study.score(study.train("constant", "swimmer", settings={"action": 0.53511}), EPISODES)
    study.expect(
        "the best fixed gain's gap",
        fixed.gap,
        BEST_FIXED_GAP,
        "closed form",
        within=4 * fixed.gap_se,
    )
    for agent, colour in zip(RIVALS, ("C0", "C1", "C2"), strict=True):
        curves, finals = zip(*(_learning(study, agent, seed) for seed in SEEDS), strict=True)
        study.data[agent] = curves
        firsts = [
            min((steps for steps, gap in curve if gap < BEST_FIXED_GAP), default=np.inf)
            for curve in curves
        ]
        # The least and the most of five bound their true median with a confidence of 94%.
        for what, numbers in (("gap", finals), ("steps to beat the fixed gain", firsts)):
            for name, summary in (("least", min), ("median", median), ("most", max)):
                study.notes[f"{agent}: {what}, {name}"] = summary(numbers)
        shared = min(map(len, curves))
        steps, gaps = np.array([curve[:shared] for curve in curves]).T
        millions, percent = steps.mean(axis=1) / 1e6, 100 * gaps
        axes.plot(millions, np.median(percent, axis=1), label=agent, color=colour)
        axes.fill_between(
            millions, percent.min(axis=1), percent.max(axis=1), color=colour, alpha=0.15, lw=0
        )
    study.expect(
        "the actor-physicist's gap",
        study.notes["actor-physicist: gap, median"],
        BEST_FIXED_GAP,
        "it beats every fixed gain",
        bound="below",
    )
    axes.axhline(100 * BEST_FIXED_GAP, color="black", ls="--", lw=1, label="best fixed gain")
    axes.set(
        xlabel="million steps",
        ylabel="gap to the optimum, %",
        title="The solvable flow, five seeds",
    )
    rlplug.log_scale(axes, "y")
    axes.legend()


def _learning(study: rlplug.Study, agent: str, seed: int) -> tuple[list[tuple[int, float]], float]:
    """The curve and the final gap, on equal terms: no preset, and one budget for all."""
    curve: list[tuple[int, float]] = []

    def note(run: rlplug.Run) -> None:
        curve.append((run.steps, study.score(run, 600).gap))

    options: dict[str, Any] = {"seed": seed, "steps": STEPS, "no_preset": True}
    run = study.train(agent, "swimmer", watch=note, every=STEPS // 30, **options)
    return curve, study.score(run).gap


def _authors_simulators(study: rlplug.Study, axes: Any) -> None:
    rows = []
    for (flow, gain, expected, within, source), theirs in zip(FIXED, THEIR_AGENT, strict=True):
        options, case = {"flow": flow, "variant": "koh2025"}, f"{flow}, gain {gain}"
        fixed = study.score(
            study.train("constant", "swimmer", settings={"action": gain}, env_settings=options),
            EPISODES,
        )
        run = study.train(
            "actor-physicist", "swimmer", settings={"baseline": gain}, env_settings=options
        )
        ours = study.score(run, EPISODES)["return"]
        study.expect(f"koh2025, {case}", fixed["return"], expected, source, within=within)
        study.notes |= {
            f"our actor-physicist from {case}": ours,
            f"the authors' from {case}": theirs,
        }
        rows.append([expected, fixed["return"], theirs, ours])
    study.data["published fixed, our fixed, their agent, our agent"] = rows
    names = (
        "fixed gain, expected",
        "fixed gain, ours",
        "their actor-physicist",
        "our actor-physicist",
    )
    for shift, name, column, colour in zip(
        (-0.3, -0.1, 0.1, 0.3),
        names,
        np.array(rows).T,
        ("#c9cdd4", "#7b8494", "#9dbcf2", "#2f6fde"),
        strict=True,
    ):
        axes.bar(np.arange(len(rows)) + shift, -column, 0.2, label=name, color=colour)
    axes.set_xticks(range(len(rows)), [f"{flow}, {gain}" for flow, gain, *_ in FIXED])
    axes.set(
        xlabel="flow, baseline gain",
        ylabel="cost (lower is better)",
        title="The authors' simulators",
    )
    axes.legend()
