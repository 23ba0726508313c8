"""Every hook. Mark an implementation with `@rlplug.hookimpl`. None runs per step."""

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("rlplug")
hookimpl = pluggy.HookimplMarker("rlplug")


@hookspec
def rlplug_register(registry: Any) -> None:
    """Add agents, environments, presets, studies and file loaders to the `Registry`."""


@hookspec(firstresult=True)
def rlplug_capability(env: Any, kind: type) -> Any:
    """An instance of `kind`, such as `FiniteModel` or `Critic`, for `env`; or None.

    `env` comes with its wrappers. `rlplug.plain(env)` unwraps it if they change nothing.
    """


@hookspec
def rlplug_metrics(agent: Any, task: Any) -> Mapping[str, float] | None:
    """Further scores, merged into each evaluation."""


@hookspec
def rlplug_record(run: Any, record: Mapping[str, Any]) -> None:
    """Follow a `Run`. `record["event"]` is "start", "progress", "evaluation" or "end"."""
