"""Keeps passwords and keys, which arrive as options, out of all that rlplug writes or shows."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

PLACEHOLDER = "<secret>"
_SECRET_NAME = re.compile(
    r"(^|_)(secret|password|passwd|passphrase|credentials?|authorization)s?$|^token$"
    r"|(^|_)(api|access|auth|bearer|client|licen[cs]e|private|secret|session)_?(key|token)$"
)
_KEY_NAME = re.compile(r"(^|_)(key|token|auth|pwd)$")
_LOOKS_RANDOM = re.compile(r"(?=.*\d)\S{12,}")
_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@|[?&]\w*(?:key|token|password|secret)=([^&\s]+)")
_SHORTEST = 4
"""A shorter text could not be told from the words around it."""

_texts: set[str] = set()


def is_secret(name: str, value: Any) -> bool:
    """Whether the option holds a secret. If so, `scrubbed` hides it from now on."""
    found = list(_secrets_in(name, value))
    _texts.update(text for text in found if len(text) >= _SHORTEST)
    return bool(found)


def notice(settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        is_secret(name, value)


def scrubbed(text: str) -> str:
    for secret in sorted(_texts, key=len, reverse=True):
        text = text.replace(secret, PLACEHOLDER)
    return text


def _secrets_in(name: str, value: Any) -> Iterator[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
    if hasattr(value, "get_secret_value"):
        yield str(value.get_secret_value())
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _secrets_in(name if _SECRET_NAME.search(name) else str(key), part)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _secrets_in(name, part)
    elif isinstance(value, str) and value not in ("", PLACEHOLDER):
        if _SECRET_NAME.search(name) or (_KEY_NAME.search(name) and _LOOKS_RANDOM.fullmatch(value)):
            yield value
        else:
            yield from (found[1] or found[2] for found in _IN_URL.finditer(value))
    # A small number called `secret` is what a guessing game hides.
    elif type(value) is int and _SECRET_NAME.search(name) and not name.endswith("secret"):
        yield str(value)
