"""Reads a class's code, to learn whether its clocks can reach a reward, an observation or an end.

Random play would miss a prize that is paid only to a good policy, when its time is up.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any

from rlplug.core.attributes import Attributes, Path
from rlplug.core.capabilities import Env

_FRAMEWORKS = ("gymnasium", "gym", "rlplug", "stable_baselines3", "builtins", "typing", "abc")
_TRUNCATED = 3
"""Its place in what `step` returns."""


def clocks_reach_outcomes(env: Env, clocks: Iterable[Path], logs: Iterable[Path]) -> bool:
    """Names are followed in any order of the statements, so a doubt counts as yes.

    Of `logs`, only the length is a clock. Code that has no source is not followed.
    """
    methods = [method for layer in Attributes(env).layers for method in _methods(type(layer))]
    flow = _Flow(methods, {*map(_name_at, clocks), *(f"len{_name_at(path)}" for path in logs)})
    known = None
    while known != (known := (len(flow.timed), len(flow.called))):
        for method in methods:
            if method.name in flow.called:
                flow.follow(method)
    return flow.reaches


class _Flow:
    """A name is `.attribute` wherever that is held, or `method:variable`."""

    def __init__(self, methods: list[ast.FunctionDef], timed: set[str]) -> None:
        self.timed, self.called, self.reaches = timed, {"step", "action_masks"}, False
        self._own, self._method = {method.name for method in methods}, ""

    def follow(self, method: ast.FunctionDef) -> None:
        self._method = name = method.name
        returns = list(self._run(method.body, f"call.{name}" in self.timed))
        if name != "step":
            if any(timed or self._reads(value) for value, timed in returns):
                self.timed.add(f".{name}")
            self.reaches |= ".action_masks" in self.timed
            return
        outcomes = [(v.elts[: len(v.elts) - 2], t) for v, t in returns if isinstance(v, ast.Tuple)]
        differ = len({tuple(map(ast.dump, parts)) for parts, _ in outcomes}) > 1
        usual = [tuple(map(ast.dump, parts)) for parts, timed in outcomes if not timed]
        for parts, timed in outcomes:
            own = timed and differ and tuple(map(ast.dump, parts)) not in usual
            self.reaches |= own or any(map(self._reads, parts))

    def _run(self, block: list[ast.stmt], timed: bool) -> Iterator[tuple[ast.expr, bool]]:
        """Gives what is returned. `timed` says whether a clock decides that the block runs."""
        for statement in block:
            heads = [x for x in ast.iter_child_nodes(statement) if isinstance(x, ast.expr)]
            for head in heads:
                self._note_calls(head, timed)
            if isinstance(statement, ast.Return) and statement.value:
                yield statement.value, timed
            elif isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                targets = getattr(statement, "targets", None) or heads[:1]
                for target in targets if statement.value else ():
                    self._assign(target, statement.value, timed)
            else:
                within = timed or any(map(self._reads, heads))
                for part in [statement, *getattr(statement, "handlers", ())]:
                    for field in ("body", "orelse", "finalbody"):
                        yield from self._run(getattr(part, field, []), within)

    def _assign(self, target: ast.expr, value: Any, timed: bool) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            if timed or self._reads(value):
                self.timed |= {self._name(target)} - {"nothing"}
        elif isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
            for one, part in zip(target.elts, value.elts, strict=True):
                self._assign(one, part, timed)
        elif isinstance(value, ast.Call) and self._name(value.func) == ".step":
            if len(target.elts) == _TRUNCATED + 2:
                self.timed.add(self._name(target.elts[_TRUNCATED]))
        else:
            for one in target.elts:
                self._assign(one, value, timed)

    def _note_calls(self, expression: ast.expr, timed: bool) -> None:
        for node in ast.walk(expression):
            if isinstance(node, ast.Attribute) and node.attr in self._own:
                self.called.add(node.attr)
            own = isinstance(node, ast.Call) and getattr(node.func, "attr", "step") != "step"
            if own and (timed or any(map(self._reads, [*ast.iter_child_nodes(node)][1:]))):
                self.timed.add(f"call{self._name(node.func)}")  # type: ignore[attr-defined]

    def _reads(self, expression: ast.AST) -> bool:
        return any(self._name(node) in self.timed for node in ast.walk(expression))

    def _name(self, node: ast.AST) -> str:
        match node:
            case ast.Name(id=name):
                return f"{self._method}:{name}"
            case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                return f".{name}"
            case ast.Subscript(value=holder, slice=ast.Constant(value=int(place))):
                return f"{self._name(holder)}[{place}]"
            case ast.Subscript(value=holder) | ast.Starred(value=holder):
                return self._name(holder)
            case ast.Call(func=ast.Name(id="len"), args=[holder]):
                return f"len{self._name(holder)}"
        return "nothing"


def _name_at(path: Path) -> str:
    return f".{path[-1]}" if isinstance(path[-1], str) else f"{_name_at(path[:-1])}[{path[-1]}]"


def _methods(kind: type) -> Iterator[ast.FunctionDef]:
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] in _FRAMEWORKS:
            continue
        for member in vars(base).values():
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if isinstance(function, FunctionType):
                with suppress(OSError, SyntaxError, TypeError):
                    tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
                    if isinstance(tree, ast.FunctionDef):
                        yield tree
