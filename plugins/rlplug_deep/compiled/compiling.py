"""How kernels are compiled: as their module is imported, or else read from the cache."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numba.core.typing.collections  # First, so that others' fields keep our methods' names.
from numba.extending import overload_method

from rlplug_kernels.cache import keep_on_disk, sources_digest

T = TypeVar("T", bound=Callable[..., Any])
_jit: Any = numba.njit
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_NOTICE = "compiling the engine for small networks. This takes some seconds, and happens only once."


def kernel(signature: Any, allocates: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Unless it `allocates` arrays, it need not count references to any."""

    def compiled(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{sources_digest(Path(__file__).parent)}"
        dispatcher = _jit(**_OPTIONS, _nrt=allocates)(function)
        keep_on_disk(dispatcher, _NOTICE)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher

    return compiled


def part(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return _jit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)


def also_in_kernels(method: T) -> T:
    """A method of a named tuple that Python runs as it stands, and kernels compile."""
    typed = functools.wraps(method)(lambda *_, **__: method)
    overload_method(numba.types.BaseNamedTuple, method.__name__, strict=False)(typed)  # type: ignore[call-arg]
    return method
