"""Options that hold several things, as one types them after `--env-set`."""

import re
from typing import Any

from pydantic import BeforeValidator


def _words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    parts = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", value)]
    pairs = {role.strip(): name.strip() for role, equals, name in parts if equals}
    if len(pairs) < len(parts):
        raise ValueError("write ROLE=NAME once for each role, with commas between them")
    return pairs


WORDS = BeforeValidator(_words)
"""Reads `one,two` as a list."""
PAIRS = BeforeValidator(_pairs)
"""Reads `role=name,role=name` as a dict."""
