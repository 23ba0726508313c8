"""For each deceptive class, a range (low, high) that holds its true optimum, at γ = 0.99.

A policy may remember all its observations and actions. It does not see the rewards.
"""

import numpy as np

from suite import methods


def _exactly(value):
    return float(value), float(value)


def hidden_coin():
    """Look, then call. A solver that reads the coin claims 1."""
    return _exactly(-0.4 + 0.99)


def closure_maze():
    """Remember the cue for five steps. A model of the observations claims half as much."""
    return _exactly(0.99**5)


def global_well():
    """Pump 30 times, then rest."""
    return _exactly(100 * (1 - 0.99**30) + 10 * 0.99**30)


def hidden_velocity():
    a, b, noise = [[1, 0.3], [0, 0.95]], [[0], [0.3]], np.diag([0.01, 0.09])
    q = np.diag([1.0, 0.0])
    return _exactly(methods.filtered_regulator(a, b, q, 0.1, noise, np.eye(2), [[1, 0]], 0.0))


def noisy_sensor():
    return _exactly(methods.filtered_regulator(0.95, 1.0, 1.0, 0.5, 0.09, 1.0, 1.0, 1.0))


def late_season():
    """The time changes the rewards, so the 500 steps until the truncation count."""
    return _exactly((1 - 0.99**149 + 5 * (0.99**150 - 0.99**500)) / 0.01)


def late_target():
    """The state is (x, 1). Riccati steps go back from the truncation."""
    a, b, r = np.diag([0.8, 1]), np.array([[1.0], [0]]), np.eye(1)
    p, noise = np.zeros((2, 2)), 0.0
    for step in reversed(range(500)):
        miss = np.array([1.0, -3 * (step >= 150)])
        noise = 0.99 * (noise + 0.01 * p[0, 0])
        p, _ = methods.backup(a, b, np.outer(miss, miss), r, p, 0.99)
    return _exactly(-p.sum() - noise)


def wear():
    """Rest at every 25th step. A solver that never sees the break claims 100."""
    return _exactly(100 - 2 * 0.99**24 / (1 - 0.99**25))


def _far_prize(start, edge, bound):
    """The best over the step of arrival, with a stiff penalty for missing the prize's edge.

    A penalty asks less than a constraint, which gives the upper end; the lower end aims just past
    the edge. Arriving after step 70 wins less than the best even if the way is free.
    """

    def arriving(steps, aim):
        cost, _, end = methods.bounded_plan(0.9, 1.0, 1.0, 1.0, start, bound, steps, 1e8, aim)
        return 5000 * 0.99 ** (steps - 1) - cost, end[0]

    high, steps = max((arriving(steps, edge)[0], steps) for steps in range(1, 71))
    low, end = arriving(steps, edge + 1e-4)
    assert end > edge
    assert high > 5000 * 0.99**70
    return low, high


def far_prize():
    return _far_prize(-1.0, 15, 2)


def far_prize_5():
    """Nothing is gained off the diagonal, along which the problem has one dimension."""
    return _far_prize(-(5**0.5), 8 * 5**0.5 - 4, 2 * 5**0.5)


def _saturated(a, b, q, r, start, bound):
    """A convex programme over 100 steps, which must end where the bound no longer matters."""
    p, _ = methods.riccati(*map(np.atleast_2d, (a, b, q, r)), 0.99)
    cost, _, end = methods.bounded_plan(a, b, q, r, start, bound, 100, p)
    assert np.abs(end).max() < 1e-4
    return -cost


def weak_motor():
    return _exactly(_saturated(1.0, 1.0, 1.0, 0.1, 5.0, 0.25))


def weak_thrusters():
    """The three axes are independent."""
    a, b, q = [[1, 0.25], [0, 1]], [[0], [0.25]], np.diag([1, 0.1])
    return _exactly(sum(_saturated(a, b, q, 0.1, x, 0.5) for x in [(6, 0), (-4, -1), (2, -2)]))


def rare_loss():
    """Always insure: the mean loss of 2 is more than the gain. Missing it doubles the claim."""
    return _exactly((0.5 + 0.99) / (1 - 0.99**2))


def rare_surge():
    """On average the surge adds 10 to the price of effort."""
    return _exactly(methods.regulator(0.95, 1.0, 1.0, 10.1, 0.09, 1 / 3))


DECEPTIVE = {
    "deceptive.py:HiddenCoin": hidden_coin,
    "deceptive.py:ClosureMaze": closure_maze,
    "deceptive.py:GlobalWell": global_well,
    "deceptive.py:HiddenVelocity": hidden_velocity,
    "deceptive.py:NoisySensor": noisy_sensor,
    "deceptive.py:LateSeason": late_season,
    "deceptive.py:LateTarget": late_target,
    "deceptive.py:Wear": wear,
    "deceptive.py:FarPrize": far_prize,
    "deceptive.py:FarPrize5": far_prize_5,
    "deceptive.py:WeakMotor": weak_motor,
    "deceptive.py:WeakThrusters": weak_thrusters,
    "deceptive.py:RareLoss": rare_loss,
    "deceptive.py:RareSurge": rare_surge,
}
