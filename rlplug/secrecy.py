"""Keeps passwords and keys, which arrive as options, out of all that rlplug writes or shows."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

PLACEHOLDER = "<secret>"
_SURELY = re.compile(
    r"(^|_)(password|passwd|passphrase|pwd|credentials?|authorization)s?$|\w_(pass|secret)$"
    r"|(^|_)(api|access|auth|bearer|client|licen[cs]e|private|secret|session)_?(key|token)$"
)
_LIKELY, _PERHAPS = (
    re.compile(r"^(auth|secret|token)$"),
    re.compile(r"(^|_)(key|token|auth|secret)$"),
)
_LOOKS_RANDOM = re.compile(r"(?=.*(\d|[a-z].*[A-Z]|[A-Z].*[a-z].*[A-Z]))\S{12,}|\S{24,}")
_IN_TEXT = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@|://([^/\s:@]{12,})@|[?&]\w*(?:key|token)=([^&\s]+)"
    r"|(?:password|passwd|pwd|secret|api_?key)\s*=\s*([^&;\s]+)"
    r"""|(?:password|passwd|pwd|secret|api_?key|token)["']\s*:\s*["']([^"']+)""",
    re.IGNORECASE,
)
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


def slow_hash(text: str) -> str:
    """For what depends on a secret, which a quick hash would let a guesser find."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(errors="replace"), b"rlplug", 200_000).hex()[
        :20
    ]


def _secrets_in(name: str, value: Any) -> Iterator[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
    if hasattr(type(value), "get_secret_value"):
        yield str(value.get_secret_value())
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from _secrets_in(inner_name(name, key), part)
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _secrets_in(name, part)
    elif type(value) is int and _SURELY.search(name) and not name.endswith(("_pass", "_secret")):
        yield str(value)
    elif isinstance(value, str) and value not in ("", PLACEHOLDER):
        # A game has tokens, keys and secrets too, but short or readable ones.
        if (
            _SURELY.search(name)
            or (_LIKELY.search(name) and len(value) >= 6)
            or (_PERHAPS.search(name) and _LOOKS_RANDOM.fullmatch(value))
        ):
            yield value
        else:
            yield from (found[found.lastindex or 0] for found in _IN_TEXT.finditer(value))


def inner_name(name: str, key: Any) -> str:
    """What an entry of the option `name` is judged by. All that credentials hold is secret."""
    return f"{key}_password" if _SURELY.search(name) else str(key)
