"""An agent's policy as a table over the states of a model, where that is sound."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rlplug.core.codec import Codec
from rlplug.core.spaces import show, take
from rlplug.errors import RunError
from rlplug.mdp.arrays import Bools, Floats, Ints
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.player import Player, in_chunks
from rlplug.simulation.batches.dynamics_batch import DynamicsBatch
from rlplug.simulation.envs.dynamics_env import ModelDynamics
from rlplug.simulation.form import StepCounter
from rlplug.simulation.task import Task

PROBE_EPISODES, PROBE_STEPS = 32, 1000


def policy_table(player: Player, model: FiniteModel, quick: bool = False) -> Floats | None:
    """Action probabilities by state. None if the policy may be random or have a memory."""
    agent = player.agent
    if agent.remembers:
        return None
    if getattr(agent, "probabilities", None) is None:
        visits = partial(_visits, player, model, PROBE_STEPS // (20 if quick else 1))
        masks = model.mask if player.task.masked else None
        actions = player.fixed_actions(player.task.state_observations(model), masks, visits)
        return None if actions is None else (actions[:, None] == np.arange(model.n_actions)) * 1.0
    table = ask_by_state(player, model, "probabilities", agent.uses_masks)
    sums = table.sum(axis=-1)
    if table.shape != model.shape or not (table.min() >= 0 and np.abs(sums - 1).max() < 1e-4):
        raise RunError(
            f"the probabilities of {player.name} are {show(table)}.\n"
            f"For each observation there must be {model.n_actions} numbers that sum to 1."
        )
    return table


def ask_by_state(player: Player, model: FiniteModel, method: str, masks: bool = False) -> Floats:
    """What the agent's `method` says of each state's observation."""
    observations = player.agent.task.state_observations(model)
    function = getattr(player.agent, method)

    def ask(rows: Ints) -> Any:
        more = [model.mask[rows] if player.task.masked else None] if masks else []
        return player.guarded(method, function, take(observations, rows), *more)

    return in_chunks(ask, model.n_states).astype(np.float64)


class ModelBatch(DynamicsBatch):
    """Episodes of a model. They are no calls of the simulator."""

    def __init__(self, task: Task, model: FiniteModel, size: int, seed: int) -> None:
        dynamics = ModelDynamics(model, task.observation_space, task.action_space)
        super().__init__(task.form, dynamics, size, seed, StepCounter("evaluation"))
        self.left: Ints = self.states
        """The states from which the last step was taken."""

    def _advance(self, actions: Any, rows: Any) -> tuple[Floats, Bools]:
        self.left = self.states[rows].copy()
        return super()._advance(actions, rows)


def _visits(player: Player, model: FiniteModel, steps: int, actions: Ints) -> Iterator[Ints]:
    """The states of some episodes under `actions`, step by step."""
    batch, codec = (
        ModelBatch(player.task, model, PROBE_EPISODES, 0),
        Codec.of(player.task.action_space),
    )
    assert codec is not None
    for _ in range(min(player.task.horizon, steps)):
        yield batch.states
        _, terminated, _ = batch.step(codec.decode_batch(actions[batch.states]))
        batch.restart(np.flatnonzero(terminated))
