"""Output that survives an encoding without Greek, such as that of a redirection on Windows."""

import codecs
import io
import sys
import unicodedata

_SIGNS = {
    "−": "-",
    "≤": "<=",
    "≥": ">=",
    "±": "+/-",
    "×": "x",
    "′": "'",
    "←": "<",
    "→": ">",
    "↑": "^",
    "↓": "v",
}


def spell_out_what_cannot_be_encoded() -> None:
    codecs.register_error("rlplug", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="rlplug")


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    sign = error.object[error.start]
    if (name := unicodedata.name(sign, "")).startswith("GREEK"):
        word = name.partition("LETTER ")[2].lower().replace("lamda", "lambda")
        return word.title() if sign.isupper() else word, error.start + 1
    return _SIGNS.get(sign) or ascii(sign)[1:-1], error.start + 1
