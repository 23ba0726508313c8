"""Takes hold of an environment's chance, so that a step can be repeated and averaged well."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.script import Script
from rlplug_solvers.signals import Restart
from rlplug_solvers.signatures import signature
from rlplug_solvers.stand_ins import StandIns

MAX_WIDTH, MAX_WIDENINGS, PLAIN_POINTS = 512, 4, 64
TAIL_SHARE, TAIL_DEPTH = 0.25, 14.0
"""That share of the scenarios has a draw in a tail, spread evenly over that many e-folds."""
_MIXER = 0x9E3779B97F4A7C15F39CC0605CEDC835


@dataclass(frozen=True)
class Scenarios:
    """Each fixes all that a step draws: by a point for the `Script`, and a seed for the rest."""

    points: Floats
    seeds: Ints
    weights: Floats

    def __len__(self) -> int:
        return len(self.seeds)

    def __getitem__(self, rows: Any) -> "Scenarios":
        return Scenarios(self.points[rows], self.seeds[rows], self.weights[rows])

    def for_each(self, count: int) -> "Scenarios":
        """All of them for each of `count` pairs, as `np.repeat` lists those."""
        return self[np.tile(np.arange(len(self)), count)]

    @staticmethod
    def joined(*parts: "Scenarios") -> "Scenarios":
        columns = zip(*((p.points, p.seeds, p.weights) for p in parts), strict=True)
        return Scenarios(*map(np.concatenate, columns))


class Noise:
    """What `step`, or `reset`, is known to draw. It outlives a `Restart`."""

    def __init__(self) -> None:
        self.width = 0
        self.seeded: set[int] = set()
        """The places, among the `Sources`, of the generators that no script reaches."""
        self.widenings = 0

    def __bool__(self) -> bool:
        return bool(self.width or self.seeded)

    def independent(self, count: int, rng: np.random.Generator) -> Scenarios:
        points = rng.random((count, self.width)).clip(1e-15)
        return Scenarios(points, rng.integers(2**31, size=count), np.ones(count))

    def even(self, count: int, rng: np.random.Generator, tails: bool = False) -> Scenarios:
        """A scrambled Sobol set. With `tails`, rare draws come often, and weigh little."""
        if not self.width:
            return self.independent(count, rng)
        from scipy.stats.qmc import Sobol

        bits = max(count - 1, 1).bit_length()
        points = Sobol(self.width, rng=rng).random_base2(bits)[:count] + 2.0**-31
        weights = np.ones(count)
        if tails:
            points, weights = _with_tails(points)
        return Scenarios(points, rng.integers(2**31, size=count), weights)

    def blocks(self, rng: np.random.Generator) -> Iterator[Scenarios]:
        """Sets of 2, 2, 4, 8, … scenarios, which are even also when they are pooled.

        Small ones have no room for tails. The later ones weigh more, since they alone have them.
        """
        from scipy.stats.qmc import Sobol

        for first, end in [(2, PLAIN_POINTS), (PLAIN_POINTS, 2**24)]:
            points, taken = Sobol(max(self.width, 1), rng=rng), 0
            while taken < end:
                block = self.independent(size := taken or first, rng)
                even = points.random(size) + 2.0**-31
                weights = block.weights / (16 if self.width else 1)
                taken = taken + size
                if first == PLAIN_POINTS:
                    even, weights = _with_tails(even) if self.width else (even, weights)
                yield Scenarios(even[:, : self.width], block.seeds, weights)

    def mirrored(self, scenarios: Scenarios, rng: np.random.Generator) -> Scenarios:
        """Their opposites. The mean of a pair has no error that is linear in the noise."""
        seeds = rng.integers(2**31, size=len(scenarios))
        return Scenarios(1 - scenarios.points, seeds, scenarios.weights)


def _with_tails(even: Floats) -> tuple[Floats, Floats]:
    """A change of variables, linear in the middle and exponential at both ends, with its slope."""
    edge = TAIL_SHARE / 2 / even.shape[1]
    decay = edge / TAIL_DEPTH
    slope, inward = 1 / (1 - 2 * edge + 2 * decay), np.minimum(even, 1 - even)
    shrink = np.exp(np.minimum(inward - edge, 0) / decay)
    warped = slope * (decay * shrink + np.maximum(inward - edge, 0))
    return np.where(even < 0.5, warped, 1 - warped), (slope * shrink).prod(axis=1)


class Sources:
    """The generators of one instance. The first is the script, which stands in where it can."""

    def __init__(self, env: Any, inquiry: rlplug.Inquiry) -> None:
        self._env, self._inquiry, self.script = env, inquiry, Script()
        self.stand_ins = StandIns(self.script)
        self.attach()

    def attach(self) -> None:
        held = rlplug.Attributes(self._env)
        self._env.unwrapped.np_random = (
            self.stand_ins.of(own := self._env.unwrapped.np_random) or own
        )
        for path, value in held.leaves():
            if stand_in := self.stand_ins.of(value):
                held.setter(path)(stand_in)
        others = [one for one in self._inquiry.generators(self._env) if one is not self.script]
        self._all = [self.script, *others]

    def load(self, noise: Noise, point: Floats, seed: int) -> None:
        self.script.point, self.script.taken = point, 0
        for place in noise.seeded:
            source, own = self._all[place], seed + place * 104_729
            if not isinstance(source, np.random.Generator):
                source.seed(own)
            elif type(bits := source.bit_generator) is np.random.PCG64:
                # Far quicker than to seed a new one.
                state: Any = {"state": (own + 1) ** 3 * _MIXER % 2**128, "inc": _MIXER}
                bits.state = {
                    "bit_generator": "PCG64",
                    "state": state,
                    "has_uint32": 0,
                    "uinteger": 0,
                }
            else:
                bits.state = type(bits)(own).state

    def states(self) -> list[Any]:
        self.script.most = 0
        return [_state_of(source) for source in self._all]

    def review(self, noise: Noise, before: list[Any]) -> None:
        """Restart if more was drawn since the `states` before than `noise` accounts for."""
        most = self.script.most
        if noise.width < most <= MAX_WIDTH and noise.widenings < MAX_WIDENINGS:
            noise.width, noise.widenings = most, noise.widenings + 1
            raise Restart
        pairs = enumerate(zip(before, self.states(), strict=False))
        if used := {place for place, (then, now) in pairs if then != now} - noise.seeded:
            noise.seeded |= used
            raise Restart


def _state_of(source: Any) -> Any:
    if isinstance(source, np.random.Generator):
        return repr(source.bit_generator.state)
    if isinstance(source, np.random.RandomState):
        state: Any = source.get_state(legacy=False)
        inner = state["state"]
        return (
            repr(inner) if "key" not in inner else (inner["pos"], inner["key"][0], state["gauss"])
        )
    return signature(source.getstate())
