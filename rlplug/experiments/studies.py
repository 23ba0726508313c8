"""`rlplug.study`: runs a reproduction, and holds each measured value against the expected one."""

import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.result import Result
from rlplug.core.state import seeded_globals
from rlplug.core.values import as_list
from rlplug.errors import InputError, RunError, describe, near_miss
from rlplug.registry.discovery import discover
from rlplug.registry.tasks import open_problem
from rlplug.report.figures import new_figure
from rlplug.runs.run import Run
from rlplug.runs.setup.request import Request, plan
from rlplug.runs.storage.folder import RunFolder, new_folder
from rlplug.runs.training.watching import learn_in_memory
from rlplug.simulation.task import Task


class Study:
    """What a study's function receives. It draws on `figure`, fills `data`, and calls `expect`."""

    def __init__(self, figure: Any, plugins: list[Any], registries: list[Any]) -> None:
        self.figure = figure
        """A Matplotlib figure."""
        self.data: dict[str, Any] = {}
        """Numbers and arrays, which are written as JSON."""
        self.checks: list[dict[str, Any]] = []
        self.notes: dict[str, float] = {}
        """Measurements that are printed, but for which no value is expected."""
        self._sources: dict[str, Any] = {"plugins": plugins, "registries": registries}

    def expect(
        self,
        name: str,
        measured: float,
        expected: float,
        source: str,
        *,
        within: float = 0.0,
        bound: str | None = None,
    ) -> None:
        """`measured` must be `within` this of `expected`, or by `bound` "below" or "above" it."""
        if bound not in (None, "below", "above"):
            raise ValueError(f"bound must be 'below' or 'above', not {bound!r}")
        measured, expected, within = float(measured), float(expected), float(within)
        close = abs(measured - expected) <= within + 1e-9 * abs(expected)
        ok = {None: close, "below": measured < expected, "above": measured > expected}[bound]
        wanted = (
            f"{bound} {expected:.6g}"
            if bound
            else f"{expected:.8g}" + f" ± {within:.2g}" * (within > 0)
        )
        shown = measured if math.isfinite(measured) else None
        self.checks.append(
            {
                "name": name,
                "measured": shown,
                "expected": expected,
                "ok": ok,
                "wanted": wanted,
                "source": source,
            }
        )

    def task(self, env: Any, gamma: float | None = None, **env_settings: Any) -> Task:
        return open_problem(
            discover(**self._sources, quiet=True), env, env_settings, gamma=gamma
        ).task

    def train(
        self,
        agent: Any,
        env: Any,
        *,
        watch: Callable[[Run], object] | None = None,
        every: int = 1,
        **options: Any,
    ) -> Run:
        """As `rlplug.train`, but in memory and unscored.

        `watch(run)` is called at the start and then `every` so many steps. True stops the training.
        """
        given: dict[str, Any] = {"no_optimum": True, **self._sources, **options}
        run = plan(Request(agent, env, **given), RunFolder("."))
        learn_in_memory(run, watch, every)
        return run

    def score(self, run: Run, episodes: int | None = None) -> Result:
        """The scores that `train` would report: return, value, gap and the rest."""
        return Result(run.scorer.exactly(episodes or run.spec.episodes, run.spec.seed).as_dict())


def study(
    name: str,
    *,
    out: str | Path | None = None,
    plugins: Iterable[Any] = (),
    registries: Iterable[str | Path] = (),
) -> Result:
    """Run the registered study `name`, and write `figure.png` and `data.json`."""
    plugins, registries = as_list(plugins), as_list(registries)
    registry = discover(plugins, registries)
    if (entry := registry.studies.get(name)) is None:
        raise InputError(
            f"there is no study {name!r}.{near_miss(name, registry.studies)}\n`rlplug list studies`"
            " shows them all. For one that a file registers, add --plugin FILE.py."
        )
    folder = Path(out).expanduser() if out else None
    if folder and (
        folder.is_file() or any((folder / file).exists() for file in ("figure.png", "data.json"))
    ):
        raise InputError(f"{out} is a file, or holds a study already. Choose another --out.")
    function = registry.sources.resolve(entry.target, type(None))
    with new_figure(10.5, 4) as figure:
        made = Study(figure, plugins, registries)
        try:
            with seeded_globals(0):
                function(made)
        except Exception as error:
            raise RunError(f"the study {name} raised {describe(error)}.") from error
        if not made.checks:
            raise RunError(
                f"the study {name} expects nothing, so it could not fail. Call study.expect."
            )
        folder = folder or new_folder(Path("runs"), f"study-{name}")
        result = Result(
            study=name,
            summary=entry.summary,
            ok=all(row["ok"] for row in made.checks),
            checks=made.checks,
        )
        result |= {
            "notes": _plain(made.notes),
            "figure": str(folder / "figure.png"),
            "data": str(folder / "data.json"),
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            figure.savefig(result["figure"])
            content = {"checks": made.checks, "notes": result["notes"], "data": _plain(made.data)}
            Path(result["data"]).write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")
        except OSError as error:
            raise RunError(f"cannot write to {folder}: {error.strerror}.") from None
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
