"""One-step TD control: each rule is the target that Q(s, a) moves toward."""

import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any, ClassVar, TypeAlias

import numba
from numba.core.errors import NumbaError

import rlplug
from rlplug_tabular.engines import Learn
from rlplug_tabular.learner import Controller, OnPolicyController
from rlplug_tabular.rule_digest import digest_of
from rlplug_tabular.table import (
    Table,
    choose_index,
    gather,
    inlined,
    largest,
    move_toward,
    note_chances,
    unsigned,
)

Row: TypeAlias = rlplug.Floats
"""A number for each legal action of the next state."""

FORMS = [
    ("reward", "discount", "q_next", *more)
    for more in [(), ("a_next",), ("pi_next",), ("a_next", "pi_next")]
]


class TDAgent(Controller):
    """Define `target(reward, discount, q_next)` as a static method that numba can compile.

    `discount` is 0 at termination. The rule may go on to name `a_next`, the place in `q_next` of
    the action that will be taken, and `pi_next`, the probabilities that it is drawn with.
    """

    target: ClassVar[Any]

    def algorithm(self) -> Learn:
        return one_step(self.target)

    def begin(self) -> None:
        if not callable(getattr(self, "target", None)):
            raise rlplug.InputError(f"{type(self).__name__} must define the static method target.")
        self.algorithm()


@cache
def one_step(rule: Callable[..., float]) -> Learn:
    form = _form_of(rule)
    needs_action, needs_chances = "a_next" in form, "pi_next" in form
    foreign = rule.__module__ != __name__
    rule = getattr(rule, "py_func", rule)
    name = f"{rule.__name__}_{digest}" if (digest := foreign and digest_of(rule)) else rule.__name__
    target = _compile_rule(rule, form, name) if foreign else rule

    def learn(
        t: Table, _: Any, s: int, a: int, r: float, s2: int, terminated: bool, truncated: bool
    ) -> int:
        discount, count = 0.0 if terminated else t.gamma, gather(t, t.q, s2)
        # Sarsa commits to its next action before the update. The others choose after it.
        a_next = choose_index(t, s2, count) if needs_action else 0
        if needs_chances:
            note_chances(t, s2, count)
            if needs_action:
                goal = target(r, discount, t.row[:count], a_next, t.chances[:count])
            else:
                goal = target(r, discount, t.row[:count], t.chances[:count])
        elif needs_action:
            goal = target(r, discount, t.row[:count], a_next)
        else:
            goal = target(r, discount, t.row[:count])
        move_toward(t, s * t.width + a, goal)
        if not needs_action:
            # A foreign rule may have written to the row.
            if s2 == s or foreign:
                gather(t, t.q, s2)
            a_next = choose_index(t, s2, count)
        return int(t.legal[unsigned(s2), unsigned(a_next)])

    # The engines keep on disk what is of this package, since its name tells all that it does.
    learn.__name__, learn.__module__ = name, __name__ if digest else rule.__module__
    return inlined(learn)


def _form_of(rule: Callable[..., float]) -> tuple[str, ...]:
    names = tuple(rlplug.parameters_of(rule))
    if (
        len(names) < 3
        or "self" in names
        or inspect.ismethod(rule)
        or names[3:] not in [form[3:] for form in FORMS]
    ):
        raise rlplug.InputError(
            f"{rule.__qualname__} must be a @staticmethod that takes (reward, discount, q_next), "
            "and then perhaps a_next and pi_next."
        )
    return names[3:]


def _compile_rule(rule: Callable[..., float], form: tuple[str, ...], name: str) -> Any:
    number, row = numba.float64, numba.float64[::1]
    further = [numba.int64 if name == "a_next" else row for name in form]
    # Machine code is linked by name, so two versions of a rule must not share one.
    named = FunctionType(rule.__code__, rule.__globals__, name, None, rule.__closure__)
    named.__qualname__ = name
    try:
        return numba.njit(number(number, number, row, *further), boundscheck=True)(named)
    except NumbaError as error:
        reason = "\n".join([line for line in str(error).splitlines() if line.strip()][1:4])
        raise rlplug.InputError(
            f"numba cannot compile {rule.__qualname__}. Use only numbers, math and NumPy in"
            f" it.\n{reason}"
        ) from None


@inlined
def q_learning_target(reward: float, discount: float, q_next: Row) -> float:
    return reward + discount * largest(q_next, len(q_next))


@inlined
def sarsa_target(reward: float, discount: float, q_next: Row, a_next: int) -> float:
    return float(reward + discount * q_next[a_next])


@inlined
def expected_sarsa_target(reward: float, discount: float, q_next: Row, pi_next: Row) -> float:
    expected = 0.0
    for a in range(len(q_next)):
        expected += pi_next[a] * q_next[a]
    return reward + discount * expected


class QLearning(TDAgent):
    """Q(s, a) moves toward r + γ max Q(s', ·). Sutton & Barto, section 6.5."""

    target = staticmethod(q_learning_target)


class Sarsa(TDAgent, OnPolicyController):
    """Q(s, a) moves toward r + γ Q(s', a'). Sutton & Barto, section 6.4."""

    target = staticmethod(sarsa_target)


class ExpectedSarsa(TDAgent, OnPolicyController):
    """Q(s, a) moves toward r + γ Σ π(a'|s') Q(s', a'). Sutton & Barto, section 6.6."""

    target = staticmethod(expected_sarsa_target)
