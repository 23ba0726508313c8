"""Takes a planned or a reopened run to its result. `rlplug.resume` is here."""

from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import as_list, parse_count
from rlplug.errors import InputError, RunError, log
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import folder_of, rebuild
from rlplug.runs.setup.trust import remember
from rlplug.runs.training.supervisor import Supervisor
from rlplug.runs.training.watching import Watcher


def start(run: Run, watcher: Watcher | None = None) -> Result:
    """Write a planned run into its locked folder, and train it."""
    sources = run.registry.sources
    try:
        run.folder.create(run.spec, {str(p): c for p, c in (sources.code | sources.data).items()})
    except OSError as error:
        with suppress(OSError):
            (run.folder.path / ".lock").unlink()
            run.folder.path.rmdir()
        raise RunError(f"cannot write to {run.folder.path}: {error.strerror}.") from None
    remember(sources)
    return Supervisor(run, watcher=watcher).train()


def resume(
    run: str | Path,
    *,
    steps: int | str | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
    agent: Any = None,
    env: Any = None,
    train_wrapper: Any = None,
    workers: int | str | None = None,
) -> Result:
    """Go on to the planned total of steps, or to the larger total `steps`.

    `train_wrapper` supplies wrappers that were Python objects. See `load` for the rest.
    """
    folder = folder_of(run)
    spec = folder.read_spec()
    total = None if steps is None else parse_count(steps, "steps", 1)
    with folder.locked():
        new = not folder.state_file.exists()
        if new and spec.origin:
            raise InputError(
                f"{folder.path} was stopped before it held what {spec.origin.run} had learned."
                " Train again with --from."
            )
        rebuilt = rebuild(
            folder,
            spec,
            [*as_list(plugins), *as_list(registries)],
            agent,
            env,
            train_wrapper,
            new=new,
            workers=workers,
        )
        with closing(rebuilt.task):
            if env is not None and (rebuilt.differences or rebuilt.env_changed):
                raise InputError(
                    f"that is not the environment that {folder.path} was trained on"
                    f" ({', '.join(rebuilt.differences) or 'it behaves otherwise'}).\n"
                    "Pass the same one, or train a new run."
                )
            return go_on(rebuilt, total)


def go_on(run: Run, total: int | None = None) -> Result:
    """Train a rebuilt run, whose folder is locked, from its checkpoint."""
    folder = run.folder
    checkpoint, finished = folder.read_checkpoint(run.spec), folder.read_result()
    planned = checkpoint["total"] if checkpoint else run.spec.steps
    if total is not None and total < planned:
        raise InputError(f"--steps is the new total, and cannot be below the planned {planned:,}.")
    folder.check_curve(checkpoint)
    if finished and checkpoint and (total or planned) <= max(planned, checkpoint["steps"]):
        return Result(finished)
    run.find_optimum()
    last_row = folder.read_curve()[-1:] if finished else []
    trainer = Supervisor(
        run,
        checkpoint and checkpoint | ({"evaluated": checkpoint["steps"]} if finished else {}),
        total,
    )
    try:
        folder.rewind_curve(checkpoint)
        for row in last_row:
            folder.append_curve(row)
        folder.adopt(run.spec, run.registry.sources.code, run.steps)
        if run.env_changed:
            log.warning("%s behaves otherwise than before. The run records that.", run.spec.env)
            folder.add_probe(run.steps, run.probe)
    except OSError as error:
        raise RunError(f"cannot write to {folder.path}: {error.strerror}.") from None
    if folder.read_changes() or len(folder.read_probes()) > 1 or run.differences:
        run.resumed_exactly = False
    remember(run.registry.sources)
    return trainer.train()
