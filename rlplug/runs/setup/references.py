"""How a spec names the agent and the environment, so that they can be found again."""

import secrets
import sys
from pathlib import Path
from typing import Any

from rlplug.errors import InputError
from rlplug.registry.registry import Registry
from rlplug.registry.sources import anchored, as_file_target

OBJECT = "object:"
_held: dict[str, Any] = {}


def refer_to(thing: Any, registry: Registry) -> str:
    """Text stays text, with absolute paths. An object with no importable name is held in memory."""
    if isinstance(thing, str | Path):
        text = str(thing)
        if text in registry.agents or text in registry.envs:
            return text
        if Path(text).suffix.lower() in registry.loaders:
            return str(Path(text).expanduser().absolute())
        return anchored(as_file_target(text), Path.cwd())
    module = sys.modules.get(getattr(thing, "__module__", ""))
    name = getattr(thing, "__qualname__", "")
    importable = module and module.__spec__ and module.__name__ != "__main__"
    if module and importable and getattr(module, name, None) is thing:
        registry.sources.allow_module(module.__name__)
        return f"{module.__name__}:{name}"
    token = next((token for token, held in _held.items() if held is thing), None)
    _held[token := token or OBJECT + secrets.token_hex(8)] = thing
    return token


def follow(reference: str, label: str, role: str) -> Any:
    if not reference.startswith(OBJECT):
        return reference
    if reference not in _held:
        call = "resume" if role == "train_wrapper" else "load"
        raise InputError(
            f"this run was trained with the Python object {label}, which cannot be stored.\n"
            f"Pass it again, as in rlplug.{call}(run, {role}={label})."
        )
    return _held[reference]
