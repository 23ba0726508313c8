"""Figures 3.2, 3.5 and 4.1 of Sutton & Barto."""

import numpy as np

import rlplug

PANELS: list[tuple[str, str, str, list[float]]] = [
    ("book-5x5", "uniform", "Figure 3.2", [3.3090, 8.7893, 4.4276, 5.3224, 1.4922]),
    ("book-5x5", "optimal", "Figure 3.5", [21.9775, 24.4194, 21.9775, 19.4194, 17.4775]),
    ("book-4x4", "uniform", "Figure 4.1", [0, -14, -20, -22, -14, -18, -20, -20]),
]


def reproduce(study: rlplug.Study) -> None:
    for part, (layout, policy, source, first_values) in zip(
        study.figure.subfigures(1, 3), PANELS, strict=True
    ):
        task = study.task("gridworld", layout=layout)
        model, picture = task.get(rlplug.FiniteModel), task.get(rlplug.PolicyPicture)
        assert model is not None
        assert picture is not None
        table = np.full(model.shape, 1 / model.n_actions)
        if policy == "optimal":
            q = model.action_values(rlplug.solve_model(model, task.gamma).values, task.gamma)
            best = np.isclose(q, q.max(axis=1, keepdims=True))
            table = best / best.sum(axis=1, keepdims=True)
        study.data[f"{layout}, {policy}"] = values = rlplug.policy_values(model, table, task.gamma)
        for state, expected in enumerate(first_values):
            name = f"{layout}, {policy} policy, cell {model.state_label(state)}"
            study.expect(name, values[state], expected, f"Sutton & Barto, {source}", within=5e-5)
        picture.draw(part, rlplug.Learned(task.gamma, np.zeros_like, table, values))
        part.axes[0].set_title(f"{layout}, {policy} policy")
    study.figure.set_size_inches(12, 3.6)
