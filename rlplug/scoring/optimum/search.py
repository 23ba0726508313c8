"""Asks a solver for the optimum: in another process, within a budget, and only once."""

import copy
import math
import os
from collections.abc import Callable
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

from rlplug.core.attributes import Attributes
from rlplug.core.solver import Effort, Estimate, Inquiry, NoOptimum, Solver
from rlplug.core.state import State, child_seed, seeded_globals
from rlplug.errors import InputError, RunError, describe, quoted
from rlplug.registry.sources import Sources
from rlplug.registry.tasks import Problem
from rlplug.registry.user_files import pack, unpack
from rlplug.scoring.contradiction import Contradicted
from rlplug.scoring.optimum.cache import Cache
from rlplug.scoring.optimum.displays import displays
from rlplug.scoring.optimum.inquiry import Question, inquiry_for
from rlplug.scoring.optimum.reads import Writes, noted_reads, settings_of
from rlplug.scoring.optimum.trial import try_out
from rlplug.secrecy import notice, scrubbed
from rlplug.simulation.form import StepCounter
from rlplug.simulation.probes.changes import Probe, probe_of
from rlplug.simulation.processes.workers import Worker
from rlplug.simulation.randomness.generators import held_in_common

SECONDS, COARSE_SECONDS = 22.0, 600.0
PATIENCE, GRACE_SECONDS = 20, 60.0
"""A search is aborted once it has taken that many times its work, and those seconds more."""
_STOPPED = (
    "the search was stopped, since the class was about to write to a file. `rlplug solve` goes on"
    " in spite of that"
)
SETTING = "RLPLUG_OPTIMUM_SECONDS"


def usual_seconds() -> float:
    """0 if no search is wanted that the user has not asked for."""
    try:
        seconds = float(given := os.environ.get(SETTING) or str(SECONDS))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"{SETTING} must be a number of seconds, not {given!r}.")
    return seconds


class Withdrawn(NoOptimum):
    """Real episodes have refuted what the search found."""

    def __init__(self, entry: State) -> None:
        super().__init__(entry["why"])
        self.claimed: float = entry["withdrawn"]
        self.beaten: bool = entry["beaten"]


class Finder:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self._problem, self._sources, self._task = problem, sources, problem.task
        self._entries: dict[str, State] = {}
        problem.task.finder = self

    def __call__(self, effort: Effort) -> Estimate:
        seconds = COARSE_SECONDS if effort == "coarse" else usual_seconds() or SECONDS
        return self.answer(Question(effort, seconds))

    def answer(self, question: Question) -> Estimate:
        if (solver := self._task.get(Solver)) is None:
            raise NoOptimum("no solver takes it")
        entry = self._recalled(name := self._name(question))
        if question.effort == "usual" and not self._task.finds_optimum:
            if not (entry and entry["effort"] == "asked"):
                raise NoOptimum(self._not_unasked("the search is switched off"))
        elif not (entry and _serves(entry, question)):
            entry = self._searched(solver, question, entry)
            self._keep(name, entry)
        if entry["found"] is None:
            raise Withdrawn(entry) if "withdrawn" in entry else NoOptimum(entry["why"])
        return self._restored(solver, entry["found"])

    def withdraw(
        self, estimate: Estimate, claimed: float, contradiction: Contradicted
    ) -> Withdrawn:
        """The cache then holds the refutation in its place, since a search would find it again."""
        for name, entry in self._entries.items():
            if entry["found"] is estimate.found:
                self._keep(name, entry | _refuted(claimed, contradiction))
        return Withdrawn(_refuted(claimed, contradiction))

    @cached_property
    def _cache(self) -> Cache:
        return Cache(self._problem, self._sources)

    @cached_property
    def _probe(self) -> Probe:
        return self._task.examine(probe_of)

    def _name(self, question: Question) -> str:
        objective, grade = self._task.objective, "coarse" if question.effort == "coarse" else "fine"
        return f"{grade}-{objective.runs_on}-{objective.horizon}-{question.seed}"

    def _recalled(self, name: str) -> State | None:
        # The probe takes steps, which a slow simulator should be spared.
        if name not in self._entries and self._cache.folder.is_dir():
            self._entries |= {name: e} if (e := self._cache.recall(self._probe, name)) else {}
        return self._entries.get(name)

    def _keep(self, name: str, entry: State) -> None:
        self._entries[name] = entry
        if "read" in entry:  # A search that was aborted may do better next time.
            self._cache.keep(self._probe, name, entry)

    def _restored(self, solver: Solver, found: State) -> Estimate:
        estimate = solver.restore(found, self._task.observation_space, self._task.action_space)
        estimate.found = found
        return estimate

    def _searched(self, solver: Solver, question: Question, earlier: State | None) -> State:
        task = self._task
        if why := self._objection(question.effort):
            raise NoOptimum(why)
        inquiry = inquiry_for(task, question)
        try:
            parcel = pack((solver, inquiry))
        except InputError:
            if question.effort == "usual":
                raise NoOptimum(self._not_unasked("it cannot be copied")) from None
            entry = _search(lambda: (solver, inquiry))
        else:
            entry = self._in_a_worker(parcel, question)
        task.searching.steps += entry.pop("calls", 0)
        entry = self._without_secrets(entry) | {
            "effort": question.effort,
            "seconds": question.seconds,
        }
        if entry["found"] is None or question.effort == "coarse":
            return entry
        estimate = self._restored(solver, entry["found"])
        if (
            earlier
            and abs(earlier.get("withdrawn", math.inf) - estimate.value) <= 2 * estimate.error
        ):
            return entry | {key: earlier[key] for key in ("found", "why", "withdrawn", "beaten")}
        try:
            if estimate.has_policy:
                try_out(task, estimate, question.seed)
        except Contradicted as contradiction:
            return entry | _refuted(estimate.value, contradiction)
        return entry

    def _without_secrets(self, entry: State) -> State:
        """An error of the class may quote one, and the other process did not know them."""
        names = entry["read"]["variables"] if "read" in entry else []
        notice({name: os.environ.get(name) for name in names})
        held = [(str(path[-1]), value) for path, value in Attributes(self._task.env).leaves()]
        notice(
            {n: x for n, x in [*held_in_common(self._task.env).items(), *held] if type(x) is str}
        )
        if "read" in entry:
            entry["read"]["settings"] = settings_of(names)
        for part in (entry, entry["found"] or {}):
            part.update({key: scrubbed(text) for key, text in part.items() if type(text) is str})
        return entry

    def _objection(self, effort: Effort) -> str | None:
        habits = self._task.habits
        if habits.apart == "exclusive":
            return "it allows one instance only, and a search needs several"
        if habits.apart or habits.remembers:
            cause = (
                "its copies share a state or do not repeat"
                if habits.apart
                else "an episode depends on those before it"
            )
            return f"{cause}. Keep all state in attributes, and set it in reset"
        if effort != "usual":
            return None
        if habits.fault:
            return f"under random actions, {habits.fault}"
        if habits.writes:
            return self._not_unasked("it writes to a file or a device as it runs")
        if habits.slow:
            return self._not_unasked(
                f"a step takes about {1000 * habits.step_seconds:.0f} ms", "--seconds", "600"
            )
        try:
            copy.deepcopy(self._task.env)
        except Exception:
            return self._not_unasked("it cannot be copied, and may drive a real device")
        return None

    def _not_unasked(self, cause: str, *options: str) -> str:
        command = quoted("rlplug", "solve", self._task.name, *options)
        return (
            f"{cause}, so none was looked for. `{command}` does that, with the same --gamma and"
            " --env-set, and later runs use its answer"
        )

    def _in_a_worker(self, parcel: bytes, question: Question) -> State:
        """There, no probe can move a generator or a global of this process, or end it."""
        name, started = self._task.name, perf_counter()
        worker = Worker(name, 0.0, None)
        shown = displays[-1](name, question.seconds) if displays else nullcontext(None)
        try:
            with shown as show:
                worker.send(_search_parcel, parcel, question.effort != "usual")
                patience = (
                    PATIENCE * (question.seconds + 100 * self._task.step_seconds) + GRACE_SECONDS
                )
                entry: State = worker.receive(
                    StepCounter("the search"),
                    patience,
                    show and (lambda: show(perf_counter() - started)),
                )
                return entry
        except RunError as error:
            cause = str(error).splitlines()[0].removeprefix("at step 0 of the search, ")
            return {"found": None, "why": f"the search failed: {cause.rstrip('.')}"}
        finally:
            worker.close()


def _refuted(claimed: float, contradiction: Contradicted) -> State:
    why = f"a search found {claimed:.6g}, which is withdrawn because {contradiction}"
    return {"found": None, "why": why, "withdrawn": claimed, "beaten": contradiction.beaten}


def _serves(entry: State, question: Question) -> bool:
    """Whether searching again could do no better."""
    kind = entry["found"] and entry["found"]["kind"]
    if kind == "exact" or (kind and question.effort != "asked"):
        return True
    tried_all = kind or entry["effort"] == question.effort or entry["effort"] == "asked"
    return bool(tried_all and entry["seconds"] >= question.seconds)


def _search_parcel(_: Any, parcel: bytes, may_write: bool) -> State:
    return _search(lambda: unpack(parcel), may_write)


def _search(given: Callable[[], tuple[Solver, Inquiry]], may_write: bool = True) -> State:
    # What a class prints at each step would be printed a million times.
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
        noted_reads(may_write) as reads,
    ):
        solver, inquiry = given()
        try:
            with seeded_globals(child_seed(inquiry.seed, "search")):
                entry: State = {"found": solver.search(inquiry)}
        except NoOptimum as error:
            entry = {"found": None, "why": str(error)}
        except Writes:
            entry = {"found": None, "why": _STOPPED}
        except MemoryError:
            raise RunError("there was not enough memory") from None
        except (Exception, SystemExit) as error:
            entry = {"found": None, "why": f"the search failed with {describe(error)}"}
    return entry | {"read": reads.record(), "calls": inquiry.calls.steps}
