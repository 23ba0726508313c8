"""The best expected discounted return of each class, from its equations and never by stepping it.

Where γ < 1 the horizon is infinite, even if the class truncates. `PROBLEMS` gives a function for
the optimum, and `DECEPTIVE` one for a range (low, high) that holds it.
"""

import numpy as np
from scipy.stats import gamma, poisson

from suite import methods
from suite.finite import KeyDoor
from suite.ranges import DECEPTIVE

__all__ = ["DECEPTIVE", "PROBLEMS"]


def _capped_poisson(mean, cap):
    """The law of min(N, cap)."""
    return np.append(poisson.pmf(np.arange(cap), mean), poisson.sf(cap - 1, mean))


def inventory():
    moves, rewards = np.zeros((41, 21, 41)), np.zeros((41, 21))
    sales = [_capped_poisson(6, held) for held in range(41)]
    for stock, order in np.ndindex(41, 21):
        held = min(stock + order, 40)
        sold = sales[held] @ np.arange(held + 1)
        moves[stock, order, : held + 1] = sales[held][::-1]
        cost = 2000 * (order > 0) + 300 * order + 50 * (held - sold) + 1500 * (6 - sold)
        rewards[stock, order] = -cost
    return float(methods.policy_iteration(moves, rewards, 0.99)[0][0])


def gambler():
    """Bold play is best with an unfavourable coin (Dubins and Savage)."""
    capital, alive, won = 37, 1.0, 0.0
    for _ in range(100):
        if capital >= 50:
            capital, won, alive = 2 * capital - 100, won + 0.4 * alive, 0.6 * alive
        else:
            capital, alive = 2 * capital, 0.4 * alive
    return won


def river_swim():
    moves, rewards = np.zeros((6, 2, 6)), np.zeros((6, 2))
    moves[range(6), 0, [0, 0, 1, 2, 3, 4]] = 1
    moves[:, 1] = 0.1 * np.eye(6, k=-1) + 0.6 * np.eye(6) + 0.3 * np.eye(6, k=1)
    moves[0, 1, 0], moves[5, 1, 4:] = 0.7, (0.7, 0.3)
    rewards[0, 0], rewards[5, 1] = 5, 0.3 * 10_000
    return float(methods.policy_iteration(moves, rewards, 0.95)[0][0])


def deep_sea():
    """The treasure, less twenty moves to the right."""
    return 1 - 20 * (0.01 / 20)


def _lot(requests, returns):
    """The law of a lot's cars in the evening, and its mean takings, by its cars in the morning."""
    renting, returning = np.zeros((2, 21, 21))
    for cars in range(21):
        renting[cars, : cars + 1] = _capped_poisson(requests, cars)[::-1]
        returning[cars, cars:] = _capped_poisson(returns, 20 - cars)
    return renting @ returning, 10 * (np.arange(21) - renting @ np.arange(21))


def car_rental_arrays():
    (first, takings1), (second, takings2) = _lot(3, 3), _lot(4, 2)
    moves, rewards = np.zeros((441, 11, 441)), np.zeros((441, 11))
    for i, j, action in np.ndindex(21, 21, 11):
        moved = max(-j, min(action - 5, i))
        m, n = min(i - moved, 20), min(j + moved, 20)
        moves[21 * i + j, action] = np.outer(first[m], second[n]).ravel()
        rewards[21 * i + j, action] = takings1[m] + takings2[n] - 2 * abs(moved)
    return moves, rewards


def car_rental():
    return float(methods.policy_iteration(*car_rental_arrays(), 0.9)[0][21 * 10 + 10])


def key_door():
    """The shortest walk to the key with the door shut, then the shortest to the goal."""
    tiles = np.array([list(row) for row in KeyDoor.MAP])

    def distance(reached, goal, barred):
        for steps in range(tiles.size):
            if reached[tiles == goal].any():
                return steps
            around = [np.roll(reached, by, axis) for by in (-1, 1) for axis in (0, 1)]
            reached = np.any(around, axis=0) & ~np.isin(tiles, list(barred))
        raise ValueError(f"No walk leads to {goal}.")

    start = np.zeros(tiles.shape, bool)
    start[1, 1] = True
    return 0.99 ** (distance(start, "K", "#~D") + distance(tiles == "K", "G", "#~") - 1)


def optical_trap():
    """Solved in units of 100 nm, in which k x²/2 is 5e-21 J."""
    decay = np.exp(-0.2)
    noise = 1.380649e-23 * 295 / 1e-6 * (1 - decay**2) / 1e-14
    return 5e-21 * methods.regulator(decay, 1 - decay, 1.0, 0.02, noise, 4 / 3)


def reactor():
    """The state is (vat − 293, jacket − 283, 1), and the action is in units of 1e8 W.

    Completing the square, cooling costs 4e5 (u − u₀)² + 4e4 − 4e5 u₀² for u = cooling/1e8 − 4.
    """
    u0 = -1e4 / (2 * 4e5)
    a = np.array([[0.92, 0.1, 0], [0.2, 0.8, -0.5 * u0], [0, 0, 1]])
    q = np.diag([2, 0, 0.4 - 4 * u0**2])
    start = np.outer([1, 0, 1], [1, 0, 1]) + np.diag([3, 0, 0])
    noise = np.diag([0.04, 0, 0])
    return 1e5 * methods.regulator(a, [[0], [-0.5], [0]], q, 4.0, noise, start, 0.98)


def two_carts():
    dt, eye = 0.1, np.eye(2)
    velocity = np.hstack([dt * 2 * np.array([[-1, 1], [1, -1]]), (1 - dt * 0.05) * eye])
    a = np.vstack([np.eye(2, 4) + dt * velocity, velocity])
    b = [[dt**2], [0], [dt], [0]]
    start = np.diag([1, 1, 0.25, 0.25]) / 3
    return methods.regulator(a, b, np.diag([1, 1, 0.1, 0.1]), 0.2, np.zeros((4, 4)), start)


def heated_rod():
    eye = np.eye(50)
    difference = np.diff(eye, axis=0)
    a = eye - 0.3 * difference.T @ difference
    return methods.regulator(a, eye[:, 5::10], eye, 2 * np.eye(5), 0.05**2 * eye, 1 / 3 + eye / 12)


def docking():
    a, b = np.array([[1, 0.2], [0, 1]]), np.array([[0.02], [0.2]])
    p, gusts = np.diag([20.0, 10.0]), 0.0
    for _ in range(25):
        gusts += 0.04**2 * p[1, 1]
        p, _ = methods.backup(a, b, 0, np.eye(1), p, 1)
    return -float(gusts + p[0, 0] * (9 + 1 / 3) + p[1, 1] / 12)


def double_well(points=1201, actions=201):
    grid, force = np.linspace(-2, 2, points), np.linspace(-2, 2, actions)
    x = grid[:, None]
    rewards = -0.05 * ((x - 1) ** 2 + 0.5 * force**2)
    means = x + 0.05 * (force - 4 * x * (x**2 - 1))
    values, _ = methods.noisy_line(grid, rewards, means, 0.5 * 0.05**0.5, 0.99)
    return float(np.interp(-1, grid, values))


def fishery(points=801, actions=451):
    """On a grid of the logarithm of the stock, in which the noise adds."""
    grid, share = np.linspace(np.log(1e3), np.log(2e5), points), np.linspace(0, 0.9, actions)
    stock = np.exp(grid)[:, None]
    catch, left = share * stock, (1 - share) * stock
    rewards = 1800 * catch / (1 + catch / 40_000) - 5e6 * share
    means = np.log(1.6 * left / (1 + 0.6 * left / 50_000)) - 0.15**2 / 2
    values, _ = methods.noisy_line(grid, rewards, means, 0.15, 0.95)
    return float(np.interp(np.log(12_000), grid, values))


def _midpoints(low, high, points):
    return low + (high - low) * (np.arange(points) + 0.5) / points


def whirlpool(points=400):
    """Seen from the water, n strokes reach a disc of radius 0.08 n. The shore cannot help."""
    start = _midpoints(-1.5, -1, points)[:, None] + 1j * _midpoints(-0.5, 0.5, points)
    afloat, steps = np.ones(start.shape, bool), 0.0
    for n in range(1, 100):
        steps += afloat.mean()
        afloat &= np.abs(start * np.exp(0.04j * n) - (0.8 + 0.8j)) > 0.25 + 0.08 * n
        if not afloat.any():
            break
    return -float(steps)


def parking(points=400):
    """For n pushes of a given sum, the furthest position comes from pushing forward first.

    The nearest is its mirror image, and the positions between are 0.01 apart, so one of them is
    in the bay if their span meets it. The limits on the state are too far away to help.
    """
    x, v = _midpoints(-2, -1, points), _midpoints(-0.5, 0.5, points)
    moving, cost = np.ones((points, points), bool), 0.0
    for n in range(1, 100):
        cost += 0.99 ** (n - 1) * moving.mean()
        levers = 0.01 * (np.arange(n, 0, -1) - 0.5)
        for total in range(max(-n, -7), min(n, 7) + 1):
            pushes = np.clip(total + n - 2 * np.arange(n), 0, 2) - 1
            rows = np.abs(v + 0.1 * total) <= 0.15
            coast = x + 0.1 * n * v[rows, None]
            furthest, nearest = coast + levers @ pushes, coast + levers @ pushes[::-1]
            moving[rows] &= (furthest < -0.15) | (nearest > 0.15)
        if not moving.any():
            break
    return -float(cost)


def thermostat(points=701):
    grid, on = np.linspace(12, 26, points), np.arange(2)
    celsius, mode = np.tile(grid, 2)[:, None], np.repeat(on, points)[:, None]
    rewards = -(0.5 * (celsius - 20) ** 2 + 0.3 * on + 2 * (on != mode))
    means = celsius + 0.04 * (10 - celsius) + 0.9 * on
    values, _ = methods.noisy_line(grid, rewards, means, 0.15, 0.99, modes=on)
    return float(np.interp(16, grid, values[:points]))


def pest_control():
    """Linear and quadratic in the logarithms of the two populations."""
    a, start = [[0.97, -0.25], [0.2, 0.92]], np.diag([0.64, 0.25]) / 3
    noise = 0.08**2 * np.eye(2)
    return methods.regulator(a, [[0], [0.5]], np.diag([1, 0.3]), 1.0, noise, start, 0.97)


def tumbler():
    """Tumbling keeps |m|, and the weight of m₃² is chosen so that the cost to go is p|m|² + c."""
    kept = 0.99 * 0.98**2
    p = 1 / (1 - kept)
    assert np.isclose((0.2 * kept * p) ** 2 / (1 + 0.2**2 * kept * p), 8.424407, rtol=1e-6)
    return -p * (1 + 99 * 3 * 0.03**2)


def levitator():
    """In millimetres, from the set point."""
    dt, pull = 2e-3, np.array([1635 * 2e-3, 1.0])
    a, b = np.array([[1, 0] + dt * pull, pull]), -24_500 * dt * np.array([[dt], [1]])
    noise = 0.2**2 * np.outer([dt, 1], [dt, 1])
    return methods.regulator(a, b, np.diag([1, 0]), 10.0, noise, np.diag([0.25 / 3, 0]))


def reservoir():
    """Volumes in steps of 200,000 cubic metres. An action is the volume that is left."""
    volume = np.linspace(0, 8e7, 401)
    below = gamma.cdf(volume[:-1] + 1e5 - volume[:, None], 2.0, scale=4e6)
    inflow, released = np.diff(below, prepend=0, append=1), volume[:, None] - volume
    income = 400 * np.sqrt(released.clip(0)) * (0.6 + 0.4 * volume[:, None] / 8e7)
    income[(released < 0) | (released > 3e7)] = -np.inf
    values = np.zeros(len(volume))
    for _ in range(400):
        values = (income + 0.96 * inflow @ values).max(axis=1)
    return float(values[100])


def ferry():
    """Follows the front of all places that can be reached in so many steps, a cell for each."""
    turns, values = np.exp(1j * np.linspace(0, np.pi, 61)), []
    for start in np.linspace(-38, 38, 20):
        front, steps = np.array([start + 0j]), 0
        while np.abs(front - 200j).min() >= 15:
            moved = ((front + 4 * np.sin(np.pi * front.imag / 200))[:, None] + 5 * turns).ravel()
            # In each thin strip along the river, only the two ends can matter.
            moved = moved[np.lexsort((moved.real, strip := (8 * moved.imag).round()))]
            ends = np.flatnonzero(np.diff(np.sort(strip), prepend=-1, append=-1))
            front, steps = moved[np.append(ends[:-1], ends[1:] - 1)], steps + 1
        values.append(-(1 - 0.99**steps) / 0.01)
    return float(np.mean(values))


PROBLEMS = {
    "finite.py:Inventory": inventory,
    "finite.py:Gambler": gambler,
    "finite.py:RiverSwim": river_swim,
    "finite.py:DeepSea": deep_sea,
    "finite.py:CarRental": car_rental,
    "finite.py:KeyDoor": key_door,
    "linear.py:OpticalTrap": optical_trap,
    "linear.py:Reactor": reactor,
    "linear.py:TwoCarts": two_carts,
    "linear.py:HeatedRod": heated_rod,
    "linear.py:Docking": docking,
    "nonlinear.py:DoubleWell": double_well,
    "nonlinear.py:Fishery": fishery,
    "nonlinear.py:Whirlpool": whirlpool,
    "nonlinear.py:Parking": parking,
    "nonlinear.py:Thermostat": thermostat,
    "nonlinear.py:PestControl": pest_control,
    "nonlinear.py:Tumbler": tumbler,
}
