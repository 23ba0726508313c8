"""What a copy of an environment must know of its task. It can be sent to another process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from rlplug.core.capabilities import Env, SavedAttributes
from rlplug.core.codec import Codec
from rlplug.errors import RunError
from rlplug.simulation.masks import MaskReader

SLOW_STEP = 1e-3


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
    rescales: Literal["observations", "rewards"] | None = None
    """What a wrapper changes by its memory of earlier episodes."""
    writes: bool = False
    """It was seen to write to a file, a port or another process."""
    ends: bool = False
    """Whether an episode was seen to end by itself."""
    fault: str | None = None
    """What went wrong under random actions."""
    modelled: bool = False
    """Whether it offers a model, of which each instance may build a table of its own."""
    step_seconds: float = 0.0
    """A power of ten. It is the one figure from a clock on which a result may depend."""

    @property
    def slow(self) -> bool:
        return self.step_seconds >= SLOW_STEP

    @property
    def reused(self) -> bool:
        """Whether scoring keeps its instances for further episodes."""
        return bool(self.apart or self.ignores_seed or not self.remembers)

    def affordable(self, seconds: float, least: int, most: int) -> int:
        """The steps that take about that long."""
        return max(min(round(seconds / max(self.step_seconds, 1e-9)), most), least)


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
    probing: StepCounter

    def encode(self, observations: Any) -> Any:
        codec = self.observation_codec
        return codec.encode_batch(observations) if codec else observations

    def decode(self, actions: Any) -> Any:
        return self.action_codec.decode_batch(actions) if self.action_codec else actions
