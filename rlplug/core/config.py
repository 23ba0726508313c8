"""Options, declared once: validation, help and docs derive from the declaration."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from rlplug.core.faults import faults_of
from rlplug.core.values import Typed, parse_count, parse_value
from rlplug.errors import InputError, unknown_option
from rlplug.secrecy import notice


class Config(BaseModel):
    """The options of an agent or environment. A field's docstring is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_default=True,
        defer_build=True,
    )

    tied_to_gamma: ClassVar[tuple[str, ...]] = ()
    """Options that a preset sets only while the discount is the environment's own."""

    @classmethod
    def checked(cls, settings: Mapping[str, Any], owner: str) -> Self:
        """The options with `settings` applied, or an error that says what `owner` accepts."""
        values = {}
        for name, value in settings.items():
            if name not in cls.model_fields:
                raise unknown_option(owner, name, cls.model_fields)
            values[name] = _as_declared(value, cls.model_fields[name].annotation)
        notice(values)
        try:
            return cls(**values)
        except ValidationError as error:
            lines: dict[str, str] = {}
            for key, reason in faults_of(error).items():
                name = re.split(r"[.\[]", key)[0]
                subject = f"{name}={settings[name]}" if name in settings else f"the option {name}"
                line = f"{subject} {reason}" if name else reason.removeprefix("is not valid: ")
                lines.setdefault(name, f"{owner}: {line}")
            raise InputError("\n".join(lines.values())) from None

    @classmethod
    def upgraded(cls, stored: dict[str, Any], run_format: int) -> dict[str, Any]:
        """Today's settings that mean what `stored` meant in a run of that format.

        Override it after renaming or removing an option, so that stored runs still open.
        """
        return stored

    @classmethod
    def options(cls) -> list[dict[str, Any]]:
        """The name, default and help of each option."""
        from pydantic_core import to_jsonable_python

        return [
            {
                "name": name,
                "default": None
                if field.is_required()
                else to_jsonable_python(
                    field.get_default(call_default_factory=True, validated_data={}), fallback=str
                ),
                "help": " ".join((field.description or "").split()),
            }
            for name, field in cls.model_fields.items()
        ]


def _as_declared(value: Any, annotation: Any) -> Any:
    if isinstance(value, Typed) and annotation in (str, str | None):
        return str(value)
    value = parse_value(value)
    if isinstance(value, str) and annotation in (int, int | None):
        with suppress(InputError):
            return parse_count(value)
    if get_origin(annotation) is tuple and isinstance(value, int):
        return (value,)
    return value
