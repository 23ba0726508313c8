"""Asks a solver for the optimum: in another process, within a budget, and only once."""

import copy
import math
import os
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

from rlplug.core.solver import Effort, Estimate, Inquiry, NoOptimum, Solver
from rlplug.core.state import State, child_seed, seeded_globals
from rlplug.errors import InputError, RunError, describe, quoted
from rlplug.registry.sources import Sources
from rlplug.registry.tasks import Problem
from rlplug.registry.user_files import pack, unpack
from rlplug.scoring.optimum.cache import Memory
from rlplug.scoring.optimum.displays import displays
from rlplug.scoring.optimum.inquiry import Question, inquiry_for
from rlplug.simulation.form import StepCounter
from rlplug.simulation.probes.changes import Probe, probe_of
from rlplug.simulation.processes.workers import Worker

SECONDS, COARSE_SECONDS, GRACE_SECONDS = 22.0, 600.0, 30.0
SLOWEST_STEP = 1e-3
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


class Finder:
    def __init__(self, problem: Problem, sources: Sources) -> None:
        self._problem, self._sources, self._task = problem, sources, problem.task
        self._entries: dict[str, State] = {}
        problem.task.finder = self

    def __call__(self, effort: Effort) -> Estimate:
        seconds = COARSE_SECONDS if effort == "coarse" else usual_seconds() or SECONDS
        return self.answer(Question(effort, seconds))

    def answer(self, question: Question) -> Estimate:
        task = self._task
        if (solver := task.get(Solver)) is None:
            raise NoOptimum("no solver takes it")
        entry = self._recalled(question) or self._searched(solver, question)
        if entry["found"] is None:
            raise NoOptimum(entry["why"])
        estimate = solver.restore(entry["found"], task.observation_space, task.action_space)
        estimate.found = entry["found"]
        return estimate

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self._problem, self._sources)

    @cached_property
    def _probe(self) -> Probe:
        return self._task.examine(probe_of)

    def _recalled(self, question: Question) -> State | None:
        for name in (_name(question, either=False), _name(question, either=True)):
            entry = self._entries.get(name)
            # The probe takes steps, which a slow simulator should be spared.
            if entry is None and self._memory.folder.is_dir():
                entry = self._memory.recall(self._probe, name)
            if entry and _serves(entry, question):
                self._entries[name] = entry
                return entry
        return None

    def _searched(self, solver: Solver, question: Question) -> State:
        if why := self._objection(question.effort):
            raise NoOptimum(why)
        inquiry, probe = inquiry_for(self._task, question), self._probe
        try:
            parcel = pack((solver, inquiry))
        except InputError:
            if question.effort == "usual":
                raise NoOptimum(self._not_unasked("it cannot be copied")) from None
            entry = _search(solver, inquiry)
        else:
            entry = self._in_a_worker(parcel, question)
        entry |= {"effort": question.effort, "seconds": question.seconds}
        name = _name(question, either=bool(entry["found"] and entry["found"].get("either_horizon")))
        self._entries[name] = entry
        self._memory.keep(probe, name, entry)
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
        if habits.step_seconds > SLOWEST_STEP:
            return self._not_unasked(
                f"a step takes {1000 * habits.step_seconds:.0f} ms", "--seconds", "600"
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
                worker.send(_search_parcel, parcel)
                patience = question.seconds + GRACE_SECONDS + 100 * self._task.habits.step_seconds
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


def _name(question: Question, either: bool) -> str:
    span = "either" if either else "endless" if question.endless else "scored"
    grade = "coarse" if question.effort == "coarse" else "fine"
    return f"{grade}-{span}-{question.horizon}-{question.seed}"


def _serves(entry: State, question: Question) -> bool:
    """Whether searching again could do no better."""
    kind = entry["found"] and entry["found"]["kind"]
    if kind == "exact" or (kind and question.effort != "asked"):
        return True
    tried_all = kind or entry["effort"] == question.effort or entry["effort"] == "asked"
    return bool(tried_all and entry["seconds"] >= question.seconds)


def _search_parcel(_: Any, parcel: bytes) -> State:
    return _search(*unpack(parcel))


def _search(solver: Solver, inquiry: Inquiry) -> State:
    # What a class prints at each step would be printed a million times.
    with (
        Path(os.devnull).open("w", encoding="utf-8") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        try:
            with seeded_globals(child_seed(inquiry.seed, "search")):
                return {"found": solver.search(inquiry)}
        except NoOptimum as error:
            return {"found": None, "why": str(error)}
        except (Exception, SystemExit) as error:
            return {"found": None, "why": f"the search failed with {describe(error)}"}
