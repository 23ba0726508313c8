"""Lets an agent learn, and evaluates, saves or stops when that is due."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any

from rlplug.core.agent import unsaved
from rlplug.core.budget import Budget
from rlplug.core.result import Result
from rlplug.core.state import (
    State,
    child_seed,
    global_generators,
    restore_global_generators,
    seeded_globals,
)
from rlplug.core.summaries import changed
from rlplug.errors import Interrupted, RunError, log
from rlplug.runs.checkpoint import Divergence, agent_checkpoint, restore_agent
from rlplug.runs.result import result_of
from rlplug.runs.run import Run
from rlplug.runs.training.forecast import Forecast
from rlplug.runs.training.signals import stop_requests
from rlplug.runs.training.watching import Watcher
from rlplug.scoring.score import Score
from rlplug.simulation.envs.single_env import LOST_STATE

PROGRESS_SECONDS = 0.2
SAVING_SHARE = 0.03
"""Checkpoints are spaced so that they take at most this share of the time."""


class _Stop(BaseException):
    """Leaves `learn` at a moment when the agent's state is whole."""


class _Abandon(BaseException):
    """Leaves `learn` when no such moment came in time. The last checkpoint stands."""


class Supervisor:
    """The caller holds the folder's lock. With a checkpoint, the run goes on from there."""

    def __init__(
        self,
        run: Run,
        checkpoint: State | None = None,
        total: int | None = None,
        watcher: Watcher | None = None,
    ) -> None:
        self.run, self.divergence, self._watcher = run, Divergence(run), watcher
        self._evaluated = self._saved_steps = 0
        self._generators: State | None = None
        if checkpoint:
            restore_agent(run, checkpoint)
            if run.task.hides_state():
                run.resumed_exactly = False
                log.warning(
                    "a restored %s parts from the original, so the resume is inexact.", run.spec.env
                )
            run.task.training.restore(checkpoint["envs"])
            self._evaluated, self._saved_steps = checkpoint["evaluated"], run.steps
            self._generators = checkpoint["generators"]
            if not run.agent.resumes_exactly:
                run.resumed_exactly = False
            if lost := changed(checkpoint.get("unsaved", {}), unsaved(run.agent)):
                run.resumed_exactly = False
                log.warning(LOST_STATE, run.spec.agent, ", ".join(sorted(lost)))
        run.planned_steps = total or run.planned_steps or run.spec.steps
        self.budget = Budget(run.planned_steps, run.steps, self._attend)
        self.budget.show = partial(watcher.look_at_iteration, run) if watcher else None
        self._first_step, self._earlier_seconds = run.steps, run.seconds
        self._next_save = perf_counter() + run.spec.save_every
        self._signal: int | None = None
        self._saving = False
        self._forecast, self._shown = Forecast(run, self.budget), 0.0
        self._uncounted = run.task.training.counter.steps - run.steps
        run.task.training.counter.watch = self._show_progress

    def train(self) -> Result:
        result = None
        try:
            with stop_requests(self._request_stop):
                with self.budget.paused():
                    self._begin()
                with seeded_globals(child_seed(self.run.spec.seed, "learning")):
                    self._learn()
                result = self._finish()
        except _Stop:
            assert self._signal is not None
            message = (
                f"interrupted and saved at step {self.run.steps:,}. To go on:\n{self._command}"
            )
            raise Interrupted(message, self._signal) from None
        except _Abandon:
            assert self._signal is not None
            message = (
                f"interrupted in mid-step. The run is saved up to step {self._saved_steps:,}. To go"
                f" on:\n{self._command}"
            )
            raise Interrupted(message, self._signal) from None
        except RunError as error:
            kept = (
                f"\nThe checkpoint of step {self._saved_steps:,} is kept: {self._command}"
                if self._saved_steps
                else ""
            )
            raise RunError(f"{error}{kept}") from error.__cause__
        finally:
            self._record("end", result=result)
            self.run.task.close()
        return result

    def _begin(self) -> None:
        self._record("start")
        if not self.run.folder.probe_file.exists():
            probe = self.run.probe
            with self._writing():
                self.run.folder.add_probe(self.run.steps, probe)

    def _learn(self) -> None:
        run, budget = self.run, self.budget
        if self._generators:
            restore_global_generators(self._generators)
            self._generators = None
        if run.spec.origin and not run.folder.state_file.exists():
            with budget.paused():  # From here on, it no longer needs the run that it began from.
                self._save()
        try:
            budget.alarm = 0.0
            budget.spend(0)
            if budget.total or not run.spec.steps:
                run.learn(budget)
        except _Stop:
            self._save()
            raise
        if run.task.placement.workers > 1 and not run.task.training.batched:
            log.warning(
                "%s steps no copies in a loop, so --workers did not speed up its training.",
                run.name,
            )
        # Before the last evaluation, so that a fault in it loses no training.
        self._save()
        if self._watcher:
            self._watcher.look_at_the_end(run)

    def _finish(self) -> Result:
        run = self.run
        self.budget.may_stop_anywhere = True
        if self._signal is not None:
            raise _Stop
        score = run.final_score(run.spec.seed)
        self.budget.may_stop_anywhere = False
        result = result_of(run, score)
        self._note_evaluation(score)
        with self._writing():
            run.folder.write_result(result)
        return result

    def _attend(self) -> None:
        budget, spec = self.budget, self.run.spec
        self._note_progress()
        if self._signal is not None:
            raise _Stop
        watcher = self._watcher
        if watcher and budget.spent >= watcher.due and watcher.look(self.run, budget.total):
            budget.total = self.run.planned_steps = min(budget.spent, budget.total)
        if budget.spent >= spec.evaluation_after(self._evaluated) and budget.remaining:
            self.divergence.check()
            # A signal may cut the evaluation short while it has borrowed the global generators.
            self._generators, outer = global_generators(), budget.may_stop_anywhere
            budget.may_stop_anywhere = True
            score = self.run.curve_point()
            budget.may_stop_anywhere = outer
            self._generators, self._evaluated = None, budget.spent
            self._note_evaluation(score)
        if (
            perf_counter() >= self._next_save
            and budget.spent > self._saved_steps
            and budget.remaining
        ):
            self._save()
        if perf_counter() >= budget.alarm:
            self._show_progress()
            budget.alarm = min(perf_counter() + PROGRESS_SECONDS, self._next_save)
        if self._signal is not None:
            raise _Stop
        budget.due = min(spec.evaluation_after(budget.spent), budget.total)
        if watcher:
            budget.due = min(budget.due, watcher.due)

    def _show_progress(self) -> None:
        """Also called in the middle of a rollout, which may take minutes."""
        if perf_counter() - self._shown >= 0.9 * PROGRESS_SECONDS:
            stepped = self.run.task.training.counter.steps - self._uncounted
            steps = min(max(stepped, self.run.steps), max(self.budget.total, self.run.steps))
            self._record("progress", steps=steps)
            self._forecast.warn_if_long(steps)
            self._shown = perf_counter()

    def _save(self) -> None:
        run, started, self._saving = self.run, perf_counter(), True
        self._note_progress()
        self.divergence.check()
        checkpoint = agent_checkpoint(run) | {
            "evaluated": self._evaluated,
            "envs": self._env_states(),
            "generators": self._generators or global_generators(),
        }
        with self._writing():
            run.folder.result_file.unlink(missing_ok=True)
            run.folder.save_checkpoint(run.spec, checkpoint)
        self._saved_steps, self._saving = run.steps, False
        wait = max(run.spec.save_every, (perf_counter() - started) / SAVING_SHARE)
        self._next_save = perf_counter() + (wait if run.spec.save_every else 0)

    def _env_states(self) -> State:
        try:
            return self.run.task.training.state()
        except TypeError as error:
            raise RunError(f"cannot save the state of {self.run.spec.env}: {error}.") from None

    def _note_progress(self) -> None:
        run = self.run
        if self.budget.spent > run.steps or not run.steps:
            run.seconds = self._earlier_seconds + self.budget.seconds
        run.steps = self.budget.spent
        if run.steps > self._first_step > 0:
            run.resumed_exactly = run.resumed_exactly is not False and not run.task.training.broken

    def _note_evaluation(self, score: Score) -> None:
        means = {f"info/{n}": mean for n, mean in self.run.task.training.info_means().items()}
        row = score.as_dict() | means | self.run.costs()
        with self._writing():
            self.run.folder.append_curve({"steps": self.run.steps} | row)
        self._record("evaluation", **row)

    def _record(self, event: str, /, **details: Any) -> None:
        record = {"event": event, "steps": self.run.steps, "total": self.budget.total} | details
        with seeded_globals(0):
            self.run.registry.hooks.call("rlplug_record", run=self.run, record=record)

    def _request_stop(self, number: int, overdue: bool) -> None:
        self._signal, self.budget.alarm = self._signal or number, 0.0
        if self.budget.may_stop_anywhere:
            self.budget.may_stop_anywhere = False
            raise _Stop
        if overdue and not self._saving:
            raise _Abandon

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"cannot write to {self.run.folder.path}: {error.strerror}.") from None

    @property
    def _command(self) -> str:
        return self.run.folder.resume_command
