"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

_PLAIN = re.compile(r"[\d.,e+-]*")
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,])\d{3}(?:(?:\1\d{3})+|(?:\1\d{3})*(?!\1)[.,]\d+)")
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_DATE = re.compile(r"\d+([-/.])\d\d?\1\d+|\d\d?[-.] ?[^\W\d]{3}\.?|[^\W\d]{3}[- ]\d\d")
_OTHER_MARK = {".": ",", ",": "."}


def currencies(text: str) -> set[str]:
    if _PLAIN.fullmatch(text):
        return set()
    return {sign for sign in text if unicodedata.category(sign) == "Sc"}


def decimal_marks(numbers: Iterable[str]) -> set[str]:
    """The marks that the unmistakable numbers imply: 0.5 a point, and 1.000.000 a comma."""
    marks = set()
    for number in numbers:
        text = _tidy(number).rstrip("%")
        if found := _GROUPED.fullmatch(text):
            marks.add(_OTHER_MARK[found[1]])
        elif (found := _DECIMAL.fullmatch(text)) and not _TWO_READINGS.fullmatch(text):
            marks.add(found[1])
    return marks


def parse_number(text: str, decimal: str, thousands: str = "", dates: bool = False) -> float:
    """A decimal, `1/3`, `80%` or `($5)`. Raises ValueError with the rest of a sentence.

    In a number such as 1,000 the mark must be among those of `decimal` or `thousands`.
    With `dates`, 1/3/2024 is a fraction.
    """
    try:
        number = _value(_tidy(text), decimal, thousands)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    except LookupError:
        raise ValueError(
            "may have decimals or thousands. Write it without a mark for thousands, or use"
            " --env-set decimal=point or decimal=comma"
        ) from None
    if math.isfinite(number) and (dates or text.count("/") < 2):
        return number
    if _DATE.fullmatch(text):
        raise ValueError(
            "is a date, which a spreadsheet makes of a fraction such as 1/3. Type =1/3 there"
        )
    raise ValueError("is not a finite number. Write it as -2.5, 1/3 or 80%")


def _tidy(text: str) -> str:
    """Currency signs and spaces go, but not the space of `1 1/2`."""
    if _PLAIN.fullmatch(text):
        return text
    for sign in currencies(text):
        text = re.sub(rf"(?<!\d){re.escape(sign)}|{re.escape(sign)}(?!\d)", "", text)
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b(?!/))|\s+(?!\d)|(?<!\d)\s+", "", text)
    # Accounts put a negative amount in brackets.
    return re.sub(r"^\((\d[\d.,]*)\)$", r"-\1", text).translate(str.maketrans("−–—⁄", "---/"))


def _value(text: str, decimal: str, thousands: str) -> float:
    if "/" in text:
        top, _, bottom = text.partition("/")
        return _value(top, decimal, thousands) / _value(bottom, decimal, thousands)
    if text.endswith("%"):
        return _value(text[:-1], decimal, thousands) / 100
    if len(text) == 1 and "FRACTION" in unicodedata.name(text, ""):
        return unicodedata.numeric(text)
    if (found := _TWO_READINGS.fullmatch(text)) and found[1] not in decimal:
        if found[1] not in thousands:
            raise LookupError
        text = text.replace(found[1], "")
    elif found := _GROUPED.fullmatch(text):
        text = text.replace(found[1], "")
    return float(text.replace(",", "."))
