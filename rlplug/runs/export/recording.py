"""`rlplug.record`: trajectories, with a row for each step."""

from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from rlplug.core.codec import Codec
from rlplug.core.result import Result
from rlplug.core.spaces import take
from rlplug.core.state import child_seed, seeded_globals
from rlplug.core.values import parse_count
from rlplug.errors import InputError
from rlplug.mdp.arrays import Array
from rlplug.mdp.model import FiniteModel
from rlplug.runs.export.episodes import one_copy
from rlplug.runs.export.exporting import check_not_an_input, output_file
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import load
from rlplug.runs.setup.request import check_episodes
from rlplug.simulation.envs.single_env import SingleEnv
from rlplug.simulation.episodes import Turn, play
from rlplug.text import write_csv

EPISODES, MOST_NUMBERS, ROWS_AT_ONCE = 10, 200_000_000, 4096
Columns = dict[str, Array]


def record(
    run: str | Path,
    output: str | Path | None = None,
    *,
    episodes: int | str | None = None,
    seed: int | str | None = None,
    **sources: Any,
) -> Result:
    """Play episodes of a run's policy, and write them to a CSV or an npz file.

    Without an `output`, the result's `columns` holds them, as `pandas.DataFrame` takes them.
    `sources` are those of `load`.
    """
    count = check_episodes(EPISODES if episodes is None else episodes)
    seed = parse_count(seed or 0, "seed")
    with closing((loaded := load(run, **sources)).task):
        if output is None:
            columns = _played(loaded, count, seed)
            return Result(episodes=count, steps=len(columns["step"]), columns=columns)
        check_not_an_input(loaded, output)
        with output_file(output, [".csv", ".npz"], "record") as path:
            _check_free(Path(output).expanduser())
            columns = _played(loaded, count, seed)
            if path.suffix.lower() == ".csv":
                write_csv(path, _rows(columns))
            else:
                with path.open("wb") as file:
                    np.savez_compressed(file, allow_pickle=False, **columns)
    steps = len(columns["step"])
    notes = f"{count:,} episodes, {steps:,} rows and {len(columns):,} columns."
    return Result(file=str(output), episodes=count, steps=steps, notes=notes)


def _check_free(path: Path) -> None:
    """An earlier recording can be made again. Another table may be the user's only copy."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file, suppress(BadZipFile):
        if file.read(13) == b"episode,step," or ZipFile(file).namelist()[:2] == [
            "episode.npy",
            "step.npy",
        ]:
            return
    raise InputError(f"{path} exists, and is no earlier recording. Choose another name.")


def _played(run: Run, count: int, seed: int) -> Columns:
    task, seed = run.task, child_seed(seed, "record")
    actions = Codec.of(task.action_space)
    parts: list[Columns] = []
    rows: list[dict[str, Any]] = []
    rng, numbers = np.random.default_rng(seed + 1), 0
    with seeded_globals(seed), one_copy(run, seed, "the recording") as batch:
        for episode in range(count):
            batch.restart(np.arange(min(episode, 1)))
            for turn in play(batch, run.policy(rng), task.horizon):
                rows.append({"episode": episode, "step": turn.number} | _row(turn, batch.envs[0]))
                if turn.masks is not None and actions:
                    rows[-1]["legal"] = bool(turn.masks[0, actions.encode_batch(turn.actions)[0]])
                # The episodes to come are taken to be as long as those so far.
                numbers += len(rows[-1])
                if numbers * count > MOST_NUMBERS * (episode + 1):
                    raise InputError(
                        f"that would be over {MOST_NUMBERS:,} numbers. Record fewer --episodes."
                    )
                if len(rows) * len(rows[-1]) >= 16 * ROWS_AT_ONCE:
                    parts, rows = [*parts, _columns(rows)], []
    columns = _joined([*parts, _columns(rows)] if rows else parts)
    return columns | _labels(run, columns)


def _row(turn: Turn, env: SingleEnv) -> dict[str, Any]:
    info = dict(env.info) if isinstance(env.info, Mapping) else {}
    info.pop("action_mask", None)
    return {
        **dict(_numbers("observation", take(turn.observations, 0))),
        **dict(_numbers("action", take(turn.actions, 0))),
        "reward": float(turn.rewards[0]),
        "terminated": bool(turn.terminated[0]),
        "truncated": bool(turn.truncated[0]),
        **dict(_numbers("next_observation", env.observation)),
        **dict(_numbers("info", info)),
    }


def _numbers(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each number in `value`, under a name that tells its place."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist() if value.ndim else value.item()
    if isinstance(value, Mapping | tuple | list):
        for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _numbers(f"{name}_{key}", part)
    elif isinstance(value, int | float):
        yield name, value
    elif isinstance(value, complex):
        yield from _numbers(name, {"real": value.real, "imag": value.imag})


def _columns(rows: list[dict[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
    return {name: c.astype(float) if c.dtype == object else c for name, c in columns.items()}


def _joined(parts: list[Columns]) -> Columns:
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate(
            [part[name] if name in part else np.full(len(part["step"]), np.nan) for part in parts]
        )
        for name in names
    }


def _labels(run: Run, columns: Columns) -> Columns:
    """What a table calls its states and actions."""
    model, labels = run.task.get(FiniteModel), {}
    if model is None:
        return {}
    states = model.state_labels if model.observations is None else None
    for name, column, names, space in [
        ("state_label", "observation", states, run.task.observation_space),
        ("action_label", "action", model.action_labels, run.task.action_space),
    ]:
        if names and column in columns and (codec := Codec.of(space)):
            labels[name] = np.array(names, str)[codec.encode_batch(columns[column])]
    return labels


def _rows(columns: Columns) -> Iterator[Any]:
    yield list(columns)
    at_once = max(16 * ROWS_AT_ONCE // len(columns), 1)
    for first in range(0, len(columns["step"]), at_once):
        lists = [column[first : first + at_once].tolist() for column in columns.values()]
        for row in zip(*lists, strict=True):
            yield [None if cell != cell else cell for cell in row]
