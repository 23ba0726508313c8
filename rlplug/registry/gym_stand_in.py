"""Where the old package `gym` is not installed, its name imports Gymnasium."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from rlplug.registry.gym_wrappers import BY_MODULE


class OldGenerator(np.random.Generator):
    """Gym's `np_random` was a RandomState, and later a Generator. Classes call both's methods."""

    def rand(self, *shape: int) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape or None)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.integers(low, high, size, dtype)

    def random_sample(self, size: Any = None) -> Any:
        return self.random(size)

    def seed(self, seed: int | None = None) -> None:
        self.bit_generator.state = np.random.PCG64(seed).state

    def __reduce__(self) -> tuple[Any, ...]:
        return OldGenerator, (self.bit_generator,)


def np_random(seed: int | None = None) -> tuple[OldGenerator, Any]:
    sequence = np.random.SeedSequence(seed)
    return OldGenerator(np.random.PCG64(sequence)), sequence.entropy


class _StandIn:
    """The last finder on the path, so that a real `gym` comes first."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name.partition(".")[0] != "gym" or (
            "." in name and not hasattr(sys.modules["gym"], "stands_in")
        ):
            return None
        return ModuleSpec(name, self, is_package=True) if find_spec(_successor(name)) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        real = importlib.import_module(_successor(module.__name__))

        def forward(name: str) -> Any:
            value = getattr(real, name)
            inner = isinstance(value, ModuleType) and value.__name__ == f"{real.__name__}.{name}"
            return importlib.import_module(f"{module.__name__}.{name}") if inner else value

        public = getattr(real, "__all__", [name for name in vars(real) if name[0] != "_"])
        vars(module).update(
            __getattr__=forward, __all__=public, __file__=real.__file__, stands_in=True
        )
        vars(module).update(BY_MODULE.get(module.__name__, {}))
        if module.__name__ == "gym.utils.seeding":
            vars(module).update(np_random=np_random)


def _successor(name: str) -> str:
    return "gymnasium" + name.removeprefix("gym")


_FINDER: Any = _StandIn()


def let_gym_be_imported() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)
