"""Why TD varies less than Monte Carlo: it lets states share what follows them."""

from itertools import product
from typing import Any

import numpy as np
from scipy.stats import binom

import rlplug
from rlplug_studies.scripted import Episode, learn_from

HAND = "worked by hand"
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "MC": ("mc-prediction", {"alpha": "visits:1"}),
    "TD": ("batch-td", {}),
}
CLICK_RATES, PURCHASE_RATE, VISITORS, REPEATS = (0.5, 0.6, 0.7), 0.5, 20, 2000
CHECKOUT = 3


def reproduce(study: rlplug.Study) -> None:
    sample, picks, spread = study.figure.subplots(1, 3)
    _values(study)
    _three_states(study)
    _website(study, sample)
    _best_design(study, picks)
    _variance(study, spread)
    _going_home(study)


def _estimates(study: rlplug.Study, episodes: list[Episode]) -> dict[str, rlplug.Floats]:
    learned = {
        name: learn_from(study, agent, episodes, **settings)
        for name, (agent, settings) in METHODS.items()
    }
    return {name: one.values(np.arange(one.task.n_observations)) for name, one in learned.items()}


def _expect_all(
    study: rlplug.Study, what: str, names: Any, measured: Any, expected: Any, source: str = HAND
) -> None:
    for name, value, right in zip(names, measured, expected, strict=True):
        study.expect(f"{what} {name}", value, right, source)


def _values(study: rlplug.Study) -> None:
    model = rlplug.FiniteModel.from_table(
        [{0: [(1, 1, 2, False)], 1: [(1, 0, 2, True)]}, {2: [(1, 1, 1, True)]}]
    )
    values = rlplug.solve_model(model, 1.0).values
    _expect_all(study, "value of", ["s0", "s1"], values, [3, 1])
    _expect_all(
        study,
        "value of",
        ["a0", "a1", "a2"],
        model.action_values(values, 1.0)[model.mask],
        [3, 2, 1],
    )


def _three_states(study: rlplug.Study) -> None:
    found = _estimates(study, [[(0, 0), (2, -1)], [(1, 0), (2, 1)]])
    for name, expected in {"MC": [-1, 1, 0], "TD": [0, 0, 0]}.items():
        _expect_all(study, f"three states: {name} of", "ABC", found[name], expected)


def _visit(design: int, clicks: bool, buys: bool, first_state: int = 0) -> Episode:
    return [(first_state + design, 0.0), *[(first_state + CHECKOUT, float(buys))] * bool(clicks)]


def _website(study: rlplug.Study, axes: Any) -> None:
    counts = [(10, 6, 4), (8, 5, 2), (7, 4, 2)]
    episodes = [
        _visit(design, n < clicks, n < sales)
        for design, (total, clicks, sales) in enumerate(counts)
        for n in range(total)
    ]
    expected = {
        "MC": [sales / total for total, _, sales in counts],
        "TD": [clicks / total * 8 / 15 for total, clicks, _ in counts],
    }
    for shift, (name, values) in zip((-0.2, 0.2), _estimates(study, episodes).items(), strict=True):
        _expect_all(study, f"website: {name} of design", "123", values[:3], expected[name])
        axes.bar(np.arange(1, 4) + shift, values[:3], 0.4, label=name)
    axes.set(
        xticks=[1, 2, 3],
        xlabel="design",
        ylabel="estimated sales per visitor",
        title="One sample, two answers",
    )
    axes.legend()


def _best_design(study: rlplug.Study, axes: Any) -> None:
    rng = np.random.default_rng(0)
    episodes = [
        _visit(design, rng.random() < CLICK_RATES[design], rng.random() < PURCHASE_RATE, 4 * repeat)
        for repeat, design, _ in product(range(REPEATS), range(3), range(VISITORS))
    ]
    outcomes = np.array(list(product(range(VISITORS + 1), repeat=3)))
    # MC ranks the designs by their sales. TD ranks them by their clicks: the checkout is shared.
    cases = {"MC": (PURCHASE_RATE, 0.542), "TD": (1.0, 0.707)}
    for name, values in _estimates(study, episodes).items():
        chances = binom.pmf(outcomes, VISITORS, np.array(CLICK_RATES) * cases[name][0]).prod(axis=1)
        exact = chances @ _picks_last(outcomes)
        share = _picks_last(values.reshape(-1, 4)[:, :3]).mean()
        study.expect(
            f"{name} picks the best design, exactly",
            exact,
            cases[name][1],
            "an independent estimate",
            within=2e-3,
        )
        study.expect(
            f"{name} picks the best design, sampled",
            share,
            exact,
            "the line above",
            within=4 * 0.5 / REPEATS**0.5,
        )
        axes.bar(name, share)
        axes.plot(name, exact, "k_", ms=40)
        study.data[f"{name} picks the best"] = share
    axes.set(
        ylabel="chance of picking the best (line: exact)",
        title=f"{VISITORS} visitors for each design",
    )


def _picks_last(scores: rlplug.Array) -> rlplug.Floats:
    best = np.isclose(scores, scores.max(axis=1, keepdims=True))
    return np.asarray(best[:, -1] / best.sum(axis=1))


def _variance(study: rlplug.Study, axes: Any) -> None:
    """A chain C → B → A with unit variances, and ten episodes from each state."""
    rng = np.random.default_rng(1)
    episodes: list[Episode] = [
        [(3 * repeat + state, rng.standard_normal()) for state in range(start, 3)]
        for repeat, start, _ in product(range(REPEATS), range(3), range(10))
    ]
    expected = {"MC": 3 / 10, "TD": 1 / 30 + 1 / 20 + 1 / 10}
    for name, values in _estimates(study, episodes).items():
        variance, within = values[::3].var(), 4 * expected[name] * (2 / REPEATS) ** 0.5
        study.expect(
            f"{name}'s variance at the chain's start",
            variance,
            expected[name],
            "closed form",
            within=within,
        )
        axes.hist(
            values[::3],
            np.linspace(-2, 2, 41),
            histtype="step",
            lw=2,
            label=f"{name}: {variance:.3f}",
        )
        study.data[f"{name} variance"] = variance
    axes.set(xlabel="estimate of a value that is 0", title="The variance on a chain")
    axes.legend(loc="upper left")


def _going_home(study: rlplug.Study) -> None:
    """The first three episodes set the predictions. At α = 1, each then moves by its error."""
    predicted = np.array([40.0, 35.0, 5.0])
    episodes: list[Episode] = [[(state, minutes)] for state, minutes in enumerate(predicted)]
    episodes.append(list(enumerate([5.0, 25.0, 15.0])))
    for agent, errors in {"mc-prediction": [5, 5, 10], "td-prediction": [0, -5, 10]}.items():
        values = learn_from(study, agent, episodes, alpha=1).values(np.arange(3))
        _expect_all(study, f"going home: {agent}'s error on leg", "123", values - predicted, errors)
