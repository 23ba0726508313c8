"""Copies that are the lanes of a user's own `VectorEnv`."""

import copy
from collections.abc import Container, Mapping
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode

from rlplug.core.capabilities import Env
from rlplug.core.spaces import each, stack, take
from rlplug.core.state import (
    State,
    capture,
    capture_attributes,
    child_seed,
    revive_attributes,
    set_state,
    state_of,
)
from rlplug.core.summaries import changed, summaries
from rlplug.errors import describe, log
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.simulation.batches.array_batch import ArrayBatch
from rlplug.simulation.envs.lanes import Restart, Vector, lane_of
from rlplug.simulation.envs.single_env import LOST_STATE
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.masks import flat_mask, stated_mask
from rlplug.simulation.randomness.generators import own_generators, reseed
from rlplug.simulation.tally import Tally, Totals


class VectorBatch(ArrayBatch):
    """It uses the first `size` lanes. What a lane does between its end and `restart` is ignored."""

    def __init__(
        self,
        form: Form,
        vector: Vector,
        restart: Restart,
        size: int,
        seed: int,
        counter: StepCounter,
    ) -> None:
        super().__init__(form, size, counter)
        self._vector, self._restart, self._exact = vector, restart, True
        for number, source in enumerate(own_generators(vector.unwrapped, False)):
            reseed(source, child_seed(seed, "own", number))
        # Small, since it may go to np.random.seed, with the lane added.
        observations, info = vector.reset(seed=seed % 2**30)
        self.seen = each(np.array, take(observations, slice(size)))
        self.legal = np.ones((size, form.masks.count), bool) if form.masks else None
        self.actions = stack([_any_action(vector)] * vector.num_envs)
        self._tallies = [Tally() for _ in range(size)]
        self._note(observations, info, np.arange(size))

    @property
    def masks(self) -> Bools | None:
        return None if self.legal is None else self.legal.copy()

    @property
    def exact(self) -> bool:
        return self._exact

    def collect_info(self) -> list[Totals]:
        return [tally.collect() for tally in self._tallies]

    def state(self) -> State:
        inner = self._vector.unwrapped
        if not isinstance(names := getattr(inner, "saved", None), tuple):
            return {"vector": None}
        return {
            "vector": capture_attributes(inner, names),
            "own": capture_attributes(self, ["seen", "legal", "elapsed", "actions"]),
            "tallies": [copy.deepcopy(vars(tally)) for tally in self._tallies],
            "streams": [capture(state_of(source)) for source in own_generators(inner, False)],
            "unsaved": self._unsaved(names),
        }

    def restore(self, state: State) -> None:
        inner = self._vector.unwrapped
        if state["vector"] is None:
            self._exact = False
            return
        revive_attributes(inner, state["vector"])
        revive_attributes(self, state["own"])
        for source, stream in zip(own_generators(inner, False), state["streams"], strict=False):
            set_state(source, stream)
        for tally, saved in zip(self._tallies, state["tallies"], strict=True):
            vars(tally).update(saved)
        if lost := changed(state["unsaved"], self._unsaved(state["vector"])):
            self._exact = False
            log.warning(LOST_STATE, self._form.name, ", ".join(lost))

    def close(self) -> None:
        self._vector.close()

    def _shown(self) -> Any:
        return self.seen

    def _advance(self, actions: Any, rows: Any) -> tuple[Floats, Bools]:
        vector, rows = self._vector, np.arange(self.size)[rows]
        _put(self.actions, rows, actions)
        observations, rewards, terminated, truncated, info = vector.step(self.actions)
        self._note(observations, info, rows)
        over = np.asarray(terminated | truncated)
        for row in rows[over[rows]] if "final_obs" in info else ():
            _put(self.seen, row, info["final_obs"][row])
        for row in rows if any(_is_number(name, part) for name, part in info.items()) else ():
            self._tallies[row].add(lane_of(info, row))
        for row in rows[over[rows] | (self.elapsed[rows] + 1 == self._form.horizon)]:
            self._tallies[row].end_episode()
        self.gave_up[rows] = truncated[rows]
        outcome = np.array(rewards, float).reshape(-1)[rows], np.array(terminated, bool)[rows]
        if over.any() and vector.metadata.get("autoreset_mode") == AutoresetMode.DISABLED:
            self._restart(vector, over)
        return outcome

    def _begin(self, rows: Ints) -> None:
        mask = np.zeros(self._vector.num_envs, bool)
        mask[rows] = True
        try:
            self._note(*self._restart(self._vector, mask), rows)
        except Exception as error:
            raise self._counter.fault(
                self._form.name, f"raised {describe(error)} in reset"
            ) from error
        for row in rows:
            self._tallies[row].steps = {}

    def _note(self, observations: Any, info: Mapping[str, Any], rows: Ints) -> None:
        _put(self.seen, rows, take(observations, rows))
        if self.legal is None or not (reader := self._form.masks):
            return
        places = [place for place in reader.places if place[0] != "attribute"]
        if (stated := stated_mask(cast(Env, self._vector), observations, info, places)) is not None:
            for row in rows:
                self.legal[row] = flat_mask(take(stated, row), reader.space, reader.count)

    def _unsaved(self, saved: Container[str]) -> dict[str, float]:
        held = vars(self._vector.unwrapped)
        return summaries({name: value for name, value in held.items() if name not in saved}, True)


def _put(batch: Any, rows: Any, values: Any) -> None:
    each(lambda whole, part: whole.__setitem__(rows, part), batch, values)


def _any_action(vector: Vector) -> Any:
    space = copy.deepcopy(vector.single_action_space)
    space.seed(0)
    return space.sample()


def _is_number(name: str, values: Any) -> bool:
    numeric = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf"
    return numeric and not name.startswith("_")
