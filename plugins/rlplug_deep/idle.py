"""Refuses a setting that would have no effect."""

from collections.abc import Mapping

import rlplug


def refuse_idle(config: rlplug.Config, reasons: Mapping[str, str]) -> None:
    """`reasons` says why each of those options is idle. Left at its default, one does no harm."""
    for name, reason in reasons.items():
        if (value := getattr(config, name)) != type(config).model_fields[name].default:
            raise rlplug.InputError(f"{name}={value} would have no effect: {reason}. Leave it out.")
