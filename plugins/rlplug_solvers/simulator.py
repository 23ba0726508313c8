"""One instance of an environment, which is set to any state and stepped from there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import rlplug
from rlplug import Bools, Floats, Ints
from rlplug_solvers.layout import Layout, Port, Watch
from rlplug_solvers.noise import Noise, Scenarios, Sources
from rlplug_solvers.signals import Restart
from rlplug_solvers.spaces import Actions, Observations
from rlplug_solvers.work import BYTE, ROUND, Work

CHUNK, FIRST_STEPS = 8192, 24
RESET_STEPS = 2
"""What a reset counts for."""


@dataclass
class Steps:
    """A row for each step. That of a step which raised an error, or gave no number, is `failed`."""

    states: Floats
    rewards: Floats
    ended: Bools
    truncated: Bools
    failed: Bools
    seen: Floats
    legal: Bools

    def __getitem__(self, rows: Any) -> "Steps":
        return Steps(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def joined(parts: list["Steps"]) -> "Steps":
        return Steps(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Steps)))


class Simulator:
    def __init__(self, inquiry: rlplug.Inquiry) -> None:
        self.inquiry, self.work, self.env = inquiry, Work(inquiry.seconds), inquiry.build()
        self.actions = Actions(self.env.action_space)
        self.observations = Observations(self.env.observation_space)
        self.watch, self.noise, self.start_noise = Watch(inquiry), Noise(), Noise()
        self.cut_ends = False
        """Whether a truncation that no clock explains counts as an end."""
        self.last_error = "a number that is not finite"
        self._seen = self.observations.row(self.env.reset(seed=0)[0])
        self._sources = Sources(self.env, inquiry)
        self._constants = self.watch.constants(self.env)
        self.layout = Layout(self.watch, self.env)

    @property
    def step_seconds(self) -> float:
        """With the work of setting and reading its state."""
        return self.inquiry.step_seconds + BYTE * sum(one.copied for one in self.layout.fields)

    def lay_out(self, rng: np.random.Generator) -> None:
        """Watch a few steps, to learn what changes and of what type it is."""
        ended, info = True, dict[str, Any]()
        for number, action in enumerate(self.actions.random(FIRST_STEPS, rng)):
            before = self.watch.constants(self.env)
            if ended or number == FIRST_STEPS // 2:
                (observation, info), ended = self.env.reset(seed=number), False
                self._sources.attach()
            else:
                if self.inquiry.legal:
                    legal = self.inquiry.legal(self.env, observation, info)
                    action = rng.choice(np.flatnonzero(legal), 1)
                self._sources.load(Noise(), np.zeros(0), 0)
                self.pay(1)
                self.inquiry.calls.steps += 1
                observation, _, *ends, info = self.env.step(self.actions.each(action[None])[0])
                ended = any(ends)
            self.watch.compare(before, self.env)
            self.watch.sample(self.env)
        self.layout = Layout(self.watch, self.env)
        self._constants = self.watch.constants(self.env)

    def afford(self, steps: int, share: float) -> int:
        """That many steps or, of a slow environment, those that fit a `share` of the budget."""
        return max(min(steps, int(share * self.inquiry.seconds / self.step_seconds)), 8)

    def pay(self, steps: int) -> None:
        self.work.spend(2 * ROUND + steps * self.step_seconds)

    def step(
        self, rows: Floats, actions: Floats, chance: Scenarios, columns: Ints | None, look: bool
    ) -> Steps:
        """From whole rows to their `columns`, and with `look` their observations and masks."""
        self.pay(len(rows))
        port, parts = Port(self.layout, self.env, columns), []
        with self._watched(self.noise):
            for first in range(0, max(len(rows), 1), CHUNK):
                part = slice(first, first + CHUNK)
                parts.append(self._run(port, rows[part], actions[part], chance[part], look))
        return parts[0] if len(parts) == 1 else Steps.joined(parts)

    def reset(self, chance: Scenarios, columns: Ints | None) -> Steps:
        self.pay(RESET_STEPS * len(chance))
        port, outcomes = Port(self.layout, self.env, columns), []
        with self._watched(self.start_noise):
            for point, seed in zip(chance.points, chance.seeds.tolist(), strict=True):
                self._sources.load(self.start_noise, point, seed)
                observation, info = self.env.reset(seed=seed if self.inquiry.needs_seeds else None)
                outcomes.append((port.peek(), 0.0, False, False, *self._look(observation, info)))
        if self.inquiry.needs_seeds:
            self._sources.attach()
        return self._gathered(port, outcomes, True)

    def walk(
        self, actions: Floats, chance: Scenarios, legal: Bools, rng: np.random.Generator
    ) -> Steps:
        """Go on from the last reset until an end. An illegal action is replaced, in place."""
        port, outcomes = Port(self.layout, self.env), []
        with self._watched(self.noise):
            for n, action in enumerate(self.actions.each(actions)):
                if legal.size and not legal[int(actions[n, 0])]:
                    actions[n] = rng.choice(np.flatnonzero(legal))
                    action = self.actions.each(actions[n : n + 1])[0]
                if not n % 64:  # A state that keeps growing makes each step dearer.
                    self.work.expect(n * self.step_seconds)
                self._sources.load(self.noise, chance.points[n], int(chance.seeds[n]))
                outcomes.append(outcome := self._call(port, action, True))
                if outcome[2] or not np.isfinite(outcome[1]):
                    break
                legal = outcome[5]
        self.pay(len(outcomes))
        return self._gathered(port, outcomes, True)

    @contextmanager
    def _watched(self, noise: Noise) -> Iterator[None]:
        before = self._sources.states()
        with self._sources.stand_ins.for_global_functions():
            yield
        # A reset that is given a seed moves its generators by seeding them.
        seeds = noise is self.start_noise and self.inquiry.needs_seeds
        self._sources.review(noise, [] if seeds else before)
        if self.watch.compare(self._constants, self.env):
            raise Restart

    def _run(
        self, port: Port, rows: Floats, actions: Floats, chance: Scenarios, look: bool
    ) -> Steps:
        setters, noise, noisy, outcomes = port.setters, self.noise, bool(self.noise), []
        load, call = self._sources.load, self._call
        load(noise, np.zeros(0), 0)
        for values, action, point, seed in zip(
            port.values(rows),
            self.actions.each(actions),
            chance.points,
            chance.seeds.tolist(),
            strict=True,
        ):
            for put, value in zip(setters, values):  # noqa: B905  A strict one is slower.
                put(value)
            if noisy:
                load(noise, point, seed)
            outcomes.append(call(port, action, look))
        return self._gathered(port, outcomes, look)

    def _call(self, port: Port, action: Any, look: bool) -> tuple[Any, ...]:
        self.inquiry.calls.steps += 1
        try:
            observation, reward, ended, truncated, info = self.env.step(action)
            reward = reward.item() if type(reward) is np.ndarray else reward
            shown = self._look(observation, info) if look else ()
        except Exception as error:
            self.last_error = f"{type(error).__name__}: {error}".rstrip(".: ")
            reward, ended, truncated = np.nan, False, False
            shown = (self._seen, np.ones(self.actions.count * bool(self.inquiry.legal), bool))
        return (
            port.peek(),
            reward,
            bool(ended or (truncated and self.cut_ends)),
            bool(truncated),
            *shown,
        )

    def _look(self, observation: Any, info: dict[str, Any]) -> tuple[Floats, Bools]:
        read = self.inquiry.legal
        legal = read(self.env, observation, info) if read else _NO_MASK
        return self.observations.row(observation), legal

    def _gathered(self, port: Port, outcomes: list[tuple[Any, ...]], look: bool) -> Steps:
        def column(place: int, kind: type) -> Any:
            return np.array([outcome[place] for outcome in outcomes], kind)

        states, rewards = port.rows([outcome[0] for outcome in outcomes]), column(1, float)
        failed = ~(
            np.isfinite(rewards) & np.isfinite(states).all(axis=1)
            | column(2, bool) & np.isfinite(rewards)
        )
        nothing = np.zeros((len(outcomes), 0))
        seen, legal = (
            (column(4, float), column(5, bool)) if look and outcomes else (nothing, nothing > 0)
        )
        return Steps(states, rewards, column(2, bool), column(3, bool), failed, seen, legal)


_NO_MASK = np.zeros(0, bool)
