"""A policy on finitely many observations as an ONNX model, which looks its action up."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlplug.core.codec import Codec
from rlplug.core.spaces import categories, name_of_part, part_of, parts_of
from rlplug.errors import InputError
from rlplug.mdp.arrays import Array
from rlplug.runs.run import Run
from rlplug.scoring.player import in_chunks

MOST_ENTRIES, OPSET = 50_000_000, 18


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def add(self, operator: str, *given: str | Array, name: str | None = None, **how: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for one in given:
            if not isinstance(one, str):
                self.constants.append(
                    numpy_helper.from_array(one, one := f"c{len(self.constants)}")
                )
            names.append(one)
        name = name or f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **how))
        return name

    def declare(self, among: list[Any], name: str, dtype: Any, shape: tuple[int, ...]) -> str:
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        among.append(helper.make_tensor_value_info(name, kind, ["batch", *shape]))
        return name

    def save(self, path: Path) -> None:
        from onnx import helper

        graph = helper.make_graph(self.nodes, "policy", self.inputs, self.outputs, self.constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        path.write_bytes(model.SerializeToString())


def export_table(run: Run, path: Path) -> None:
    view, task = run.agent.task, run.task
    seen = Codec.of(task.observation_space, run.spec.bins)
    taken = Codec.of(view.action_space)
    if seen is None or taken is None or run.agent.remembers:
        raise InputError(
            f"{run.name} defines no export_onnx(self, path), and its policy is no table of finitely"
            " many observations and actions. Use it through rlplug.load(run).predict."
        )
    if seen.size * taken.size > MOST_ENTRIES:
        raise InputError(f"its table would have over {MOST_ENTRIES:,} entries, which is too many.")
    graph = _Graph()
    rows = _row_numbers(graph, task.observation_space, run.spec.bins)
    table, needs_mask = _preferences(run, seen)
    preferences = graph.add("Gather", table, rows)
    if needs_mask:
        mask = graph.declare(graph.inputs, "mask", bool, (taken.size,))
        preferences = graph.add("Where", mask, preferences, np.array(-np.inf))
    best = graph.add("ArgMax", preferences, axis=1, keepdims=0)
    actions = view.decode(taken.decode_batch(np.arange(taken.size)))
    for place, space in parts_of(task.action_space):
        name = name_of_part("action", place, task.action_space)
        graph.declare(graph.outputs, name, space.dtype, space.shape)
        graph.add("Gather", part_of(actions, place).astype(space.dtype), best, name=name)
    graph.save(path)


def _preferences(run: Run, seen: Codec) -> tuple[Array, bool]:
    """A row for each observation, in which the largest wins. And whether a mask must be given."""
    task, masks = run.task, run.task.mask_table if run.task.masked else None
    if task.masked and run.agent.uses_masks and not masks:
        if not hasattr(run.agent, "action_values"):
            raise InputError(f"the policy of {run.name} depends on masks, which no model lists.")
        return in_chunks(lambda rows: run.action_values(seen.decode_batch(rows)), seen.size), True

    def chances(rows: Array) -> Array:
        return run.probabilities(seen.decode_batch(rows), masks[1][rows] if masks else None)

    return in_chunks(chances, seen.size).astype(float), False


def _row_numbers(graph: _Graph, space: Any, bins: int | None) -> str:
    """As a `Codec` numbers observations: the first component counts fastest."""
    from onnx import TensorProto

    terms, weight = [], 1
    for place, part in parts_of(space):
        given = graph.declare(
            graph.inputs, name_of_part("observation", place, space), part.dtype, part.shape
        )
        numbers = graph.add("Flatten", graph.add("Cast", given, to=TensorProto.DOUBLE), axis=1)
        if bins and isinstance(part, spaces.Box) and part.low.dtype.kind == "f":
            low, high = part.low.astype(float).ravel(), part.high.astype(float).ravel()
            counts, scale = np.full(len(low), bins), bins / np.where(high > low, high - low, 1.0)
        else:
            low, counts = categories(part)
            scale = np.ones(len(low))
        places = graph.add("Mul", graph.add("Sub", numbers, low.astype(float)), scale)
        places = graph.add("Min", graph.add("Max", places, np.array(0.0)), counts - 1.0)
        weights = weight * np.cumprod(np.append(1, counts[:-1]))
        terms.append(graph.add("MatMul", graph.add("Cast", places, to=TensorProto.INT64), weights))
        weight *= int(np.prod(counts))
    total = terms[0]
    for term in terms[1:]:
        total = graph.add("Add", total, term)
    return total
