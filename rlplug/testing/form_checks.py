"""Checks that an environment is the same problem when batched, or saved and restored."""

import copy
import json
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from scipy import stats

from rlplug.archive import from_json, to_json
from rlplug.core.capabilities import Dynamics, SavedAttributes
from rlplug.core.codec import Codec
from rlplug.core.spaces import each, stack
from rlplug.core.state import seeded_globals
from rlplug.mdp.arrays import Floats
from rlplug.registry.tasks import Problem
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.batches.loop_batch import LoopBatch
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.form import StepCounter
from rlplug.simulation.task import Task
from rlplug.testing.rollouts import repr_differs
from rlplug.testing.verdicts import Failed, Skipped

COPIES, STEPS, FEATURES = 200, 120, 24
Step = Callable[[Any], tuple[Any, Any, Any]]
"""From a batch of actions to observations, rewards and whether each episode is over."""


def vector(problem: Problem, seed: int) -> None:
    """Many copies take the same actions. What they see and earn must be distributed alike."""
    task, entry = problem.task, problem.source.entry
    if not (task.get(Dynamics) or (entry.id and entry.vector_target)):
        raise Skipped("it has no vector form")
    if task.habits.apart:
        raise Skipped("its single copies cannot share a process")
    if task.group > 1:
        raise Skipped("its copies are parts of one system, which a single copy is not")
    space = copy.deepcopy(task.action_space)
    space.seed(seed)
    actions = [stack([space.sample()] * COPIES) for _ in range(min(STEPS, task.horizon))]
    expected = _trace(
        *_stepper(LoopBatch(task.form, range(COPIES), seed, StepCounter("the check"))), actions
    )
    if task.get(Dynamics):
        _compare(
            "its Dynamics", expected, _trace(*_stepper(task.make_batch(COPIES, seed + 1)), actions)
        )
    if entry.id and entry.vector_target:
        envs = gymnasium.make_vec(entry.id, COPIES, **problem.options)

        def step(batch: Any) -> tuple[Any, Any, Any]:
            observations, rewards, terminated, truncated, _ = envs.step(batch)
            return observations, rewards, terminated | truncated

        _compare(
            "its vector environment", expected, _trace(envs.reset(seed=seed + 2)[0], step, actions)
        )
        envs.close()


def _stepper(batch: Batch) -> tuple[Any, Step]:
    def step(actions: Any) -> tuple[Any, Any, Any]:
        rewards, terminated, truncated = batch.step(actions)
        observations = batch.observations
        batch.restart(np.flatnonzero(terminated | truncated))
        return observations, rewards, terminated | truncated

    return batch.observations, step


def _trace(first: Any, step: Step, actions: list[Any]) -> dict[str, Floats]:
    """Named numbers about each copy's first episode."""
    trace, total, length, live = {}, np.zeros(COPIES), np.zeros(COPIES), np.ones(COPIES, bool)

    def note(observations: Any, when: str) -> None:
        parts: list[Any] = []
        each(lambda part: parts.append(np.reshape(part, (COPIES, -1))), observations)
        numbers = np.concatenate(parts, axis=1).astype(float)
        for column in np.unique(np.linspace(0, numbers.shape[1] - 1, FEATURES).astype(int)):
            trace[f"number {column} of the observation {when}"] = np.where(
                live, numbers[:, column], 0.0
            )

    note(first, "at the start")
    for count, batch in enumerate(actions, 1):
        observations, rewards, over = step(batch)
        total, length = total + np.where(live, rewards, 0.0), length + live
        if count in (1, 2, 5, 20, len(actions)):
            note(observations, f"after step {count}")
            trace[f"the return after step {count}"] = total
        live = live & ~over
    return trace | {"the episode's length": length + live}


def _compare(form: str, expected: dict[str, Floats], found: dict[str, Floats]) -> None:
    for name, single in expected.items():
        # A shift within rounding must not count, also where all copies have one value.
        slack = 1e-4 * np.abs(single).mean()
        sides: list[tuple[Floats, Any]] = [
            (found[name] + slack, "less"),
            (found[name] - slack, "greater"),
        ]
        if min(
            stats.ks_2samp(single, shifted, side, method="asymp").pvalue for shifted, side in sides
        ) < 1e-6 / len(expected):
            raise Failed(
                f"{form} differs from the single one: {name} is {found[name].mean():.4g} ±"
                f" {found[name].std():.2g} there, and {single.mean():.4g} ± {single.std():.2g} in"
                " single copies."
            )


def saved_state(task: Task, seed: int) -> None:
    if (saved := task.get(SavedAttributes)) is None:
        raise Skipped("it offers none, so a resumed run starts a new episode")
    if task.habits.apart:
        raise Skipped("its copies cannot share a process")
    original, rng = task.make_env(seed), np.random.default_rng(seed)
    space, codec = copy.deepcopy(task.action_space), Codec.of(task.action_space)
    space.seed(seed)

    def advance(env: SingleEnv, action: Any, noise: int) -> Any:
        with seeded_globals(noise):
            return env.step(copy.deepcopy(action))[:4] if env.running else env.reset()[0]

    def legal_action() -> Any:
        mask = original.action_masks() if original.running else None
        return (
            codec.decode(rng.choice(np.flatnonzero(mask)))
            if codec and mask is not None
            else space.sample()
        )

    original.reset()
    if missing := [name for name in saved.names if not hasattr(original.env.unwrapped, name)]:
        raise Failed(f"`saved` names {missing[0]}, which is no attribute after reset.")
    for head_start in (3, 17, 60):
        for step in range(head_start):
            advance(original, legal_action(), step)
        twin = task.make_env(seed + 1)
        twin.restore(from_json(json.loads(json.dumps(to_json(original.state())))))
        for step in range(min(task.horizon + 10, 600)):
            action = legal_action()
            if repr_differs(advance(original, action, step), advance(twin, action, step)):
                raise Failed(
                    f"a restored copy parts from the original after {step + 1} steps. Something"
                    " that changes as it runs is missing from `saved`, which names"
                    f" {', '.join(saved.names) or 'nothing'}."
                )
        twin.close()
    original.close()
