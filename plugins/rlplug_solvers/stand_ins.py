"""The older kinds of generator, drawing from a `Script` too."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rlplug_solvers.script import Script

_SAME_NAME = (
    "random",
    "uniform",
    "normal",
    "standard_normal",
    "lognormal",
    "exponential",
    "poisson",
    "binomial",
)
_OF_PYTHON = (
    "random",
    "uniform",
    "gauss",
    "normalvariate",
    "expovariate",
    "randint",
    "randrange",
    "choice",
    "choices",
)


def _as_in_old_numpy(script: Script) -> dict[str, Any]:
    def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        drawn = script.integers(low, high, size, dtype)
        return drawn if np.ndim(drawn) or dtype is not int else int(drawn)

    return {
        name: getattr(script, name) for name in (*_SAME_NAME, "choice", "multivariate_normal")
    } | {
        "random_sample": script.random,
        "rand": lambda *shape: script.random(shape or None),
        "randn": lambda *shape: script.normal(size=shape or None),
        "randint": randint,
    }


class OldNumpy(np.random.RandomState):
    def __init__(self, script: Script) -> None:
        super().__init__(0)
        vars(self).update(_as_in_old_numpy(script))


class Python(random.Random):
    def __init__(self, script: Script) -> None:
        super().__init__(0)
        self._script = script

    def random(self) -> float:
        return float(self._script.random())

    def getrandbits(self, k: int, /) -> int:
        return int(self.random() * 2**k) if k <= 24 else super().getrandbits(k)

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return float(self._script.normal(mu, sigma))

    normalvariate = gauss


class StandIns:
    def __init__(self, script: Script) -> None:
        self._script, self._old, self._python = script, OldNumpy(script), Python(script)
        self._both = OldNumpy(script)
        vars(self._both).update(integers=script.integers)
        self._globals = [(np.random, name, one) for name, one in vars(self._old).items()]
        self._globals += [(random, name, getattr(self._python, name)) for name in _OF_PYTHON]

    def of(self, value: Any) -> Any:
        """None for what is no generator, or one of the user's own kind."""
        kinds = {
            np.random.Generator: self._script,
            np.random.RandomState: self._old,
            random.Random: self._python,
        }
        # The stand-in of the old Gym gives a Generator that has the old methods too.
        return self._both if type(value).__name__ == "OldGenerator" else kinds.get(type(value))

    @contextmanager
    def for_global_functions(self) -> Iterator[None]:
        """np.random.normal, random.random and their like have no generator to replace."""
        usual = [(module, name, getattr(module, name)) for module, name, _ in self._globals]
        try:
            for module, name, function in self._globals:
                setattr(module, name, function)
            yield
        finally:
            for module, name, function in usual:
                setattr(module, name, function)
