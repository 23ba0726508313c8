"""Semi-gradient TD can diverge off-policy. Sutton & Barto, section 11.2; Baird, 1995."""

from typing import Any

import numpy as np

import rlplug

ALPHA, UPDATES = 0.1, 30


class Doubling(rlplug.ModelEnv):
    """One transition, over and over, from a state that is worth w to one that is worth 2w."""

    def __init__(self) -> None:
        table = [[[(1.0, 1, 0.0, False)]], [[(1.0, 1, 0.0, True)]]]
        super().__init__(rlplug.FiniteModel.from_table(table), 1.0, max_episode_steps=1)

    def rlplug_capability(self, kind: type) -> Any:
        if kind is rlplug.Features:
            return rlplug.Features(lambda states: states[:, None] + 1.0, np.ones(1))
        return super().rlplug_capability(kind)


def reproduce(study: rlplug.Study) -> None:
    doubling, baird = study.figure.subplots(1, 2)

    def sizes(
        agent: str, env: Any, states: int, steps: int, settings: dict[str, Any], **options: Any
    ) -> list[float]:
        """The RMS value, which is the error too: all true values are 0."""
        found = []

        def note(run: Any) -> None:
            found.append(float(np.sqrt(np.mean(run.agent.values(np.arange(states)) ** 2))))

        study.train(agent, env, steps=steps, settings=settings, watch=note, **options)
        return found

    for agent, sign, end in [("semi-gradient-td", 1, 581.355), ("residual-gradient", -1, 1.935)]:
        weights = sizes(agent, Doubling, 1, UPDATES, {"alpha": ALPHA, "n_envs": 1})
        study.expect(
            f"w → 2w: {agent} after {UPDATES} updates",
            weights[-1],
            (1 + sign * ALPHA) ** UPDATES,
            "(1 ± α)^k",
        )
        errors = sizes(agent, "baird", 7, 1000, {"alpha": 0.01, "sweeps": True})
        study.expect(
            f"baird: {agent} after 1,000 sweeps",
            errors[-1],
            end,
            "the expected updates, iterated",
            within=5e-4,
        )
        doubling.plot(weights, label=agent)
        baird.plot(errors, label=agent)
        study.data |= {f"doubling, {agent}": weights, f"baird, {agent}": errors}
    study.expect(
        "baird: the error at the start", errors[0], 5.318, "the start's weights", within=5e-4
    )
    settings = {"alpha": "linear:0.1:0", "sweeps": False, "n_envs": 1}
    on_policy = sizes(
        "semi-gradient-td", "baird", 7, 10_000, settings, env_settings={"max_episode_steps": 50}
    )
    name = "baird: TD after 10,000 steps of long episodes"
    study.expect(name, on_policy[-1], errors[0] / 10, "on-policy TD converges", bound="below")
    baird.plot(on_policy[:1001], label="semi-gradient-td, on long episodes")
    doubling.set(xlabel="updates", ylabel="w", title="One transition from w to 2w")
    baird.set(xlabel="updates", ylabel="RMS error of the values", title="Baird's seven states")
    for axes in (doubling, baird):
        rlplug.log_scale(axes, "y")
        axes.legend()
