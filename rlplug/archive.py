"""Trees of arrays and plain values in one npz file, with no pickle."""

import json
import math
import os
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from rlplug.errors import InputError, describe


@dataclass(frozen=True)
class Tensor:
    """An array that was a torch tensor. The host handles them without importing torch."""

    array: Any


def to_json(tree: Any, store: Callable[[Any], Any] | None = None) -> Any:
    """Strict JSON that keeps every type. `store` takes an array away and gives its name."""

    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcU":
            if store and isinstance(value, np.ndarray):
                return {"$array": store(value)}
            kind = "$numbers" if isinstance(value, np.ndarray) else "$number"
            return {
                kind: [
                    convert(value.tolist()),
                    value.dtype.name if value.dtype.kind != "U" else "str",
                ]
            }
        if isinstance(value, float) and not math.isfinite(value):
            return {"$float": str(value)}
        if isinstance(value, complex):
            return {"$complex": convert([value.real, value.imag])}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Tensor):
            return {"$tensor": convert(value.array)}
        if isinstance(value, list):
            return [convert(part) for part in value]
        if isinstance(value, tuple | set):
            parts = list(value) if isinstance(value, tuple) else sorted(value, key=repr)
            return {"$tuple" if isinstance(value, tuple) else "$set": convert(parts)}
        if not isinstance(value, dict):
            raise TypeError(f"a {type(value).__name__} cannot be saved")
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: convert(part) for key, part in value.items()}
        return {"$dict": [[convert(key), convert(part)] for key, part in value.items()]}

    return convert(tree)


def from_json(tree: Any, fetch: Callable[[str], Any] | None = None) -> Any:
    def numbers(values: Any, dtype: str) -> Any:
        # A name with a size, such as U999999999, could ask for any amount of memory.
        if dtype.rstrip("0123456789") not in ("bool", "int", "uint", "float", "complex", "str"):
            raise ValueError(f"{dtype} is not a type of number")
        return np.array(values, dtype)

    builders: dict[str, Callable[[Any], Any]] = {
        "$numbers": lambda parts: numbers(*parts),
        "$number": lambda parts: numbers(*parts)[()],
        "$float": float,
        "$complex": lambda parts: complex(*parts),
        "$tensor": Tensor,
        "$tuple": tuple,
        "$set": set,
        "$dict": dict,
        **({"$array": fetch} if fetch else {}),
    }

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return [convert(part) for part in value]
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and (tag := next(iter(value))).startswith("$"):
            return builders[tag](convert(value[tag]))
        return {key: convert(part) for key, part in value.items()}

    return convert(tree)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file so that a crash at any moment leaves the old one or the new one, whole."""
    partial = path.with_name(path.name + ".partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    """Windows refuses while another process reads the old file, which it soon has done."""
    for pause in (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8, 15):
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def save_tree(path: Path, tree: Any) -> None:
    with replacing(path) as file:
        write_tree(file, tree)


def write_tree(file: IO[bytes], tree: Any) -> None:
    arrays: dict[str, Any] = {}

    def store(array: Any) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    arrays["tree"] = np.frombuffer(json.dumps(to_json(tree, store)).encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def load_tree(path: Path) -> Any:
    """Memory stays in proportion to the file's size, whatever the file claims."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
                raise ValueError("it is compressed")
            if (
                sum(max(e.file_size, e.compress_size) for e in entries.values())
                > path.stat().st_size
            ):
                raise ValueError("it claims to hold more than its size")

            def fetch(name: str) -> Any:
                return _read_array(archive, entries.pop(f"{name}.npy"))

            return from_json(json.loads(fetch("tree").tobytes()), fetch)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except Exception as error:
        raise InputError(
            f"{path} is damaged ({describe(error)}). Restore it from a copy."
        ) from None


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Any:
    with archive.open(entry) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        size = math.prod(shape) * dtype.itemsize
        if (
            dtype.kind not in "biufcU"
            or not dtype.itemsize
            or file.tell() + size != entry.file_size
        ):
            raise ValueError(f"{entry.filename} is not what its header says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
