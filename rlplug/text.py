"""Users' files, as bytes, text, TOML or CSV, with errors that name the file."""

import csv
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rlplug.errors import InputError

_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?![\d.]+$)")


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def decode(data: bytes, path: str | Path) -> str:
    from bs4.dammit import UnicodeDammit

    if not data:
        return ""  # Beautiful Soup would warn that it replaced characters.
    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text = read.unicode_markup
    # Any other encoding is the guess of a detector that happens to be installed.
    known = str(read.original_encoding).startswith(("utf-", "cp1252"))
    if text is None or "\0" in text or not known or read.contains_replacement_characters:
        raise InputError(f"{path} is not a text file. Save it as plain text, in UTF-8.")
    return text


def read_text(path: str | Path) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252."""
    return decode(read_bytes(path), path)


def parse_toml(text: str, path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(inert, row) for row in rows)
