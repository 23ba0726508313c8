"""An agent's policy as a table over the states of a model, where that is sound."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlplug.archive import to_json
from rlplug.core.batch import DynamicsBatch
from rlplug.core.codec import Codec
from rlplug.core.envs import ModelDynamics
from rlplug.core.single_env import Clock
from rlplug.core.spaces import show, take
from rlplug.core.state import capture, global_generators
from rlplug.errors import RunError
from rlplug.mdp.arrays import Array, Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.runs.run import Run

CHUNK = 65_536
PROBE_EPISODES, PROBE_STEPS = 32, 1000


def policy_table(run: Run, model: FiniteModel, quick: bool = False) -> Floats | None:
    """Action probabilities by state. None if the policy may be random or have a memory."""
    agent = run.agent
    if agent.remembers:
        return None
    if getattr(agent, "probabilities", None) is None:
        actions = _deterministic_actions(run, model, PROBE_STEPS // (20 if quick else 1))
        return None if actions is None else (actions[:, None] == np.arange(model.n_actions)) * 1.0
    table = ask_by_state(run, model, "probabilities", agent.uses_masks)
    sums = table.sum(axis=-1)
    if table.shape != model.shape or not (table.min() >= 0 and np.abs(sums - 1).max() < 1e-4):
        raise RunError(
            f"the probabilities of {run.spec.agent} are {show(table)}.\n"
            f"For each observation there must be {model.n_actions} numbers that sum to 1."
        )
    return table


def ask_by_state(run: Run, model: FiniteModel, method: str, masks: bool = False) -> Floats:
    """What the agent's `method` says of each state's observation."""
    observations, function = run.agent.task.state_observations(), getattr(run.agent, method)

    def ask(rows: Ints) -> Any:
        more = [model.mask[rows] if run.task.masked else None] if masks else []
        return run.guarded(method, function, take(observations, rows), *more)

    return _in_chunks(ask, np.arange(model.n_states)).astype(np.float64)


def model_batch(run: Run, model: FiniteModel, size: int, seed: int) -> DynamicsBatch:
    dynamics = ModelDynamics(model, run.task.observation_space, run.task.action_space)
    return DynamicsBatch(run.task, dynamics, size, seed, Clock("evaluation"))


def _in_chunks(function: Callable[[Ints], Any], states: Ints) -> Array:
    starts = range(0, len(states), CHUNK)
    return np.concatenate([function(states[start : start + CHUNK]) for start in starts])


def _deterministic_actions(run: Run, model: FiniteModel, steps: int) -> Ints | None:
    """The action in each state, if the policy draws no random number and shows no memory."""
    observations, codec = run.task.state_observations(), Codec.of(run.task.action_space)
    assert codec is not None
    rng, shuffling = np.random.default_rng(0), np.random.default_rng(1)

    def generators() -> Any:
        return to_json(capture([rng, run.agent.rng, global_generators()]))

    def ask(act: Any, states: Ints) -> Ints:
        masks = model.mask[states] if run.task.masked else None
        try:
            return codec.encode_batch(act(take(observations, states), masks))
        except ValueError:
            raise RunError(
                f"the policy of {run.spec.agent} gave an action outside"
                f" {show(run.task.action_space)}."
            ) from None

    before = generators()
    actions = _in_chunks(lambda states: ask(run.policy(rng), states), np.arange(model.n_states))
    act = run.policy(rng)
    for _ in range(3):
        states = shuffling.permutation(model.n_states)[:CHUNK]
        if not np.array_equal(ask(act, states), actions[states]):
            return None
    # A memory may show only late in an episode.
    act, batch = run.policy(rng), model_batch(run, model, PROBE_EPISODES, 0)
    for _ in range(min(run.task.horizon, steps)):
        chosen = ask(act, batch.states)
        if not np.array_equal(chosen, actions[batch.states]):
            return None
        _, terminated, _ = batch.step(codec.decode_batch(chosen))
        if terminated.any():
            batch.restart(np.flatnonzero(terminated))
    return actions if generators() == before else None
