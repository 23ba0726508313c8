"""Writes each evaluation to RUN/tensorboard, if TensorBoard is installed."""

import time
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import rlplug

INSTALLED = find_spec("tensorboard") is not None
_NOT_METRICS = ("steps", "total", "episodes")


@rlplug.hookimpl
def rlplug_record(run: Any, record: Mapping[str, Any]) -> None:
    if INSTALLED and record["event"] in ("start", "evaluation"):
        path = run.folder.path / "tensorboard" / "events.out.tfevents.rlplug"
        if record["event"] == "start":
            if path.parent.is_symlink():
                path.parent.unlink()
            path.parent.mkdir(exist_ok=True)
            # A resumed run starts from its curve, so that no point is doubled.
            path.unlink(missing_ok=True)
        with path.open("ab") as file:
            _write(file, run.curve if record["event"] == "start" else [record])


def _write(file: Any, rows: Iterable[Mapping[str, Any]]) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    events = [] if file.tell() else [Event(wall_time=time.time(), file_version="brain.Event:2")]
    for row in rows:
        events.append(event := Event(wall_time=time.time(), step=row["steps"]))
        for name, value in row.items():
            if isinstance(value, float) and name not in _NOT_METRICS:
                event.summary.value.add(tag=name, simple_value=value)
    for event in events:
        RecordWriter(file).write(event.SerializeToString())
