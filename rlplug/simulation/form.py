"""What a copy of an environment must know of its task. It can be sent to another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rlplug.core.capabilities import Env, SavedAttributes
from rlplug.core.codec import Codec
from rlplug.errors import RunError
from rlplug.simulation.masks import MaskReader


@dataclass
class Clock:
    """Counts the steps of all copies that serve one purpose, so that a fault can name its step."""

    purpose: str
    steps: int = 0

    def fault(self, env: str, event: str) -> RunError:
        return RunError(f"at step {self.steps:,} of {self.purpose}, {env} {event}.")


@dataclass(frozen=True)
class Form:
    name: str
    build: Callable[[str | None], Env]
    raw_observation_space: Any
    observation_space: Any
    action_space: Any
    observation_codec: Codec | None
    action_codec: Codec | None
    horizon: int
    masks: MaskReader | None
    saved: SavedAttributes | None

    def encode(self, observations: Any) -> Any:
        codec = self.observation_codec
        return codec.encode_batch(observations) if codec else observations

    def decode(self, actions: Any) -> Any:
        return self.action_codec.decode_batch(actions) if self.action_codec else actions
