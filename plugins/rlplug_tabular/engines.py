"""Runs an algorithm's one statement in two ways: compiled on a model, or on a real environment.

An algorithm is a function `learn(table, memory, s, a, r, s2, terminated, truncated)`. It updates
the table, and gives the action to take at `s2`, which is not used if the episode is over.
"""

import math
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numba
import numpy as np

import rlplug
from rlplug_kernels.cache import keep_on_disk, sources_digest
from rlplug_tabular.table import KERNEL_OPTIONS, Table, choose, inlined, uniform, unsigned

Learn = Callable[..., int]
STATE, ACTION, ELAPSED = range(3)
CHUNK_SECONDS = 0.05
"""A kernel cannot be interrupted, so it runs in chunks about this long."""


class World(NamedTuple):
    """A model, and the episode that is under way in it."""

    offsets: rlplug.Ints
    cumulative: rlplug.Floats
    next_state: rlplug.Ints
    reward: rlplug.Floats
    terminated: rlplug.Bools
    observation: rlplug.Ints
    starts: rlplug.Ints
    starts_cumulative: rlplug.Floats
    n_actions: int
    horizon: int
    bits: rlplug.Array
    position: rlplug.Ints
    """STATE, ACTION and ELAPSED. The action is −1 between episodes."""
    regrets: rlplug.Floats
    """By pair; empty if they are not known."""
    totals: rlplug.Floats
    """The reward and the regret so far."""

    @classmethod
    def of(
        cls, task: rlplug.Task, model: rlplug.FiniteModel, bits: rlplug.Array, position: rlplug.Ints
    ) -> "World":
        outcomes = (
            model.offsets,
            model.cumulative,
            model.next_state,
            model.reward,
            model.terminated,
        )
        observations = np.ascontiguousarray(task.state_observations(), np.int32)
        known = task.ledger.judge.by_pair if task.ledger.judge else None
        regrets, starts = np.zeros(0) if known is None else known, model.starts
        sizes = model.n_actions, task.horizon
        return cls(*outcomes, observations, *starts, *sizes, bits, position, regrets, np.zeros(2))


@inlined
def draw_row(cumulative: rlplug.Floats, first: int, end: int, bits: rlplug.Array) -> int:
    """The first row from `first` whose running probability exceeds a uniform draw."""
    count = end - first
    if count > 1:
        draw = uniform(bits)
        while count > 1:
            half = count >> 1
            first += half * (cumulative[unsigned(first + half - 1)] <= draw)
            count -= half
    return first


def _model_loop(learn: Learn) -> Callable[..., None]:
    def run(t: Table, memory: Any, w: World, steps: int) -> None:
        state, a, elapsed = w.position[STATE], w.position[ACTION], w.position[ELAPSED]
        earned, lost = w.totals[0], w.totals[1]
        for _ in range(steps):
            if a < 0:
                state = w.starts[draw_row(w.starts_cumulative, 0, len(w.starts), w.bits)]
                elapsed = 0
                a = choose(t, w.observation[state])
            pair = state * w.n_actions + a
            first, end = w.offsets[unsigned(pair)], w.offsets[unsigned(pair + 1)]
            row = unsigned(draw_row(w.cumulative, first, end, w.bits))
            s, state, elapsed = w.observation[unsigned(state)], w.next_state[row], elapsed + 1
            terminated = w.terminated[row]
            earned += w.reward[row]
            if len(w.regrets):
                lost += w.regrets[unsigned(pair)]
            truncated = elapsed >= w.horizon and not terminated
            s2 = w.observation[unsigned(state)]
            a = learn(t, memory, s, a, w.reward[row], s2, terminated, truncated)
            t.clock[0] += 1
            if terminated or truncated:
                a = -1
        w.position[STATE], w.position[ACTION], w.position[ELAPSED] = state, a, elapsed
        w.totals[0], w.totals[1] = earned, lost

    return run


def _single_step(learn: Learn) -> Callable[..., int]:
    def step(
        t: Table, memory: Any, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
    ) -> int:
        if a < 0:
            return choose(t, s2)
        a = learn(t, memory, s, a, r, s2, terminated, truncated)
        t.clock[0] += 1
        return a

    return step


class Chunks:
    """Ends chunks where the host is due, and where a schedule halves the visits."""

    def __init__(self, agent: Any, budget: rlplug.Budget) -> None:
        self._agent, self._budget = agent, budget
        alpha = getattr(agent.config, "alpha", None)
        self._half_life = sys.maxsize
        if alpha is not None and alpha.kind == "visits" and alpha.fraction < 1:
            self._half_life = math.ceil(alpha.fraction * budget.total)

    def reserve(self, wanted: int) -> int:
        """How many steps the next chunk may take."""
        until_halving = self._half_life - self._budget.spent % self._half_life
        self._agent.reserve(steps := min(wanted, self._budget.until_due, until_halving))
        return steps

    def spend(self, steps: int) -> None:
        if not (self._budget.spent + steps) % self._half_life:
            visits = self._agent.alpha_visits
            visits -= visits // 2
        self._budget.spend(steps)


def run_on_model(agent: Any, world: World, table: Table, budget: rlplug.Budget) -> None:
    with budget.paused(), budget.interruptible():
        kernel = compiled(_model_loop, agent.whole_algorithm(), table, agent.memory, world, 0)
    chunks, chunk, ledger = Chunks(agent, budget), 1000, agent.task.ledger
    while budget.remaining:
        steps, started = chunks.reserve(chunk), perf_counter()
        world.totals[:] = ledger.reward, ledger.regret
        kernel(table, agent.memory, world, steps)
        ledger.reward, ledger.regret = world.totals.tolist()
        ledger.steps += steps
        if steps == chunk:
            chunk = max(1, int(chunk * min(8, CHUNK_SECONDS / (perf_counter() - started + 1e-9))))
        chunks.spend(steps)


def run_on_env(agent: Any, position: rlplug.Ints, table: Table, budget: rlplug.Budget) -> None:
    with budget.paused(), budget.interruptible():
        kernel = compiled(
            _single_step, agent.whole_algorithm(), table, agent.memory, 0, 0, 0.0, 0, False, False
        )
    env, masked = agent.make_env(), agent.obeys_masks
    known: dict[bytes, rlplug.Ints] = {}
    noted: list[rlplug.Ints | None] = [None] * (len(table.n_legal) if masked else 0)

    def note_mask(s: int) -> None:
        mask = env.action_masks()
        if (legal := known.get(key := mask.tobytes())) is None:
            legal = np.flatnonzero(mask)
            noted[s] = None
            if len(known) < 4096:
                known[key] = legal
        elif noted[s] is legal:
            return
        else:
            noted[s] = legal
        table.n_legal[s], table.legal[s, : len(legal)] = len(legal), legal

    if not env.running:
        agent.forget_episode()
    chunks, s, a = Chunks(agent, budget), env.observation, int(position[ACTION])
    while budget.remaining:
        # Telling the budget less often than every step is worth a tenth of the speed.
        steps, taken, deadline = chunks.reserve(64), 0, perf_counter() + CHUNK_SECONDS
        memory = agent.memory
        while taken < steps and (not taken or perf_counter() < deadline):
            if not env.running:
                s = env.reset()[0]
                if masked:
                    note_mask(s)
                a = kernel(table, memory, 0, -1, 0.0, s, False, False)
            s2, r, terminated, truncated, _ = env.step(a)
            if masked:
                note_mask(s2)
            s, a, taken = s2, kernel(table, memory, s, a, r, s2, terminated, truncated), taken + 1
        position[ACTION] = a
        chunks.spend(taken)


def compiled(driver: Callable[[Learn], Any], learn: Learn, *arguments: Any) -> Any:
    """The machine code of `driver(learn)` for arguments like these. It skips numba's dispatch."""
    return _compile(driver, learn, tuple(map(numba.typeof, arguments)))


@cache
def _compile(driver: Callable[[Learn], Any], learn: Learn, types: tuple[Any, ...]) -> Any:
    function = driver(learn)
    digest = sources_digest(Path(__file__).parent)
    function.__qualname__ = f"{learn.__name__}{driver.__name__}_{digest}"
    kernel = numba.njit(**KERNEL_OPTIONS)(function)
    if learn.__module__.startswith("rlplug_tabular."):
        keep_on_disk(kernel)
    return kernel.compile(types)
