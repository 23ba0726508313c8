"""A run's spec holds a placeholder for each secret option. Its value comes from elsewhere."""

import os
import re
from collections.abc import Mapping
from typing import Any

from rlplug.core.values import Typed, parse_value
from rlplug.errors import InputError
from rlplug.secrecy import PLACEHOLDER, is_secret

given_secrets: dict[tuple[str, str], Any] = {}
"""What this process was told, by the agent or environment and the option's name."""


def without_secrets(
    owner: str, settings: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """A secret that was not `given` is a default, which applies again by itself."""
    stored = {}
    for name, value in settings.items():
        own = parse_value(given.get(name))
        if not (is_secret(name, value) or is_secret(name, own)):
            stored[name] = value
        elif isinstance(own, dict) and not is_secret(name, "any text"):
            stored[name] = without_secrets(f"{owner}.{name}", own, own)
        elif name in given:
            stored[name], given_secrets[owner, name] = PLACEHOLDER, given[name]
    return stored


def with_secrets(owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    restored = dict(settings)
    for name, value in settings.items():
        if isinstance(value, dict):
            restored[name] = with_secrets(f"{owner}.{name}", value)
        elif isinstance(value, str) and value == PLACEHOLDER:
            variable = "RLPLUG_" + re.sub(r"\W", "_", name).upper()
            if variable in os.environ:
                restored[name] = Typed(os.environ[variable])
            elif (owner, name) in given_secrets:
                restored[name] = given_secrets[owner, name]
            else:
                raise InputError(
                    f"the option {name} of {owner} is a secret, so the run does not hold it.\n"
                    f"Put its value into the environment variable {variable}."
                )
    return restored


def secrets_of(*owners: str) -> dict[tuple[str, str], Any]:
    inner = tuple(f"{owner}." for owner in owners)
    return {key: value for key, value in given_secrets.items() if f"{key[0]}.".startswith(inner)}
