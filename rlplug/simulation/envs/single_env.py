"""One copy of a task's environment: seeded, limited in time, checked, in the agent's terms."""

import copy
from collections.abc import Callable, Container
from contextlib import nullcontext
from math import isfinite
from typing import Any, cast

import gymnasium
import numpy as np

from rlplug.core.attributes import GENERATORS
from rlplug.core.capabilities import Env
from rlplug.core.spaces import checker, show
from rlplug.core.state import (
    State,
    capture,
    capture_attributes,
    revive,
    revive_attributes,
    seeded_globals,
)
from rlplug.core.summaries import changed, summaries
from rlplug.errors import RunError, describe, log, near_miss
from rlplug.mdp.arrays import Bools
from rlplug.simulation.form import Form, StepCounter
from rlplug.simulation.ledger import Ledger
from rlplug.simulation.randomness.seeding import Seeder
from rlplug.simulation.tally import NUMBERS, Tally, Totals

LOST_STATE = "%s changes %s as it runs, which `saved` does not name, so the resume may be inexact."


class SingleEnv(gymnasium.Env[Any, Any]):
    """Observations are copies, so an environment may reuse its array.

    Masks follow `action_masks`.
    """

    def __init__(self, form: Form, seed: int, counter: StepCounter, env: Env | None = None) -> None:
        self.env = form.build(None) if env is None else env
        self.observation_space = form.observation_space
        self.action_space = form.action_space
        self.observation: Any = None
        self.running = False
        self.gave_up = False
        """Whether the environment itself truncated the last step, rather than the time limit."""
        self.elapsed = 0
        self.exact = True
        """False once a resumed run could not go on from the very state that it had."""
        self.tally = Tally()
        self.ledger: Ledger | None = None
        codec = form.observation_codec
        self.observe: Callable[[Any], Any] = (
            codec.encode if codec else checker(form.observation_space)
        )
        """Checks and copies what the environment shows."""
        self._form, self._counter, self._horizon = form, counter, form.horizon
        self._seeder, self._seed = Seeder(self.env, form.habits), cast(int | None, seed)
        self._restored_at = -1
        self._raw: Any = None
        self.info: dict[str, Any] = {}
        self._mask: Bools | None = None
        self._decode = form.action_codec.decode if form.action_codec else None
        self._step = self._step_with_own_streams if self._seeder.borrowed else self.env.step

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self.running and self._restored_at == self._counter.steps:
            self.exact = False
        seed, self._seed = self._seeder.for_reset(self._seed if seed is None else int(seed)), None
        self.tally.steps = {}  # Of an episode that the agent left.
        try:
            with self._seeder.borrowed or nullcontext():
                outcome = self.env.reset(seed=seed, **({"options": options} if options else {}))
            self._raw, self.info = outcome
        except (Exception, SystemExit) as error:
            raise self._fault(f"raised {describe(error)} in reset") from error
        self.running, self.gave_up, self.elapsed, self._mask = True, False, 0, None
        try:
            self.observation = self.observe(self._raw)
        except Exception as error:
            raise self.bad_observation(error) from None
        return self.observation, self.info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._counter.steps += 1
        self.elapsed += 1
        seen, chosen = self.observation, action
        if self._decode:
            try:
                action = self._decode(action)
            except (TypeError, ValueError):
                raise self._fault(f"was sent {show(action)}, outside {self.action_space}") from None
        try:
            outcome = self._step(action)
        except (Exception, SystemExit) as error:
            raise self._fault(f"raised {describe(error)}") from error
        try:
            self._raw, reward, terminated, gave_up, info = outcome
            terminated, self.gave_up = bool(terminated), bool(gave_up)
            if info and isinstance(info, dict):
                self.tally.add(info)
        except (TypeError, ValueError):
            form = "(observation, reward, terminated, truncated, info)"
            raise self._fault(f"returned {show(outcome)} instead of {form}") from None
        try:
            number = reward if type(reward) is float and isfinite(reward) else reward_of(reward)
        except ValueError as error:
            raise self._fault(f"returned the reward {show(reward)}, {error}") from None
        try:
            self.observation = observation = self.observe(self._raw)
        except Exception as error:
            raise self.bad_observation(error) from None
        truncated = not terminated and (self.gave_up or self.elapsed >= self._horizon)
        self.running, self._mask, self.info = not (terminated or truncated), None, info
        if not self.running:
            self.tally.end_episode()
        if self.ledger:
            self.ledger.add_one(seen, chosen, number, terminated, observation)
        return observation, number, terminated, truncated, info

    def _step_with_own_streams(self, action: Any) -> Any:
        with self._seeder.borrowed or nullcontext():
            return self.env.step(action)

    def action_masks(self) -> Bools | None:
        """Which actions are legal now, or None if the task has no masks."""
        if self._mask is None and self._form.masks:
            try:
                self._mask = self._form.masks.read(self.env, self._raw, self.info)
            except ValueError as error:
                raise self._fault(f"gave a mask that does not fit: {error}") from None
            except Exception as error:
                raise self._fault(f"raised {describe(error)} for its mask") from error
        return self._mask

    def render(self) -> Any:
        return self.env.render()

    def collect_info(self) -> list[Totals]:
        return [self.tally.collect()]

    def close(self) -> None:
        self.env.close()

    def state(self) -> State:
        inner, saved = self.env.unwrapped, self._form.saved
        state = {
            "seed": self._seed,
            "generator": capture(own) if isinstance(own := inner.np_random, GENERATORS) else None,
            "attributes": None,
        }
        state |= {"seeder": self._seeder.state(), "tally": copy.deepcopy(vars(self.tally))}
        if saved and self._seed is None:
            if missing := [name for name in saved.names if not hasattr(inner, name)]:
                hint = near_miss(missing[0], vars(inner))
                log.warning(
                    "`saved` names %s, which %s lacks, so a resume is inexact.%s",
                    missing[0],
                    self._form.name,
                    hint,
                )
                return state
            state["attributes"] = capture_attributes(inner, saved.names)
            state["unsaved"] = self._unsaved(saved.names)
            state["own"] = capture(
                [self.observation, self.running, self.elapsed, self.action_masks()]
            )
        return state

    def restore(self, state: State) -> None:
        if state["seed"] is not None:
            self._seed, self.running = state["seed"], False
            return
        inner = self.env.unwrapped
        self._restored_at = -1
        with seeded_globals(0):
            self.reset(seed=0)
        revive(state["generator"], inner.np_random)
        if "seeder" in state:
            self._seeder.restore(state["seeder"])
            vars(self.tally).update(state["tally"])
        if state["attributes"] is None:
            self.exact = self.running = False
        else:
            revive_attributes(inner, state["attributes"])
            self.observation, self.running, self.elapsed, self._mask = revive(state["own"])
            self._restored_at = self._counter.steps
            if lost := changed(state.get("unsaved", {}), self._unsaved(state["attributes"])):
                self.exact = False
                log.warning(LOST_STATE, self._form.name, ", ".join(lost))

    def _unsaved(self, saved: Container[str]) -> dict[str, float]:
        inner = self.env.unwrapped
        # What else these keep serves only for drawing.
        if type(inner).step.__module__.startswith(("gymnasium.", "rlplug.")):
            return {}
        return summaries({n: value for n, value in vars(inner).items() if n not in saved}, True)

    def _fault(self, event: str) -> RunError:
        return self._counter.fault(self._form.name, event)

    def bad_observation(self, error: Exception) -> RunError:
        space = show(self._form.raw_observation_space)
        return self._fault(f"returned the observation {show(self._raw)} for {space}: {error}")


def reward_of(given: Any) -> float:
    """The number that `given` is or holds. Raises ValueError with the rest of a sentence."""
    if not (plain := isinstance(given, NUMBERS)) and (size := np.size(given)) != 1:
        raise ValueError(f"which is {size} numbers. A reward is one, such as their weighted sum")
    try:
        number = float(given if plain else np.ravel(given)[0])
    except (TypeError, ValueError):
        number = float("nan")
    if not isfinite(number):
        raise ValueError("which is not a finite number")
    return number
