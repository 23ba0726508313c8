"""What each step of training loses against the best action. docs/scoring.md gives the method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.capabilities import Optimum
from rlplug.core.codec import Codec
from rlplug.core.solver import Estimate
from rlplug.core.spaces import as_bytes, batch_size, each, take
from rlplug.core.state import seeded_globals
from rlplug.mdp.arrays import Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.optimum.sources import Answer
from rlplug.simulation.ledger import Judge, Steps
from rlplug.simulation.task import MAX_TABLE, Task

KEPT_NUMBERS, MOST_KEPT = 2**18, 8192


def judge_of(answer: Answer, view: Task) -> Judge | None:
    """For an agent that sees the task as `view`. None where no regret can be known."""
    if answer.optimum is None or answer.kind == "attained" or answer.at_horizon:
        return None
    task, at_once = answer.task, _at_once(view.observation_space)
    if model := answer.model:
        return _on_model(answer, model, view, at_once)
    codec = view.observation_codec
    if codec and not task.n_observations:  # A bin does not tell the state.
        return None

    def raw(observations: Any) -> Any:
        return codec.decode_batch(observations) if codec else observations

    if (optimum := task.get(Optimum)) and optimum.has_regrets:

        def by_formula(steps: Steps) -> Floats:
            with seeded_globals(0):  # Whatever it draws, training is not changed.
                return optimum.regret(
                    raw(steps.observations), view.decode(steps.actions), task.gamma
                )

        return Judge(by_formula, at_once)
    if (estimate := answer.estimate) and not estimate.horizon:
        return Judge(_surprises(estimate, raw, task.gamma), at_once, looks_ahead=True)
    return None


def _at_once(space: spaces.Space[Any]) -> int:
    counted = isinstance(space, spaces.Discrete) or not space.is_np_flattenable
    return int(np.clip(KEPT_NUMBERS // (1 if counted else spaces.flatdim(space)), 1, MOST_KEPT))


def _on_model(answer: Answer, model: FiniteModel, view: Task, at_once: int) -> Judge | None:
    if model.n_states * model.n_actions > MAX_TABLE:
        return None
    table, actions = answer.regrets.clip(0), Codec.of(answer.task.action_space)
    if answer.estimate:  # What an illegal action does was not probed.
        table[~model.mask] = np.nan
    find = _finder(view.state_observations(model), Codec.of(view.observation_space))

    def of_steps(steps: Steps) -> Floats:
        assert actions is not None
        states = find(steps.observations)
        taken = actions.encode_batch(view.decode(steps.actions))
        return np.where(states < 0, np.nan, table[states, taken])

    return Judge(of_steps, at_once, by_pair=None if answer.estimate else table.ravel())


def _finder(by_state: Any, codec: Codec | None) -> Callable[[Any], Ints]:
    """From observations to states: −1 for one that no state shows, or that several do."""

    def keys(batch: Any) -> Any:
        if codec and codec.size < 2**62:
            return codec.encode_batch(batch)
        batch = each(lambda part: np.asarray(part, float), batch)
        return np.array([as_bytes(take(batch, n)) + b"." for n in range(batch_size(batch))])

    known, states, counts = np.unique(keys(by_state), return_index=True, return_counts=True)

    def find(observations: Any) -> Ints:
        places = np.searchsorted(known, wanted := keys(observations)).clip(max=len(known) - 1)
        return np.where((known[places] == wanted) & (counts[places] == 1), states[places], -1)

    return find


def _surprises(
    estimate: Estimate, raw: Callable[[Any], Any], gamma: float
) -> Callable[[Steps], Floats]:
    """V*(s) − r − γV*(s′), whose mean is the regret."""

    def of_steps(steps: Steps) -> Floats:
        before, after = (estimate.values(raw(x), 0) for x in (steps.observations, steps.reached))
        return before - steps.rewards - gamma * np.where(steps.terminated, 0.0, after)

    return of_steps
