"""A hand-written controller, from one observation to its action, as an agent."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pydantic import create_model

from rlplug.core.agent import Agent, Policy
from rlplug.core.config import Config
from rlplug.core.spaces import as_bytes, batch_size, checker, each, show, stack, take
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, describe
from rlplug.mdp.arrays import Bools

SUPPLIED = ("mask", "rng")
"""Parameters that get the legal actions, and a seeded generator."""


class Controller(Agent):
    """Each episode gets its own copy of `rule`, so that it may keep a memory."""

    rule: ClassVar[Any]
    supplied: ClassVar[tuple[str, ...]]
    learns = False
    saved = ()

    def default_steps(self) -> int:
        return 0

    def begin(self) -> None:
        """Try it before anything is written."""
        batch = self.task.make_batch(1, seed=0)
        seen, masks = batch.observations, batch.masks
        batch.close()
        answers = set()
        for _ in range(3):
            try:
                with seeded_globals(0):
                    answers.add(as_bytes(self.policy(np.random.default_rng(0))(seen, masks)))
            except Exception as error:
                raise InputError(
                    f"{type(self).__name__} failed on the observation {show(take(seen, 0))}:"
                    f" {describe(error)}.\nA controller takes one observation, and returns one"
                    f" action from {show(self.task.action_space)}."
                ) from error
        if len(answers) > 1:
            raise InputError(
                f"{type(self).__name__} keeps a state outside itself, which would mix up the"
                " episodes.\nFor a memory, write a class with __call__(self, observation): each"
                " episode gets a new instance. For chance, draw from a parameter named rng."
            )

    def policy(self, rng: np.random.Generator) -> Policy:
        rules: list[Callable[..., Any]] = []
        legal = _legaliser(self.task.action_space)

        def act(observations: Any, masks: Bools | None = None) -> Any:
            count, actions = batch_size(observations), []
            rules.extend(self._fresh_rule() for _ in range(count - len(rules)))
            for row in range(count):
                given = {"mask": None if masks is None else masks[row], "rng": rng}
                seen = each(_plain, take(observations, row))
                actions.append(legal(rules[row](seen, **{n: given[n] for n in self.supplied})))
            return stack(actions)

        return act

    def _fresh_rule(self) -> Callable[..., Any]:
        rule, options = type(self).rule, copy.deepcopy(dict(self.config))
        if isinstance(rule, type):
            return rule(**options)  # type: ignore[no-any-return]
        return partial(copy.deepcopy(rule), **options)


def is_controller(thing: Any) -> bool:
    if isinstance(thing, type):
        return not issubclass(thing, Agent) and any("__call__" in vars(k) for k in thing.__mro__)
    return callable(thing)


def as_agent(rule: Any, name: str) -> type[Agent]:
    """The parameters that have plain defaults become its options."""
    called = _parameters(rule.__call__ if isinstance(rule, type) else rule)
    declared = _parameters(rule) if isinstance(rule, type) else called[1:]
    fields: dict[str, Any] = {
        p.name: (Any, p.default)
        for p in declared
        if _is_plain(p.default) and p.name not in SUPPLIED and not p.name.startswith("_")
    }
    supplied = tuple(p.name for p in called[1:] if p.name in SUPPLIED)
    members = {
        "rule": staticmethod(rule),
        "supplied": supplied,
        "uses_masks": "mask" in supplied,
        "Config": create_model("Config", __base__=Config, **fields),
        "__doc__": inspect.getdoc(rule),
    }
    return type(name, (Controller,), members)


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # One that is written in C may state none.
        return []


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | str) or (isinstance(value, float) and bool(np.isfinite(value)))


def _plain(part: Any) -> Any:
    return part.item() if isinstance(part, np.integer) else copy.copy(part)


def _legaliser(space: spaces.Space[Any]) -> Callable[[Any], Any]:
    """An actuator saturates: beyond its bounds, a controller could beat the optimum."""
    check = checker(space)

    def legal(action: Any) -> Any:
        try:
            if isinstance(space, spaces.Box):
                action = np.asarray(action, float).reshape(space.shape).clip(space.low, space.high)
            return check(action)
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"it returned {show(action)}, which is no action") from None

    return legal
