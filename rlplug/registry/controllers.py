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
from rlplug.core.signatures import parameters_of
from rlplug.core.spaces import as_bytes, batch_size, checker, each, show, stack, take
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, describe
from rlplug.mdp.arrays import Bools
from rlplug.mdp.model import FiniteModel

SUPPLIED = ("label", "mask", "rng")
"""Parameters that get what a table calls the state, the legal actions, and a seeded generator."""


class Controller(Agent):
    """Each episode gets its own copy of `rule`, so that it may keep a memory."""

    rule: ClassVar[Any]
    supplied: ClassVar[tuple[str, ...]]
    may_remember: ClassVar[bool]
    """Scoring finds out whether it does. A picture can only warn."""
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
        model = self.task.get(FiniteModel)
        legal = _legaliser(self.task.action_space, model and model.action_labels)
        labels = model.state_labels if model and model.observations is None else None

        def act(observations: Any, masks: Bools | None = None) -> Any:
            count, actions = batch_size(observations), []
            rules.extend(self._fresh_rule() for _ in range(count - len(rules)))
            for row in range(count):
                seen = each(_plain, take(observations, row))
                given = {"mask": None if masks is None else masks[row], "rng": rng}
                given["label"] = labels[seen] if labels and isinstance(seen, int) else None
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
        p.name: (bool if isinstance(p.default, bool) else Any, p.default)
        for p in declared
        if _is_plain(p.default) and p.name not in SUPPLIED and not p.name.startswith("_")
    }
    supplied = tuple(p.name for p in called[1:] if p.name in SUPPLIED)
    inner = rule.func if isinstance(rule, partial) else rule
    members = {
        "rule": staticmethod(rule),
        "supplied": supplied,
        "may_remember": not inspect.isroutine(inner) or inspect.ismethod(inner),
        "uses_masks": "mask" in supplied,
        "Config": create_model("Config", __base__=Config, **fields),
        "__doc__": inspect.getdoc(rule),
    }
    return type(name, (Controller,), members)


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(parameters_of(function).values())


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | str) or (isinstance(value, float) and bool(np.isfinite(value)))


def _plain(part: Any) -> Any:
    return part.item() if isinstance(part, np.integer) else copy.copy(part)


def _legaliser(space: spaces.Space[Any], names: Any) -> Callable[[Any], Any]:
    """An actuator saturates: beyond its bounds, a controller could beat the optimum."""
    check = checker(space)

    numbers = {name: n + getattr(space, "start", 0) for n, name in enumerate(names or ())}
    choices = f" The table's actions are {show(', '.join(numbers))}" * bool(numbers)

    def legal(given: Any) -> Any:
        action = numbers.get(given, given) if isinstance(given, str) else given
        try:
            if isinstance(space, spaces.Box):
                action = np.asarray(action, float).reshape(space.shape).clip(space.low, space.high)
            return check(action)
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"it returned {show(given)}, which is no action.{choices}") from None

    return legal
