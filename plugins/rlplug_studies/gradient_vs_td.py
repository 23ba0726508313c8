"""For a residual Av − b, TD steps by −α(Av − b) and the gradient by −αAᵀ(Av − b)."""

from typing import Any

import numpy as np

import rlplug
from rlplug_studies.oscillator import compare_networks

SOURCE = "the iteration, counted"
FALL = 1000
PREDICTION = [
    ("chain", 10, 13.232, 10, 598),
    ("chain", 50, 64.270, 50, 14_060),
    ("random-walk", 5, 13.93, 48, 657),
    ("random-walk", 19, 161.45, 541, 87_256),
]
TURN = np.array([[np.cos(0.2), np.sin(0.2)], [-np.sin(0.2), np.cos(0.2)]])
PATHS = [
    ("particle", 10, [[1, 1], [0, 1]], [0, 1], [0, 0], 19_569),
    ("oscillator", 50, TURN, [0, 0], [1, 0], 14_060),
]
"""z′ = Mz + c from a start, with the whole path unknown."""


def reproduce(study: rlplug.Study) -> None:
    study.figure.set_size_inches(11, 6.8)
    top, bottom = study.figure.subfigures(2)
    flows, (counts, networks) = top.subplots(1, 3), bottom.subplots(1, 2)
    found = []
    for env, n, condition, *expected in PREDICTION:
        kappa, errors = _predict(study, env, n)
        study.expect(
            f"{env} of {n}: condition number", kappa, condition, "singular values", within=5e-3
        )
        for (name, history), right in zip(errors.items(), expected, strict=True):
            study.expect(f"{env} of {n}: sweeps of {name}", len(history) - 1, right, SOURCE)
        found.append([kappa, *(len(history) - 1 for history in errors.values())])
        if (env, n) == ("chain", 50):
            _show_flow(flows[0], errors["TD"], "TD corrects earlier values")
    for name, n, matrix, push, start, expected_sweeps in PATHS:
        errors = _solve_path(
            n, np.array(matrix, float), np.array(push, float), np.array(start, float)
        )
        for (method, history), right in zip(errors.items(), (n, expected_sweeps), strict=True):
            study.expect(f"{name}: sweeps of the {method} update", len(history) - 1, right, SOURCE)
    _show_flow(flows[1], errors["one-sided"], "One-sided: corrects later states")
    _show_flow(flows[2], errors["gradient"], "The gradient only diffuses")
    study.data["condition number, TD, gradient"] = found
    kappas, *sweeps = np.array(found).T
    for name, power, counted in zip(("TD", "gradient"), (1, 2), sweeps, strict=True):
        (dots,) = counts.plot(kappas, counted, "o", label=name)
        line = np.array([10.0, 200.0])
        counts.plot(
            line,
            np.log(FALL) / 2 * line**power,
            "--",
            color=dots.get_color(),
            lw=1,
            label="∝ κ" + "²" * (power - 1),
        )
    for side in "xy":
        rlplug.log_scale(counts, side)
    counts.set(xlabel="condition number κ", ylabel="sweeps to a thousandth of the error")
    counts.legend()
    compare_networks(study, networks, TURN)


def _best_step(extremes: rlplug.Array) -> float:
    return float(2 / (extremes.max() + extremes.min()))


def _predict(study: rlplug.Study, env: str, n: int) -> tuple[float, dict[str, list[Any]]]:
    model = study.task(env, states=n).get(rlplug.FiniteModel)
    assert model is not None
    policy = np.zeros(n, int)
    system = np.eye(n) - rlplug.markov_chain(model, policy)[0].toarray()
    exact = rlplug.policy_values(model, policy, 1.0)
    singular = np.linalg.svd(system, compute_uv=False)
    steps = {
        "TD": 1.0 if env == "chain" else _best_step(singular),
        "gradient": _best_step(singular**2),
    }
    errors: dict[str, list[Any]] = {name: [] for name in steps}
    for name, agent in zip(steps, ("semi-gradient-td", "residual-gradient"), strict=True):

        def converged(run: Any, history: list[Any] = errors[name]) -> bool:
            history.append(run.agent.values(np.arange(n)) - exact)
            return _fallen(history)

        # The agents step along the mean over the states, and these counts are for the sum.
        study.train(
            agent,
            env,
            steps=10**6,
            env_settings={"states": n},
            settings={"sweeps": True, "alpha": n * steps[name]},
            watch=converged,
        )
    return float(singular.max() / singular.min()), errors


def _solve_path(
    n: int, matrix: rlplug.Array, push: rlplug.Array, start: rlplug.Array
) -> dict[str, list[Any]]:
    system, known = np.eye(2 * n) - np.kron(np.eye(n, k=-1), matrix), np.tile(push, n)
    known[:2] += matrix @ start
    exact, singular = np.linalg.solve(system, known), np.linalg.svd(system, compute_uv=False)
    updates = {"one-sided": system, "gradient": _best_step(singular**2) * system.T @ system}
    errors = {}
    for name, update in updates.items():
        history = [-exact]
        while not _fallen(history):
            history.append(history[-1] - update @ history[-1])
        errors[name] = list(np.linalg.norm(np.reshape(history, (-1, n, 2)), axis=2))
    return errors


def _fallen(errors: list[Any]) -> bool:
    return bool(errors[-1] @ errors[-1] * FALL**2 <= errors[0] @ errors[0])


def _show_flow(axes: Any, errors: list[Any], title: str) -> None:
    shown = np.abs(errors[: 51 if len(errors) < 100 else 2001])
    axes.imshow(shown, cmap="YlGnBu", aspect="auto", origin="lower", vmin=0, vmax=1)
    axes.set(xlabel="time step (dark: still wrong)", ylabel="sweep", title=title)
