"""What a search stored, as a policy and its values in the environment's own spaces."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.linear import LinearPolicy
from rlplug_solvers.sight import Reading, Sight
from rlplug_solvers.spaces import Actions, Observations
from rlplug_solvers.table import TablePolicy
from rlplug_solvers.trial import Policy


class Found(rlplug.Estimate):
    def __init__(self, found: rlplug.State, observation_space: Any, action_space: Any) -> None:
        self.found, self.labels, self.steps = found, found["labels"], found["steps"]
        self.value, self.error, self.kind = found["value"], found["error"], found["kind"]
        self.method, self.why = found["method"], found["why"]
        self.horizon, self.spread = found["horizon"], found.get("spread")
        self.observations, self.actions = Observations(observation_space), Actions(action_space)
        self._clock = found["clock"] and Reading(**found["clock"])
        self.has_policy = bool(found.keys() & {"table", "linear", "grid"})
        self.counts_steps = bool(self.steps and not self._clock)
        if "model" in found:
            seen = self.observations.batch(found["table"]["seen"][:, :-1])
            self.model, *replicas = (
                rlplug.FiniteModel(**fields, observations=seen)
                for fields in [found["model"], *found["replicas"]]
            )
            self.replicas = tuple(replicas)

    @cached_property
    def policy(self) -> Policy:
        if "table" in self.found:
            return TablePolicy(**self.found["table"])
        if "linear" in self.found:
            return LinearPolicy(**self.found["linear"])
        # Only this one needs numba.
        from rlplug_solvers.sweeps import GridPolicy

        return GridPolicy.restored(self.found["grid"])

    @cached_property
    def _sight(self) -> Sight:
        return Sight.restored(self.found["sight"])

    def read(self, seen: Floats, step: int) -> tuple[Floats, Ints]:
        """From observations as rows to the states and the steps' numbers."""
        times = np.full(len(seen), step)
        if self._clock:
            times = self._clock(seen).round().clip(0, self.steps - 1).astype(int)
        if isinstance(self.policy, TablePolicy):
            return self.policy.sight(seen, times), times
        return self._sight(seen), times

    def act(self, observations: Any, step: int) -> Any:
        seen = self.observations.rows(observations)
        return self.actions.batch(self.policy.act(*self.read(seen, step)))

    def values(self, observations: Any, step: int) -> Floats:
        return self.policy.values(*self.read(self.observations.rows(observations), step))

    def picture(self, inquiry: rlplug.Inquiry) -> rlplug.PolicyPicture | None:
        from rlplug_solvers.picture import picture_of

        return picture_of(self, inquiry)

    def table(self) -> tuple[Iterable[list[Any]], str]:
        policy, size = self.policy, self.actions.size
        names = ["action"] if size == 1 else [f"action[{n}]" for n in range(size)]
        if isinstance(policy, LinearPolicy):
            return self._gains(policy, names), _GAINS
        if isinstance(policy, TablePolicy):
            return self._rows(policy.states[:, :-1], policy.states[:, -1], names), _STATES
        points = policy.mesh.points  # type: ignore[attr-defined]
        return self._rows(points, None, names), _NODES

    def _rows(self, states: Floats, own_times: Any, names: list[str]) -> Iterator[list[Any]]:
        yield [*["step"] * bool(self.steps), *self.labels, *names, "value"]
        each_has_one = own_times is not None and self.found["table"]["timed"]
        for step in range(1 if each_has_one else self.steps or 1):
            times = own_times.astype(int) if each_has_one else np.full(len(states), step)
            chosen, values = self.policy.act(states, times), self.policy.values(states, times)
            if isinstance(batch := self.actions.batch(chosen), np.ndarray) and batch.ndim == 1:
                chosen = batch[:, None]
            for time, state, action, value in zip(times, states, chosen, values, strict=True):
                numbers = [*[time] * bool(self.steps), *state, *action, value]
                yield [int(x) if float(x).is_integer() else float(x) for x in numbers]

    def _gains(self, policy: LinearPolicy, names: list[str]) -> Iterator[list[Any]]:
        yield [*["step"] * bool(self.steps), "action", "constant", *self.labels]
        size = len(self.labels)
        for step, gains in enumerate(policy.gains):
            slopes = policy.width[size:, None] * gains[:, :-1] / policy.width[:size]
            constants = policy.centre[size:] + policy.width[size:] * gains[:, -1]
            constants -= slopes @ policy.centre[:size]
            for name, constant, row in zip(names, constants.tolist(), slopes.tolist(), strict=True):
                yield [*[step] * bool(self.steps), name, constant, *row]


_STATES = "A row for each state that can be reached, with the best action and its value."
_NODES = (
    "A row for each node of the grid, with the best action and its value. The state is that of the"
    " environment's attributes."
)
_GAINS = (
    "Each action is its constant plus the gains times the environment's attributes, clipped to its"
    " bounds."
)
