"""The random generators that an environment draws from, besides Gymnasium's `np_random`."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import gymnasium
import numpy as np

from rlplug.core.attributes import Entries, Path, layers_of, walk
from rlplug.core.capabilities import Env
from rlplug.core.spaces import leaves
from rlplug.core.state import seeded_globals, set_state, state_of

Source = np.random.Generator | np.random.RandomState | Random
MAX_SEARCHED = 64
"""A container with more entries holds data, and is not searched for generators."""


def own_generators(env: Any, in_spaces: bool) -> list[Source]:
    """Those in the attributes of the environment and its wrappers, and in what these hold."""
    layers = [*layers_of(env), env.unwrapped]
    found = {
        id(value): value
        for layer in layers
        for _, value in walk(vars(layer).items(), _holding)
        if isinstance(value, Source)
    }
    for space in vars(env.unwrapped).values() if in_spaces else ():
        for leaf in leaves(space) if isinstance(space, gymnasium.Space) else ():
            found[id(leaf.np_random)] = leaf.np_random
    return list(found.values())


def _holding(path: Path, value: Any) -> Entries | None:
    if len(path) > 2 or isinstance(
        value, Source | gymnasium.Space | gymnasium.Env | type | ModuleType
    ):
        return None
    if isinstance(value, FunctionType | BuiltinFunctionType | MethodType):
        return _captured_by(value).items()
    if isinstance(value, list | tuple):
        value = dict(enumerate(value[: MAX_SEARCHED + 1]))
    inner = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return inner.items() if len(inner) <= MAX_SEARCHED else None


def _captured_by(function: Any) -> dict[Any, Any]:
    """What `lambda: rng.random()` or `rng.random` holds, unless that is a global generator."""
    held = {"self": getattr(function, "__self__", None)}
    for number, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):  # An empty cell.
            held[str(number)] = cell.cell_contents
    shared = (np.random.mtrand._rand, cast(Any, random)._inst)
    return {name: one for name, one in held.items() if not any(one is other for other in shared)}


def reseed(source: Source, seed: int) -> None:
    if isinstance(source, np.random.Generator):
        source.bit_generator.state = type(source.bit_generator)(seed).state
    else:
        source.seed(seed % 2**32)


class _Torch:
    def seed(self, seed: int) -> None:
        sys.modules["torch"].default_generator.manual_seed(seed)

    def getstate(self) -> Any:
        return sys.modules["torch"].get_rng_state().numpy()

    def setstate(self, state: Any) -> None:
        sys.modules["torch"].set_rng_state(sys.modules["torch"].tensor(state))


def held_in_common(env: Env) -> dict[str, Any]:
    """What lies in its class and in those of the user's that it builds on, and in their modules."""
    held: dict[str, Any] = {}
    for kind in reversed(type(env.unwrapped).__mro__):
        if not kind.__module__.startswith(("builtins", "typing", "gymnasium.", "rlplug.")):
            held |= {**getattr(sys.modules.get(kind.__module__), "__dict__", {}), **vars(kind)}
    return held


def shared_generators(env: Env) -> dict[str, Any]:
    """Those that all copies in a process would draw from: the global ones, and its module's."""
    held = held_in_common(env)
    return {
        "np.random": np.random.mtrand._rand,
        "random": random,
        **({"torch": _Torch()} if "torch" in sys.modules else {}),
        **{name: value for name, value in held.items() if isinstance(value, Source)},
    }


def lend_numpy(bits: Any = None) -> Any:
    """Give `np.random` this bit generator, and return its last. It loses a spare normal number."""
    module: Any = np.random
    before = module.get_bit_generator()
    module.set_bit_generator(bits or before)
    return before


class Borrowed:
    """Within this block, the shared generators that are named hold one copy's own streams."""

    def __init__(self, env: Env, names: Iterable[str]) -> None:
        self.sources = {n: source for n, source in shared_generators(env).items() if n in names}
        self._states = {name: state_of(source) for name, source in self.sources.items()}
        # Exchanging NumPy's bit generator is far quicker than copying its state.
        self._bits: Any = self._states.pop("np.random", None) and np.random.MT19937(0)

    def __enter__(self) -> None:
        if self._bits:
            self._bits = lend_numpy(self._bits)
        for name, ours in self._states.items():
            self._states[name] = state_of(source := self.sources[name])
            set_state(source, ours)

    def __exit__(self, *_: object) -> None:
        self.__enter__()


@contextmanager
def seeded_entropy(seed: int) -> Iterator[None]:
    """A generator that is made without a seed, as `self.np_random` is, gets one from `seed`.

    NumPy has no public way to do that. A test holds that this one works.
    """
    module: Any = np.random.bit_generator
    before, module.randbits = module.randbits, Random(seed).getrandbits
    try:
        with seeded_globals(seed):
            yield
    finally:
        module.randbits = before
