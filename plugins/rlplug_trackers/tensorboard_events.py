"""Writes each evaluation to RUN/tensorboard, if TensorBoard is installed.

A running TensorBoard keeps its place in a file, and moves on only to one with a later name. So no
file is ever replaced: each start of a run adds one.
"""

import time
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import rlplug

INSTALLED = find_spec("tensorboard") is not None
_NOT_METRICS = ("steps", "total", "episodes")
_STEM = "events.out.tfevents.rlplug"


@rlplug.hookimpl
def rlplug_record(run: Any, record: Mapping[str, Any]) -> None:
    if INSTALLED and record["event"] in ("start", "evaluation"):
        folder = run.folder.path / "tensorboard"
        if record["event"] == "evaluation" and (number := _latest_number(folder)):
            _append(_file(folder, number), _points([record]))
        else:
            _start_file(folder, run.curve)


def _start_file(folder: Path, curve: list[dict[str, Any]]) -> None:
    """Afterwards TensorBoard shows the curve: what it lacked is added, and the rest withdrawn."""
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog

    if folder.is_symlink():
        folder.unlink()
    folder.mkdir(exist_ok=True)
    first = 1 + min(_last_step_shown(folder), curve[-1]["steps"]) if curve else 0
    now = time.time()
    version = Event(wall_time=now, file_version="brain.Event:2")
    # A start withdraws the points from its step on. TensorBoard ignores the first one it meets.
    starts = [Event(wall_time=now, step=first, session_log=SessionLog(status=SessionLog.START))] * 2
    points = _points(row for row in curve if row["steps"] >= first)
    _append(_file(folder, _latest_number(folder) + 1), [version, *starts, *points])


def _file(folder: Path, number: int) -> Path:
    return folder / f"{_STEM}.{number:06}"


def _latest_number(folder: Path) -> int:
    return max((int(path.suffix[1:]) for path in folder.glob(f"{_STEM}.{'[0-9]' * 6}")), default=0)


def _last_step_shown(folder: Path) -> int:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    shown = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
    steps = (point.step for tag in shown.Tags()["scalars"] for point in shown.Scalars(tag))
    return max(steps, default=-1)


def _points(rows: Iterable[Mapping[str, Any]]) -> list[Any]:
    from tensorboard.compat.proto.event_pb2 import Event

    events = []
    for row in rows:
        events.append(event := Event(wall_time=time.time(), step=row["steps"]))
        for name, value in row.items():
            if isinstance(value, float) and name not in _NOT_METRICS:
                event.summary.value.add(tag=name, simple_value=value)
    return events


def _append(path: Path, events: list[Any]) -> None:
    from tensorboard.summary.writer.record_writer import RecordWriter

    with path.open("ab") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
