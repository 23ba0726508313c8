"""`rlplug.export`: what a run learned, for other tools."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError
from rlplug.runs.reopening import load


def export(run: str | Path, output: str | Path, **sources: Any) -> Result:
    """A deep agent as a zip for plain SB3, a tabular one as CSV. `sources` are those of `load`."""
    loaded = load(run, **sources)
    if (write := getattr(loaded.agent, "export", None)) is None:
        raise InputError(
            f"{loaded.spec.agent} defines no export(self, path). Add that, or use it through"
            " rlplug.load(run).predict."
        )
    target, inputs = Path(output).expanduser().resolve(), [file.path for file in loaded.spec.files]
    if target in [Path(path).resolve() for path in inputs] or target.is_relative_to(
        loaded.folder.inputs.resolve()
    ):
        raise InputError(f"{output} is an input of this run. Choose another name.")
    suffix = getattr(loaded.agent, "export_suffix", None)
    with (
        output_file(output, [suffix] if suffix else [], loaded.spec.agent) as path,
        seeded_globals(0),
    ):
        notes = write(path)
    return Result(file=str(output), notes=notes)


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
