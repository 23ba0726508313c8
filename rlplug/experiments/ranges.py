"""Search ranges, from an agent's `Config` and from the command line."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from rlplug.core.config import Config
from rlplug.core.schedule import Schedule
from rlplug.core.search import Search
from rlplug.core.values import Typed, parse_value
from rlplug.errors import InputError, unknown_option


def search_ranges(
    config: type[Config],
    agent: str,
    defaults: Mapping[str, Any],
    fixed: Mapping[str, Any],
    given: Mapping[str, Any],
) -> dict[str, Search]:
    """The ranges that are declared or, if none is, derived from types, bounds and defaults."""
    fields = config.model_fields
    ranges = {
        name: m for name, field in fields.items() for m in field.metadata if isinstance(m, Search)
    }
    # An option that is inherited from another package is searched only if it is declared.
    package = config.__module__.partition(".")[0]
    base = next((c for c in config.__mro__ if c.__module__.partition(".")[0] != package), Config)
    own = [name for name in fields if name not in getattr(base, "model_fields", {})]
    if not ranges.keys() & set(own):
        ranges |= {name: found for name in own if (found := _derived(fields[name], defaults[name]))}
    ranges = {name: search for name, search in ranges.items() if name not in fixed}
    for name, text in given.items():
        if name not in fields:
            raise unknown_option(agent, name, fields)
        if name in fixed:
            raise InputError(f"{name} is both set and given a range. Drop one of the two.")
        ranges[name] = text if isinstance(text, Search) else parse_range(name, text, fields[name])
    if not ranges:
        raise InputError(f"{agent} has no option to search. Give a range: --range NAME=LOW:HIGH.")
    return ranges


def parse_range(name: str, text: Any, field: FieldInfo) -> Search:
    """`LOW:HIGH`, `LOW:HIGH:log`, or choices `A|B|C`."""
    if isinstance(text, list):
        return Search(choices=tuple(text))
    if "|" in (text := ":".join(map(str, text)) if isinstance(text, tuple) else str(text)):
        return Search(choices=tuple(parse_value(Typed(word.strip())) for word in text.split("|")))
    whole = field.annotation in (int, int | None)
    try:
        found = re.fullmatch(r"([^:]+):([^:]+)(:log)?", text.lower())
        low, high = (float(found[1]), float(found[2])) if found else (math.nan, math.nan)
    except ValueError:
        low = high = math.nan
    if not (found and math.isfinite(low + high) and low < high and (low > 0 or not found[3])):
        raise InputError(
            f"the range {name}={text} is not valid. Write LOW:HIGH with LOW below HIGH, "
            "LOW:HIGH:log with LOW above 0, or choices such as 32|64."
        )
    return Search(int(low) if whole else low, int(high) if whole else high, bool(found[3]))


def suggest(trial: Any, name: str, search: Search, whole: bool) -> Any:
    if search.choices:
        # Optuna keeps only plain values as choices.
        return search.choices[trial.suggest_categorical(name, range(len(search.choices)))]
    if whole:
        return trial.suggest_int(name, int(search.low), int(search.high), log=search.log)
    drawn = trial.suggest_float(name, search.low, search.high, log=search.log)
    number = min(max(float(f"{drawn:.3g}"), search.low), search.high)
    return search.form.format(number) if search.form else number


def _derived(field: FieldInfo, default: Any) -> Search | None:
    kind = field.annotation
    if kind is bool or get_origin(kind) is Literal:
        choices = (False, True) if kind is bool else get_args(kind)
        return Search(choices=choices) if len(choices) > 1 else None
    if kind is Schedule:
        default = Schedule(default).largest
    if isinstance(default, bool) or not isinstance(default, int | float):
        return None
    bounds = {
        key: getattr(m, key)
        for m in field.metadata
        for key in ("ge", "gt", "le", "lt")
        if hasattr(m, key)
    }
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    if (
        low is not None
        and high is not None
        and high - low <= max(100 * abs(default), 1)
        and not 0 < default < high / 100
    ):
        margin = 1 if kind is int else (high - low) / 1000
        return Search(low + margin * ("gt" in bounds), high - margin * ("lt" in bounds))
    if default <= 0:
        return Search(10 * default, 0.0) if default else Search(0.0, 1.0) if kind is float else None
    # A default below 1 is most likely a rate or a chance, which must stay there.
    top = min(
        10 * default,
        1.0 if default <= 1 and kind is not int else math.inf,
        math.inf if high is None else high,
    )
    return Search(max(default / 10, low or 0, kind is int), top, log=True)
