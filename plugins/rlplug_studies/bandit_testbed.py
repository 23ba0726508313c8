"""Figure 2.2 of Sutton & Barto: ε-greedy sample averages on 2,000 ten-armed bandits."""

import numpy as np

import rlplug

BANDITS, PULLS, ARMS = 2000, 1000, 10
BOOK = "Sutton & Barto, Figure 2.2"
LAST = slice(-100, None)
BEST_OF_TEN = 1.53875
"""The mean of the largest of ten standard normal numbers."""


def reproduce(study: rlplug.Study) -> None:
    model = study.task("bandit", bandits=BANDITS).get(rlplug.FiniteModel)
    assert model is not None
    means = model.expected_reward
    # The largest of ten has a spread of 0.587.
    error = 3 * 0.587 / BANDITS**0.5
    study.expect(
        "the best arm's mean", means.max(axis=1).mean(), BEST_OF_TEN, "theory", within=error
    )
    rewards, shares = study.figure.subplots(1, 2)
    curves = {epsilon: _learning(study, means, epsilon) for epsilon in (0.1, 0.01, 0.0)}
    for epsilon, (reward, share) in curves.items():
        label = f"ε = {epsilon}" if epsilon else "greedy"
        study.data[label] = {"reward": reward, "best_arm": share}
        rewards.plot(np.arange(1, PULLS + 1), reward, lw=0.8, label=label)
        shares.plot(np.arange(1, PULLS + 1), 100 * share)
    last = {epsilon: [part[LAST].mean() for part in both] for epsilon, both in curves.items()}
    study.expect("greedy: the reward at the end", last[0][0], 1.0, BOOK, within=0.1)
    study.expect("greedy: how often the best arm", last[0][1], 1 / 3, BOOK, within=0.05)
    study.expect("ε = 0.1: how often the best arm", last[0.1][1], 0.8, BOOK, within=0.05)
    study.expect("ε = 0.01: the reward at the end", last[0.01][0], last[0][0], BOOK, bound="above")
    study.expect("ε = 0.1: the reward at the end", last[0.1][0], last[0.01][0], BOOK, bound="above")
    rewards.axhline(means.max(axis=1).mean(), color="black", ls="--", lw=1, label="the best arm")
    rewards.set(xlabel="pulls", ylabel="mean reward")
    rewards.legend(loc="lower right")
    shares.set(xlabel="pulls", ylabel="pulls of the best arm, %", ylim=(0, 100))


def _learning(
    study: rlplug.Study, means: rlplug.Floats, epsilon: float
) -> tuple[rlplug.Floats, rlplug.Floats]:
    """For each pull, the mean reward and the chance of the best arm, over all bandits."""
    totals, shares, bandits = [], [], np.arange(BANDITS)

    def note(run: rlplug.Run) -> None:
        greedy = run.probabilities(bandits)[bandits, means.argmax(axis=1)].mean()
        totals.append(run.training_reward or 0.0)
        shares.append((1 - epsilon) * greedy + epsilon / ARMS)

    study.train(
        "q-learning",
        "bandit",
        steps=BANDITS * PULLS,
        env_settings={"bandits": BANDITS},
        settings={"alpha": "visits:1", "epsilon": epsilon, "initial_value": 0},
        watch=note,
        every=BANDITS,
    )
    return np.diff(totals) / BANDITS, np.array(shares[:-1])
