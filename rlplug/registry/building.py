"""Builds the instances of one problem, in this process or in another."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from rlplug.core.capabilities import Env
from rlplug.core.old_gym import OldGym
from rlplug.core.signatures import parameters_of
from rlplug.core.state import child_seed
from rlplug.errors import InputError, describe
from rlplug.registry.edits import Snapshot
from rlplug.registry.environments import EnvSource
from rlplug.registry.user_files import pack, unpack
from rlplug.simulation.envs.lanes import Vector
from rlplug.simulation.randomness.generators import seeded_entropy
from rlplug.simulation.wrappers import without_time_limit


@dataclass(frozen=True)
class Builder:
    source: EnvSource
    options: dict[str, Any]
    seed: int
    frees_inner_limits: bool
    snapshot: Snapshot
    adapts: bool = False
    """Whether the class was seen to follow the interface of the old Gym."""

    def __call__(self, render_mode: str | None) -> Env:
        return without_time_limit(self.with_limit(render_mode), self.frees_inner_limits)

    def with_limit(self, render_mode: str | None = None, first: bool = False) -> Env:
        # Whatever a constructor draws, it draws alike, so that all copies are one problem.
        with seeded_entropy(child_seed(self.seed, "construction")):
            env = self.source.build(self.options, render_mode, first)
        return OldGym(env) if self.adapts else env

    def vector(self, make: Callable[..., Any], limit: int | None, size: int) -> Vector:
        """`make` gets `num_envs` and the time limit, if it takes them."""
        parameters = parameters_of(make)
        given = {"num_envs": size} | ({"max_episode_steps": limit} if limit else {})
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        taken = {
            n: v for n, v in given.items() if n in parameters or (takes_any and n == "num_envs")
        }
        try:
            with seeded_entropy(child_seed(self.seed, "construction")):
                return cast(Vector, make(**(copy.deepcopy(self.options) | taken)))
        except Exception as error:
            name = self.source.name
            raise InputError(
                f"cannot build the vector form of {name}: {describe(error)}."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (
            self.snapshot,
            pack({n: x for n, x in vars(self).items() if n != "snapshot"}),
        )


def _unpacked(snapshot: Snapshot, packed: bytes) -> Builder:
    snapshot.apply()
    return Builder(**unpack(packed), snapshot=snapshot)
