"""`rlplug.export`: what a run learned, for other tools."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError
from rlplug.runs.export.onnx_table import export_table
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import load


def export(run: str | Path, output: str | Path, **sources: Any) -> Result:
    """Write the policy as ONNX, a deep agent as a zip for plain SB3, or a tabular one as CSV.

    The suffix of `output` tells which. `sources` are those of `load`.
    """
    loaded = load(run, **sources)
    check_not_an_input(loaded, output)
    suffix = getattr(loaded.agent, "export_suffix", None)
    if Path(output).suffix.lower() == ".onnx" != suffix and (
        suffix or not hasattr(loaded.agent, "export")
    ):
        write: Any = partial(_export_onnx, loaded)
    elif (write := getattr(loaded.agent, "export", None)) is None:
        raise InputError(
            f"{loaded.spec.agent} defines no export(self, path). Add that, export to .onnx, or use"
            " it through rlplug.load(run).predict."
        )
    suffixes = list(dict.fromkeys([suffix, ".onnx"])) if suffix else []
    with output_file(output, suffixes, loaded.spec.agent) as path, seeded_globals(0):
        notes = write(path)
        _check_replaceable(Path(output).expanduser(), path)
    return Result(file=str(output), notes=notes)


def _check_replaceable(old: Path, new: Path) -> None:
    """An earlier export can be made again. Another table may be the user's only copy."""
    if old.suffix.lower() != ".csv" or not old.is_file() or not old.stat().st_size:
        return
    with old.open("rb") as before, new.open("rb") as now:
        heads = [file.readline(4096).rstrip().split(b",")[:3] for file in (before, now)]
    if heads[0] != heads[1]:
        raise InputError(f"{old} exists, and is no earlier export. Choose another name.")


def _export_onnx(run: Run, path: Path) -> str:
    own = getattr(run.agent, "export_onnx", None)
    if not all(map(find_spec, ["onnx", "onnxscript"] if own else ["onnx"])):
        raise InputError("an ONNX file needs onnx: install rlplug with its `onnx` extra.")
    import onnx

    (own or partial(export_table, run))(path)
    graph = onnx.load(path).graph

    def listed(tensors: Any) -> str:
        words = []
        for one in tensors:
            tensor = one.type.tensor_type
            sizes = ", ".join(["batch", *(str(d.dim_value) for d in tensor.shape.dim[1:])])
            kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            words.append(f"{one.name} ({kind}: {sizes})")
        return ", ".join(words)

    return (
        f"It takes {listed(graph.input)}, and gives {listed(graph.output)}.\nBoth are in the"
        " environment's own units. Where the policy is random, the action is the likeliest one."
    )


def check_not_an_input(run: Run, output: str | Path) -> None:
    target, folder = Path(output).expanduser().resolve(), run.folder
    inputs = [*(file.path for file in run.spec.files), *run.spec.watched, str(folder.state_file)]
    if target in [Path(path).resolve() for path in inputs] or target.is_relative_to(
        folder.inputs.resolve()
    ):
        raise InputError(f"{output} is an input or a part of this run. Choose another name.")


@contextmanager
def output_file(output: str | Path, suffixes: Sequence[str], writer: str) -> Iterator[Path]:
    """A place to write to, which replaces `output` only once it is whole."""
    target = Path(output).expanduser()
    if suffixes and target.suffix.lower() not in suffixes:
        raise InputError(f"{writer} writes {' or '.join(suffixes)}, so {output} must end in that.")
    try:
        nearest = next(folder for folder in target.absolute().parents if folder.exists())
        with tempfile.TemporaryDirectory(dir=nearest, prefix=".rlplug-") as folder:
            yield (draft := Path(folder) / target.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}.") from None
