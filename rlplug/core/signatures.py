"""The parameters of users' functions."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """Annotations are not evaluated, since they may name what only a type checker imports."""
    how: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        how["annotation_format"] = Format.STRING
    try:
        return inspect.signature(function, **how).parameters
    except ValueError:  # One that is written in C may state none.
        return {}
