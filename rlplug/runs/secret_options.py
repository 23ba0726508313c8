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
    secret = {n for n, v in [*settings.items(), *given.items()] if is_secret(n, parse_value(v))}
    given_secrets.update({(owner, name): given[name] for name in secret & given.keys()})
    return {
        name: PLACEHOLDER if name in secret else value
        for name, value in settings.items()
        if name in given or name not in secret
    }


def with_secrets(owner: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    restored = dict(settings)
    for name, value in settings.items():
        if isinstance(value, str) and value == PLACEHOLDER:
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
