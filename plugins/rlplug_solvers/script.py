"""A NumPy generator whose draws are the quantiles of numbers that the solver chooses."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

MAX_COUNT = 200
"""Counts with a larger mean are drawn as usual, since their quantiles take long to find."""
_quantile = NormalDist().inv_cdf
_SCALARS = (int, float, np.floating, np.integer)


class Script(np.random.Generator):
    """Each draw takes the next number of `point`, and keeps its true distribution.

    Other distributions, and draws past the end of `point`, come from the bit generator.
    `choice` and `multivariate_normal` call the methods here.
    """

    def __init__(self) -> None:
        super().__init__(np.random.PCG64(0))
        self.point: Any = np.zeros(0)
        self.taken = self.most = 0

    def _next(self, size: Any, *parameters: Any) -> Any:
        single = size is None and all(isinstance(one, _SCALARS) for one in parameters)
        if single and (place := self.taken) < len(self.point):
            self.taken += 1
            return self.point.item(place)
        shape = np.broadcast(*parameters, 0).shape if size is None else size
        count = int(shape) if isinstance(shape, _SCALARS) else math.prod(shape)
        self.taken += count
        if self.taken > len(self.point):
            self.most = max(self.most, self.taken)
            drawn = np.asarray(super().random(shape))
        else:
            drawn = self.point[self.taken - count : self.taken].reshape(shape).copy()
        return drawn.item() if size is None and not drawn.ndim else drawn

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None or dtype is not np.float64:
            return super().random(size, dtype, out)
        return self._next(size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        if isinstance(share := self._next(size, low, high), float):
            return float(low) + (float(high) - float(low)) * share
        return np.asarray(np.asarray(low, float) + np.subtract(high, low, dtype=float) * share)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None or dtype is not np.float64:
            return super().standard_normal(size, dtype, out)
        return self.normal(size=size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if isinstance(share := self._next(size, loc, scale), float):
            return float(loc) + float(scale) * _quantile(share)
        from scipy.special import ndtri

        return np.asarray(np.asarray(loc) + np.asarray(scale) * ndtri(share))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        drawn = self.normal(mean, sigma, size)
        return math.exp(drawn) if isinstance(drawn, float) else np.asarray(np.exp(drawn))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        if isinstance(share := self._next(size, scale), float):
            return -float(scale) * math.log1p(-share)
        return np.asarray(-np.asarray(scale) * np.log1p(-share))

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        if isinstance(low, int) and isinstance(high, int) and size is None:
            if 0 < (count := high - low + endpoint) < 2**31:
                return np.dtype(dtype).type(low + int(count * self._next(None)))
            return super().integers(low, high, size, dtype, endpoint)
        span = np.subtract(high, low, dtype=float) + endpoint
        if not ((span > 0) & (span < 2**31)).all():
            return super().integers(low, high, size, dtype, endpoint)
        drawn = np.asarray(low + np.floor(span * self._next(size, low, high))).astype(dtype)
        return drawn[()] if size is None else drawn

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        if not _all(lambda mean: 0 <= mean <= MAX_COUNT, lam):
            return super().poisson(lam, size)
        return _each(_poisson, self._next(size, lam), lam)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if not (_all(lambda tries: 0 <= tries <= MAX_COUNT, n) and _all(lambda c: 0 <= c <= 1, p)):
            return super().binomial(n, p, size)
        return _each(_binomial, self._next(size, n, p), n, p)


def _all(holds: Callable[[Any], bool], values: Any) -> bool:
    return (
        holds(values)
        if isinstance(values, _SCALARS)
        else all(map(holds, np.ravel(values).tolist()))
    )


def _each(quantile: Callable[..., int], shares: Any, *parameters: Any) -> Any:
    if isinstance(shares, float):
        return quantile(shares, *map(float, parameters))
    counts = [quantile(*map(float, one)) for one in np.broadcast(shares, *parameters)]
    return np.array(counts).reshape(shares.shape)


def _poisson(share: float, mean: float) -> int:
    count, chance = 0, math.exp(-mean)
    while (share := share - chance) > 0 and (chance > 1e-18 or count < mean):
        count += 1
        chance *= mean / count
    return count


def _binomial(share: float, tries: float, success: float) -> int:
    if success > 0.5:
        return int(tries) - _binomial(1 - share, tries, 1 - success)
    count, chance, odds = 0, (1 - success) ** tries, success / (1 - success)
    while (share := share - chance) > 0 and count < tries:
        count += 1
        chance *= odds * (tries - count + 1) / count
    return count
