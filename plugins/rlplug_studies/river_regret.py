"""What exploring costs on RiverSwim: optimism against ε-greedy."""

from typing import Any

import numpy as np

import rlplug

SEEDS, STEPS, POINTS, EPSILON = 10, 20_000, 200, 0.1
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    f"q-learning, ε = {EPSILON}": (
        "q-learning",
        {"alpha": 0.1, "epsilon": EPSILON, "initial_value": 0},
    ),
    "mbie, which explores on purpose": ("mbie", {}),
}


def reproduce(study: rlplug.Study) -> None:
    task = study.task("river-swim")
    model = task.get(rlplug.FiniteModel)
    assert model is not None
    steps, panels, medians = np.linspace(0, STEPS, POINTS + 1), study.figure.subplots(1, 2), []
    for label, (agent, settings) in AGENTS.items():
        runs = np.array([_totals(study, agent, settings, seed) for seed in range(SEEDS)])
        study.data[label] = {"regret": runs[..., 0], "training_reward": runs[..., 1]}
        medians.append(np.median(runs[..., 0], axis=0))
        for axes, curves in zip(panels, runs.transpose(2, 0, 1) / 1e6, strict=True):
            axes.plot(steps, np.median(curves, axis=0), lw=2, label=label)
            axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), alpha=0.2, lw=0)
    (stuck, hopeful), half = medians, POINTS // 2
    rate = _regret_of_drifting(model, task.gamma)
    late = (stuck[-1] - stuck[half]) / (STEPS / 2)
    study.expect("ε-greedy: late regret a step", late, rate, "exact solve", within=0.05 * rate)
    # A regret that grew as the root of the steps would gain 0.41 of itself as they double.
    growth = hopeful[-1] / hopeful[half] - 1
    study.expect("mbie: growth in the second half", growth, 2**0.5 - 1, "√t", bound="below")
    study.expect("mbie: the whole regret", hopeful[-1], stuck[-1], "ε-greedy's", bound="below")
    panels[0].set(xlabel="steps", ylabel="regret, millions")
    panels[1].set(xlabel="steps", ylabel="reward earned while training, millions")
    panels[0].legend(title=f"median and range of {SEEDS} seeds")


def _totals(study: rlplug.Study, agent: str, settings: Any, seed: int) -> list[tuple[float, float]]:
    totals: list[tuple[float, float]] = []
    study.train(
        agent,
        "river-swim",
        steps=STEPS,
        seed=seed,
        settings=settings,
        watch=lambda run: totals.append((run.regret or 0.0, run.training_reward or 0.0)),
        every=STEPS // POINTS,
    )
    return totals


def _regret_of_drifting(model: rlplug.FiniteModel, gamma: float) -> float:
    """For each step, in the long run, of a policy that goes left but for its random actions."""
    policy = np.tile([1 - EPSILON / 2, EPSILON / 2], (model.n_states, 1))
    values = rlplug.solve_model(model, gamma).values
    regrets = (policy * (values[:, None] - model.action_values(values, gamma))).sum(axis=1)
    chain = rlplug.markov_chain(model, policy)[0].toarray()
    return float(np.linalg.matrix_power(chain, 1000)[0] @ regrets)
