"""`rlplug.train`: one run, and the film that may be made of it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlplug.core.result import Result
from rlplug.core.values import as_list, one_or_more
from rlplug.errors import InputError, Interrupted
from rlplug.registry.sources import split_target
from rlplug.report.film import Film
from rlplug.runs.export.exporting import output_file
from rlplug.runs.run import Run
from rlplug.runs.setup.reopening import load
from rlplug.runs.setup.request import DEFAULT_SAVE_SECONDS, Request, plan
from rlplug.runs.storage.folder import RunFolder
from rlplug.runs.training.signals import stop_requests
from rlplug.runs.training.starting import start
from rlplug.runs.training.watching import Watcher

_NOT_OF_THE_REQUEST = ("out", "watch", "every")


def train(
    agent: Any,
    env: Any,
    *,
    steps: int | str | None = None,
    seed: int | str = 0,
    gamma: float | None = None,
    average: bool = False,
    settings: Mapping[str, Any] | None = None,
    env_settings: Mapping[str, Any] | None = None,
    config: str | Path | None = None,
    bins: int | str | None = None,
    train_wrapper: Any = (),
    from_run: str | Path | Run | None = None,
    watch: Callable[[Run], object] | str | Path | None = None,
    every: int | str | None = None,
    episodes: int | str | None = None,
    eval_every: int | str | None = None,
    save_every: float = DEFAULT_SAVE_SECONDS,
    workers: int | str | None = None,
    no_optimum: bool = False,
    no_preset: bool = False,
    out: str | Path | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """Train `agent` on `env` into the folder `out`, or a new one under `runs/`, and score it.

    `agent` is a name, `FILE.py:Class`, a class, or a function from an observation to its action.
    `env` is a name, a Gymnasium id, `FILE.py:Class`, a data file, a `FiniteModel`, or an
    environment, or its class or factory. `settings` are the agent's options, over those in the
    TOML file `config`. With `average`, the score is the reward per step in the long run.

    `train_wrapper` is a Gymnasium wrapper, or a list of them, which training sees and scoring does
    not. Learning begins with what the run `from_run` has learned.

    `watch(run)` is called at the start, `every` so many steps, and at the end. If it returns True,
    training stops. If `watch` is the name of a GIF, that file shows the policy as it changes.

    `eval_every` counts steps (0: only at the end), and `save_every` seconds. `workers` processes
    step the copies of the environment. With `no_optimum`, none is looked for where the environment
    offers none. With `no_preset`, no settings tuned for it apply.
    """
    given = {n: x for n, x in locals().items() if n not in _NOT_OF_THE_REQUEST and x is not None}
    given.update(plugins=as_list(plugins), registries=as_list(registries))
    given["train_wrapper"] = one_or_more(train_wrapper)
    request = Request(**given)
    if every is not None and watch is None:
        raise InputError("--every spaces the looks of --watch. Add that, or leave it out.")
    folder, filmed = RunFolder("." if out is None else out), isinstance(watch, str | Path)
    if out is not None:
        folder.check_free()
    watcher = None if watch is None else Watcher(print if filmed else watch, every)
    with ExitStack() as files:
        if isinstance(watch, str | Path):
            draft = files.enter_context(output_file(watch, [".gif"], "--watch"))
        with stop_requests(_stop_planning):
            run = _planned(request, folder)
            run.find_optimum()
            if watcher and filmed:
                watcher = Watcher(film := Film(run, watcher.every), every)
        if out is None:
            names = [split_target(n)[1] or Path(n).name for n in (run.spec.agent, run.spec.env)]
            run.folder = RunFolder.unused("-".join(names))
        with run.folder.locked():
            result = start(run, watcher)
        if filmed:
            film.save(run, draft)
    return result


def _planned(request: Request, folder: RunFolder) -> Run:
    if (path := request.from_run) is None or isinstance(path, Run):
        return plan(request, folder)
    earlier = load(path, plugins=request.plugins, registries=request.registries)
    try:
        return plan(replace(request, from_run=earlier), folder)
    finally:
        earlier.task.close()


def _stop_planning(number: int, _: bool) -> None:
    raise Interrupted("interrupted before the run began. Nothing was written.", number)
