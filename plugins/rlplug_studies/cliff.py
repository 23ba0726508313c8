"""Example 6.6 of Sutton & Barto, with exact values in place of noisy episode returns."""

import numpy as np

import rlplug

EPSILON, STEPS = 0.1, 5_000_000
EXACT = "exact solve"


def reproduce(study: rlplug.Study) -> None:
    task = study.task("gridworld", layout="cliff")
    model, picture = task.get(rlplug.FiniteModel), task.get(rlplug.PolicyPicture)
    assert model is not None
    assert picture is not None

    def value_of(table: rlplug.Floats, epsilon: float = EPSILON) -> float:
        exploring = (1 - epsilon) * table + epsilon / model.n_actions
        return float(rlplug.policy_values(model, exploring, 1.0)[model.start.argmax()])

    solution = rlplug.solve_model(model, 1.0)
    best = np.isclose(q := model.action_values(solution.values, 1.0), q.max(axis=1, keepdims=True))
    limits = {
        "q-learning": value_of(best / best.sum(axis=1, keepdims=True)),
        "sarsa": _best_while_exploring(model),
    }
    study.expect("the optimum", solution.optimum, -13, "Sutton & Barto, example 6.6")
    study.expect(
        "the optimal policy, while it explores", limits["q-learning"], -50.800, EXACT, within=5e-4
    )
    study.expect("the best policy that explores", limits["sarsa"], -20.708, EXACT, within=5e-4)

    study.figure.set_size_inches(11, 5)
    left, right = study.figure.subfigures(1, 2, width_ratios=[3, 2])
    axes = right.subplots()
    for part, (agent, alpha) in zip(
        left.subfigures(2),
        {"q-learning": 0.5, "sarsa": "geometric:0.5:0.0005"}.items(),
        strict=True,
    ):
        tables: list[rlplug.Floats] = []

        def note(run: rlplug.Run, tables: list[rlplug.Floats] = tables) -> None:
            tables.append(run.probabilities(run.task.state_observations()))

        run = study.train(
            agent,
            "gridworld",
            steps=STEPS,
            env_settings={"layout": "cliff"},
            settings={"alpha": alpha, "epsilon": EPSILON},
            watch=note,
            every=STEPS // 100,
        )
        study.data[agent] = curve = [value_of(table) for table in tables[1:]]
        study.expect(
            f"{agent}, while it explores", curve[-1], limits[agent], "its limit above", within=1.0
        )
        if agent == "q-learning":
            study.expect("q-learning, greedy", study.score(run).value, -13, "the optimum")
        (line,) = axes.plot(np.linspace(0, STEPS / 1e6, len(curve) + 1)[1:], curve, label=agent)
        axes.axhline(limits[agent], color=line.get_color(), ls="--", lw=1)
        values = rlplug.policy_values(model, (1 - EPSILON) * tables[-1] + EPSILON / 4, 1.0)
        picture.draw(part, rlplug.Learned(1.0, np.zeros_like, tables[-1], values))
        part.axes[0].set_title(f"{agent}: its policy, and the values at ε = {EPSILON}")
    axes.set(
        xlabel="million steps",
        ylabel=f"value at ε = {EPSILON} (dashed: the limit)",
        ylim=(-65, -10),
    )
    axes.legend()


def _best_while_exploring(model: rlplug.FiniteModel) -> float:
    """The optimum of the problem in which the exploration belongs to the environment."""
    actions = range(model.n_actions)
    table = [
        [
            [
                (p * ((1 - EPSILON) * (taken == meant) + EPSILON / len(actions)), *rest)
                for taken in actions
                for p, *rest in model.outcomes(state, taken)
            ]
            for meant in actions
        ]
        for state in range(model.n_states)
    ]
    return rlplug.solve_model(rlplug.FiniteModel.from_table(table, start=model.start), 1.0).optimum
