"""Three of the finite problems as models, for the tabular agents. Each gives a discount too."""

import numpy as np
from scipy.stats import poisson

import rlplug
from suite.answers import car_rental_arrays

MOST_DEMAND = 40


def inventory():
    stock, order, demand = np.indices((41, 21, MOST_DEMAND)).reshape(3, -1)
    held = np.minimum(stock + order, 40)
    left = np.maximum(held - demand, 0)
    cost = 2000 * (order > 0) + 300 * order + 50 * left + 1500 * np.maximum(demand - held, 0)
    outcomes = poisson.pmf(demand, 6), left, -1.0 * cost, np.zeros(len(cost), bool)
    return rlplug.FiniteModel.from_outcomes(stock, order, *outcomes, shape=(41, 21)), 0.99


def gambler():
    """A stake that the gambler cannot or need not make is masked."""
    rows = [
        (capital, stake - 1, chance, after, float(after == 100), after in (0, 100))
        for capital in range(1, 100)
        for stake in range(1, min(capital, 100 - capital) + 1)
        for chance, after in [(0.4, capital + stake), (0.6, capital - stake)]
    ]
    columns = zip(*rows, strict=True)
    return rlplug.FiniteModel.from_outcomes(*columns, shape=(101, 50), start=37), 1.0


def car_rental():
    return rlplug.FiniteModel.from_arrays(*car_rental_arrays(), start=21 * 10 + 10), 0.9
