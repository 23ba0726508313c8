"""Makes wrong agents from a right one, each by one mechanical change to its source."""

import ast
import copy
from collections.abc import Iterator

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.Gt],
    ast.Gt: [ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.Or: [ast.And],
}
WORDS = {
    "s": ["s2"],
    "s2": ["s"],
    "state": ["s"],
    "action": ["a"],
    "paid": ["reward"],
    "terminated": ["truncated"],
    "truncated": ["terminated"],
    "max": ["min", "mean"],
    "argmax": ["argmin"],
}


def mutants(source: str) -> dict[str, str]:
    """From a description of each change to the changed source."""
    tree, found = ast.parse(source), {}
    learning = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.name != "setup"]
    for node in [part for function in learning for part in ast.walk(function)]:
        for changed in _changes(node):
            before, after = (ast.unparse(one).strip() for one in (node, changed))
            place = f"{node.lineno}:{node.col_offset}"
            # `deepcopy` takes what its memo holds for a node's copy.
            mutant = ast.unparse(copy.deepcopy(tree, {id(node): changed}))
            found.setdefault(mutant, f"{place} {before} → {after}")
    return {words: mutant for mutant, words in found.items()}


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def but(**fields):
        return type(node)(**vars(node) | fields)

    match node:
        case ast.BinOp(left, op, right):
            yield from [left, right, *(but(op=new()) for new in OPERATORS.get(type(op), []))]
        case ast.BoolOp(op):
            yield from (but(op=new()) for new in OPERATORS.get(type(op), []))
        case ast.Compare(ops=[op]):
            yield from (but(ops=[new()]) for new in OPERATORS.get(type(op), []))
        case ast.AugAssign(target, op, value):
            yield from (but(op=new()) for new in OPERATORS[type(op)])
            yield ast.Assign([target], value, lineno=node.lineno)
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.IfExp(body=body, orelse=orelse):
            yield from (body, orelse)
        case ast.Expr(ast.Call()):
            yield ast.Pass()
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            yield from (ast.Constant(number + 1), ast.Constant(number - 1))
        case ast.Name(word, ast.Load()):
            yield from (but(id=new) for new in WORDS.get(word, []))
        case ast.Attribute(attr="gamma"):
            yield ast.BinOp(node, ast.Mult(), node)
        case ast.Attribute(attr=word):
            yield from (but(attr=new) for new in WORDS.get(word, []))
        case ast.Subscript(slice=ast.Tuple([row, _])):
            yield but(slice=ast.Tuple([row, ast.Constant(0)]))
        case ast.Call(ast.Name("len")):
            yield ast.BinOp(node, ast.Sub(), ast.Constant(1))
        case ast.Call(ast.Attribute(value, "detach")):
            yield value
