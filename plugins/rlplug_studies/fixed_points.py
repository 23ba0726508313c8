"""With one feature for three states, each method has its own fixed point."""

import numpy as np

import rlplug

FEATURE = np.array([1.0, 2.0, 3.0])
EXPECTED = {
    "residual-gradient": (3 / 11, 0.7686, 0.1818),
    "semi-gradient-td": (1 / 2, 0.5000, 0.7500),
    "fitted-mc": (3 / 7, 0.4286, 0.4490),
}


def losses(weight: float) -> tuple[float, float]:
    """The squared error of the values, and their squared Bellman residual."""
    values = weight * FEATURE
    return float(((values - 1) ** 2).sum()), float(((np.append(values[1:], 1) - values) ** 2).sum())


def reproduce(study: rlplug.Study) -> None:
    study.figure.set_size_inches(7, 4)
    axes, weights = study.figure.subplots(), np.linspace(0.1, 0.65, 100)
    curves = np.array([losses(weight) for weight in weights]).T
    axes.plot(weights, curves[0], "k-", lw=1, label="squared error of the values")
    axes.plot(weights, curves[1], "k--", lw=1, label="squared residual")
    for agent, expected in EXPECTED.items():
        settings, chain = {"sweeps": True, "alpha": 0.1}, {"states": 3, "features": "ramp"}
        run = study.train(agent, "chain", steps=500, settings=settings, env_settings=chain)
        weight = float(run.values(np.zeros(1, int))[0])
        study.data[agent] = measured = (weight, *losses(weight))
        for name, value, right in zip(
            ("θ", "value error", "residual"), measured, expected, strict=True
        ):
            study.expect(f"{agent}: {name}", value, right, "θ = (BF)⁻¹Bc", within=5e-5)
        axes.plot([weight] * 2, measured[1:], "o:", label=agent)
    axes.set(xlabel="the weight θ", ylabel="loss", ylim=(0, 1.6))
    axes.legend(loc="upper center")
