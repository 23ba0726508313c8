"""To predict which way a lattice orders, it is nearly enough to count the spins."""

import numpy as np

import rlplug

SOURCE = "exact solve"
ERRORS = {
    (3, 1.5): (0.5419, 0.2212, 0.0412),
    (4, 0.0): (0.5745, 0.3335, 0.0373),
    (4, 1.5): (0.5105, 0.2666, 0.0258),
}
UP_WINS = {(3, 1.5): (0x1B, 0.413046), (4, 1.5): (0x777, 0.676079)}
LINE_ERROR = 0.081


def reproduce(study: rlplug.Study) -> None:
    for (size, temperature), expected in ERRORS.items():
        model = study.task("ising-game", size=size, temperature=temperature).get(rlplug.FiniteModel)
        assert model is not None
        exact = rlplug.policy_values(model, np.zeros(model.n_states, int), 1.0)
        ups = model.observations.sum(axis=(1, 2))
        m, game = 2 * ups / size**2 - 1, f"{size}×{size} at T = {temperature:g}"
        guesses = {
            "0": 0 * m,
            "m": m,
            "the best function of m": (np.bincount(ups, exact) / np.bincount(ups))[ups],
        }
        for (name, guess), right in zip(guesses.items(), expected, strict=True):
            study.expect(
                f"{game}: error of {name}",
                np.sqrt(np.mean((guess - exact) ** 2)),
                right,
                SOURCE,
                within=5e-5,
            )
        if (size, temperature) in UP_WINS:
            code, chance = UP_WINS[size, temperature]
            study.expect(
                f"{game}: up wins from {code:#x}",
                (1 + exact[code]) / 2,
                chance,
                SOURCE,
                within=5e-7,
            )
    line_error = np.sqrt(np.mean((m * (m @ exact) / (m @ m) - exact) ** 2))
    study.expect(
        f"{game}: error of the best line in m", line_error, LINE_ERROR, SOURCE, within=5e-4
    )
    study.figure.set_size_inches(10.5, 7)
    for part, agent in zip(
        study.figure.subfigures(2), ("fitted-mc", "semi-gradient-td"), strict=True
    ):
        run = study.train(agent, "ising-game", env_settings={"size": 4})
        study.expect(
            f"{agent}: error",
            study.score(run).value_rmse,
            0.06,
            "well under the best line's",
            bound="below",
        )
        values = run.values(run.task.state_observations())
        study.data[f"{agent}, mean value by up spins"] = means = np.bincount(
            ups, values
        ) / np.bincount(ups)
        explained = 1 - np.var(values - means[ups]) / np.var(values)
        study.expect(
            f"{agent}: the share of its values that m explains",
            explained,
            0.98,
            "the shortcut",
            bound="above",
        )
        rlplug.draw_policy(part, run, agent)
