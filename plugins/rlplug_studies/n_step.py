"""Figure 7.2 of Sutton & Barto: n-step TD on the random walk of 19 states."""

from typing import Any

import numpy as np

import rlplug
from rlplug_studies.scripted import Episode, learn_from

STATES, RUNS, EPISODES = 19, 100, 10
BEST_ERRORS = {1: 0.347, 2: 0.280, 4: 0.267, 8: 0.282, 16: 0.326, 64: 0.449}
"""Over step sizes from 0.1. Long returns do better still with smaller ones."""
ALPHAS = (0.02, 0.04, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)


def reproduce(study: rlplug.Study) -> None:
    task = study.task("random-walk", states=STATES, left=-1)
    model, env = task.get(rlplug.FiniteModel), task.make_env(seed=0)
    assert model is not None
    exact, episodes = rlplug.policy_values(model, np.zeros(STATES, int), 1.0), list[Episode]()
    # Each run has its own copy of the states, so that one pass serves all hundred.
    for number in range(RUNS * EPISODES):
        episode, _ = [], env.reset()
        while env.running:
            episode.append((number // EPISODES * STATES + env.observation, env.step(0)[1]))
        episodes.append(episode)

    def mean_error(n: int, alpha: float) -> float:
        errors = []

        def note(number: int, predictor: Any) -> None:
            states = number // EPISODES * STATES + np.arange(STATES)
            errors.append(np.sqrt(np.mean((predictor.values(states) - exact) ** 2)))

        learn_from(study, "td-prediction", episodes, note, n=n, alpha=alpha)
        return float(np.mean(errors))

    study.figure.set_size_inches(7, 4.2)
    axes, study.data["alpha"] = study.figure.subplots(), ALPHAS
    for n, expected in BEST_ERRORS.items():
        study.data[f"n = {n}"] = errors = [mean_error(n, alpha) for alpha in ALPHAS]
        least = min(errors[ALPHAS.index(0.1) :])
        study.expect(
            f"n = {n}: least error for α from 0.1",
            least,
            expected,
            "an independent implementation",
            within=0.02,
        )
        axes.plot(ALPHAS, errors, ".-", label=f"n = {n}")
    best = min(BEST_ERRORS, key=lambda n: min(study.data[f"n = {n}"]))
    study.expect("the best n", best, 4, "Sutton & Barto, Figure 7.2")
    axes.set(
        xlabel="step size α", ylabel="RMS error, over the first 10 episodes", ylim=(0.24, 0.56)
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
