"""The files of a run. docs/runs.md describes the format."""

import errno
import json
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from rlplug.archive import load_tree, replacing, save_tree
from rlplug.core.state import State
from rlplug.errors import InputError, log, quoted
from rlplug.runs.storage.spec import (
    FORMAT,
    Change,
    Changes,
    InputFile,
    Probes,
    Spec,
    local_path,
    read_record,
    read_sealed,
    sealed,
)
from rlplug.simulation.probes.changes import Probe
from rlplug.text import read_bytes

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.spec_file = self.path / "run.json"
        self.state_file = self.path / "state.npz"
        self.curve_file = self.path / "metrics.jsonl"
        self.result_file = self.path / "result.json"
        self.changes_file = self.path / "changes.json"
        self.probe_file = self.path / "probe.json"
        self.inputs = self.path / "inputs"

    @classmethod
    def unused(cls, label: str) -> "RunFolder":
        """Make a new folder under `runs/`."""
        return cls(new_folder(Path("runs"), label))

    @property
    def resume_command(self) -> str:
        return quoted("rlplug", "resume", self.path)

    def check_free(self) -> None:
        if self.spec_file.exists():
            raise InputError(
                f"{self.path} already holds a run. Choose another --out, "
                f"or continue it with `{self.resume_command}`."
            )
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. --out names a new or empty folder.")
        if self.path.is_dir() and any(file.name != ".lock" for file in self.path.iterdir()):
            raise InputError(f"{self.path} is not empty. --out names a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another process is using {self.path}. Wait for it, or stop it."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise InputError(f"cannot write to {self.path}: {error.strerror}.") from None
            log.warning("this file system has no locks, so start no second process in a folder.")
        try:
            yield
        finally:
            lock.release()

    def create(self, spec: Spec, contents: Mapping[str, bytes]) -> None:
        """`contents` holds each input file by its original path. The spec comes last."""
        self.check_free()
        try:
            for file in spec.files:
                copy = self.inputs / file.stored
                copy.parent.mkdir(parents=True)
                copy.write_bytes(contents[file.path])
            _write_sealed(self.spec_file, spec.model_dump(mode="json"))
        except BaseException:
            shutil.rmtree(self.inputs, ignore_errors=True)
            raise

    def discard_unfinished_start(self) -> None:
        """Remove what a process left that was killed before it had written the spec."""
        shutil.rmtree(self.inputs, ignore_errors=True)
        self.spec_file.with_name("run.json.partial").unlink(missing_ok=True)

    def read_spec(self) -> Spec:
        if not self.spec_file.is_file():
            inner = next(self.path.glob("runs/**/seed-*/run.json"), None)
            hint = f" It holds runs, such as {inner.parent}." if inner else ""
            raise InputError(f"{self.path} is not a run: it has no run.json.{hint}")
        return read_record(Spec, self.spec_file)

    def read_changes(self) -> list[Change]:
        return read_record(Changes, self.changes_file).changes if self.changes_file.exists() else []

    def read_probes(self) -> list[tuple[int, Probe]]:
        return read_record(Probes, self.probe_file).by_step if self.probe_file.exists() else []

    def add_probe(self, steps: int, probe: Probe) -> None:
        probes = Probes(by_step=[*self.read_probes(), (steps, probe)])
        _write_sealed(self.probe_file, probes.model_dump(mode="json"))

    def current_files(self, spec: Spec) -> dict[Path, InputFile]:
        """The latest version of each input, by its original path."""
        files = [*spec.files, *(change.file for change in self.read_changes())]
        return {local_path(file.path): file for file in files}

    def adopt(self, spec: Spec, code: Mapping[Path, bytes], steps: int) -> None:
        """Keep a copy of each file that differs in `code`, beside the older ones."""
        changes = self.read_changes()
        for path, file in self.current_files(spec).items():
            if path in code and not file.matches(code[path]):
                new = InputFile.of(len(spec.files) + len(changes) + 1, path, code[path], file.kind)
                (self.inputs / new.stored).parent.mkdir(exist_ok=True)
                with replacing(self.inputs / new.stored) as out:
                    out.write(code[path])
                changes.append(Change(steps=steps, file=new))
                _write_sealed(self.changes_file, Changes(changes=changes).model_dump(mode="json"))

    def save_checkpoint(self, spec: Spec, checkpoint: State) -> None:
        curve = self._curve_bytes()
        seal = {"format": FORMAT, "spec": spec.checksum, "curve": [len(curve), zlib.crc32(curve)]}
        save_tree(self.state_file, checkpoint | seal)

    def read_checkpoint(self, spec: Spec) -> State | None:
        """None if the run stopped before its first checkpoint."""
        if not self.state_file.is_file():
            if self.result_file.exists():
                raise InputError(f"{self.state_file} is missing. Restore it from a copy.")
            return None
        checkpoint = load_tree(self.state_file)
        if not isinstance(checkpoint, dict) or checkpoint.get("spec") != spec.checksum:
            raise InputError(f"{self.state_file} does not belong to {self.spec_file}.")
        return checkpoint

    def append_curve(self, row: Mapping[str, Any]) -> None:
        with self.curve_file.open("ab") as file:
            file.write(json.dumps(row, allow_nan=False).encode() + b"\n")

    def check_curve(self, checkpoint: State | None) -> bytes:
        """The part of the curve that the checkpoint vouches for."""
        length, checksum = checkpoint["curve"] if checkpoint else (0, 0)
        kept = self._curve_bytes()[:length]
        if zlib.crc32(kept) != checksum or len(kept) != length:
            raise InputError(f"{self.curve_file} was cut or edited. Restore it from a copy.")
        return kept

    def rewind_curve(self, checkpoint: State | None) -> None:
        """Drop the rows that came after the checkpoint: the resumed run writes them again."""
        kept = self.check_curve(checkpoint)
        with replacing(self.curve_file) as file:
            file.write(kept)

    def read_curve(self) -> list[dict[str, Any]]:
        rows = []
        # What follows the last line end is a row that was being written.
        for number, line in enumerate(self._curve_bytes().split(b"\n")[:-1], 1):
            try:
                row = _with_all_scores(json.loads(line))
                rows.append({"steps": int(row["steps"])} | row)
            except (AttributeError, KeyError, TypeError, ValueError):
                raise InputError(f"{self.curve_file} is damaged at line {number}.") from None
        return rows

    def write_result(self, result: Mapping[str, Any]) -> None:
        _write_sealed(self.result_file, dict(result))

    def read_result(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        if not self.result_file.is_file():
            return None
        return _with_all_scores(read_sealed(self.result_file)) | {"run": str(self.path)}

    def _curve_bytes(self) -> bytes:
        return read_bytes(self.curve_file) if self.curve_file.is_file() else b""


def _with_all_scores(scores: dict[str, Any]) -> dict[str, Any]:
    """Earlier runs lack some, which follow from the others."""
    scores = scores | {name: scores.get(name) for name in ("regret", "training_reward")}
    scores |= {name: scores.get(name, False) for name in ("ran_away", "illegal")}
    if "optimum_kind" not in scores:
        known = scores.get("optimum") is not None
        scores = scores | dict.fromkeys(["optimum_kind", "optimum_error", "beats_optimum"])
        scores |= (
            {"optimum_kind": "exact", "optimum_error": 0.0, "beats_optimum": False} if known else {}
        )
    if "shortfall" in scores:
        return scores
    optimum, value, cut = scores.get("optimum"), scores.get("value"), scores.get("at_horizon")
    return scores | {
        "shortfall": None if optimum is None or value is None or cut else optimum - value,
        "unfinished": "unknown" if cut else None,
        "contradicted": None,
        "optimum_note": None,
    }


def _write_sealed(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(sealed(content).encode())


def slug(label: str) -> str:
    return re.sub(r"[^\w.-]+", "-", label).strip("-.")[:80] or "run"


def new_folder(parent: Path, label: str) -> Path:
    """Make `parent/label-N`, with an N above those in use."""
    stem = slug(label)
    taken = [path.name.removeprefix(f"{stem}-") for path in parent.glob(f"{stem}-*")]
    for number in count(max((int(n) for n in taken if n.isdecimal()), default=0) + 1):
        try:
            (path := parent / f"{stem}-{number}").mkdir(parents=True)
        except OSError as error:
            if not path.exists():
                raise InputError(f"cannot make {path}: {error.strerror}. Use --out.") from None
        else:
            break
    return path
