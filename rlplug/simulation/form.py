"""What a copy of an environment must know of its task. It can be sent to another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from rlplug.core.capabilities import Env, SavedAttributes
from rlplug.core.codec import Codec
from rlplug.errors import RunError
from rlplug.simulation.masks import MaskReader


@dataclass
class StepCounter:
    """Counts the steps of all copies that serve one purpose, so that a fault can name its step."""

    purpose: str
    steps: int = 0
    watch: Callable[[], None] | None = None
    """Called after each step of a batch, also in the middle of a rollout."""

    def fault(self, env: str, event: str) -> RunError:
        return RunError(f"at step {self.steps:,} of {self.purpose}, {env} {event}.")


@dataclass(frozen=True)
class Habits:
    """How an environment must be handled. `habits.py` finds that out."""

    small_seeds: bool = False
    """It takes seeds of 31 bits only."""
    reseeds: bool = False
    """A reset without a seed starts its generator anew, so that every reset needs one."""
    shared_generators: tuple[str, ...] = ()
    samples_spaces: bool = False
    apart: Literal["exclusive", "interferes", "unrepeatable"] | None = None
    """Why each copy needs a process of its own."""
    ignores_seed: bool = False
    """Fresh copies may all play the same episodes."""
    remembers: bool = False
    """An episode depends on those before it."""
    step_seconds: float = 0.0
    reset_seconds: float = 0.0
    build_seconds: float = 0.0
    truncates_at: int | None = None
    ends: bool = False
    """Whether an episode was seen to end by itself."""

    @property
    def slow(self) -> bool:
        return self.step_seconds > 1e-4 or self.reset_seconds > 5e-3 or self.build_seconds > 0.05

    modelled: bool = False
    """Whether it offers a model, of which each instance may build a table of its own."""

    @property
    def reused(self) -> bool:
        """Whether scoring keeps its instances for further episodes."""
        worth_it = self.slow or self.modelled
        return bool(self.apart or self.ignores_seed or (worth_it and not self.remembers))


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
    habits: Habits

    def encode(self, observations: Any) -> Any:
        codec = self.observation_codec
        return codec.encode_batch(observations) if codec else observations

    def decode(self, actions: Any) -> Any:
        return self.action_codec.decode_batch(actions) if self.action_codec else actions
