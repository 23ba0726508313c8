"""Values as people type them on a command line."""

import ast
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

from rlplug.errors import InputError

_COUNT = re.compile(r"(-?\d[\d_]*\.?\d*(?:e\+?\d{1,2})?)([km]?)", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Typed(str):
    """Text from a command line. The option that receives it decides whether it stays text."""


def parse_count(text: Any, name: str = "a count", least: int = 0) -> int:
    """A whole number from `50000`, `50_000`, `5e4`, `50k` or `2M`."""
    if found := _COUNT.fullmatch(str(text).strip()):
        count = (
            Decimal(found[1].replace("_", "")) * {"": 1, "k": 10**3, "m": 10**6}[found[2].lower()]
        )
        if count == int(count) and least <= count < 2**63:
            return int(count)
    raise InputError(
        f"{name} must be a whole number of at least {least}, such as 500, 50k or 2M, not {text}."
    )


def parse_value(value: Any) -> Any:
    """The number, truth value or list that typed text spells, else the text itself."""
    if not isinstance(value, Typed):
        return value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    try:
        return ast.literal_eval(value)
    except (SyntaxError, ValueError, TypeError):
        return str(value)


def as_list(things: Iterable[Any]) -> list[Any]:
    """One name or path counts as a list of one."""
    return [things] if isinstance(things, str | Path) else list(things)


def one_or_more(things: Any) -> list[Any]:
    """Anything but a list or a tuple counts as a list of one."""
    return list(things) if isinstance(things, list | tuple) else [] if things is None else [things]


def split_values(text: str) -> list[str]:
    """Splits at the commas that no bracket or quote encloses."""
    values, depth, quote = [""], 0, ""
    for sign in text:
        if sign == quote or (sign in "'\"" and not quote):
            quote = "" if quote else sign
        elif not quote:
            depth += (sign in "([{") - (sign in ")]}")
        if sign == "," and not depth and not quote:
            values.append("")
        else:
            values[-1] += sign
    return [value.strip() for value in values]
