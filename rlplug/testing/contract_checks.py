"""Checks that an agent keeps its contract with the host, whatever it learns."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rlplug.core.spaces import show
from rlplug.mdp.model import FiniteModel
from rlplug.runs.checkpoint import restore_agent
from rlplug.runs.result import fingerprint
from rlplug.runs.run import Run
from rlplug.runs.setup.request import plan
from rlplug.testing.exam import Exam
from rlplug.testing.lost_state import lost_attributes
from rlplug.testing.puzzle_env import Log, Problem
from rlplug.testing.puzzles import Path, Puzzle
from rlplug.testing.verdicts import Failed

SHORT = 2_500
TRIAL_SHARE = 0.15


class Contract:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam

    @cached_property
    def trained(self) -> tuple[Run, Log]:
        return self._train_briefly()

    def legal_actions(self) -> None:
        if illegal := self.trained[1].illegal:
            raise Failed(
                f"it sent {show(illegal[0])}, which is outside {self.trained[0].task.action_space}",
                "it overlooks the space's bounds, or its `start`",
            )

    def masks(self) -> None:
        # The masked action pays best, so that an agent that tries it keeps to it.
        table = [
            [[(1.0, 1 - state, 5.0 * (action == state), state == 1)] for action in range(3)]
            for state in (0, 1)
        ]
        model = FiniteModel.from_table(table, mask=[[False, True, True], [True, False, True]])
        log = Log()
        self._exam.train(self._exam.env(Problem(model, 0.9, 20, np.array([1, 0])), log), SHORT)
        if log.masked:
            raise Failed(
                f"it sent a masked action {len(log.masked):,} times",
                "training does not use env.action_masks()",
                "the policy does not use its masks",
            )

    def budget(self) -> None:
        run, log = self.trained
        # The host's probes and scores play some more, and an agent may try out its policy.
        calls = run.calls()
        most = (1 + TRIAL_SHARE) * run.steps + 200 + calls["probes"] + calls["scoring"]
        trained = run.task.training.counter.steps
        if not run.steps <= len(log.actions) <= most or trained > run.steps + 200:
            raise Failed(
                f"it took about {len(log.actions):,} steps, and reported {run.steps:,}",
                "it does not call budget.spend once for each step",
            )
        if run.overspent:
            raise Failed(
                "it went on after its budget was spent", "a loop does not test budget.remaining"
            )
        if (
            run.steps > 2 * SHORT + 8192
            and (longer := self._train_briefly(steps=run.steps * 2)[0].steps) > 3 * run.steps
        ):
            raise Failed(f"it took {longer:,} steps of a budget of {run.steps * 2:,}.")

    def seeding(self) -> None:
        if fingerprint(self._train_briefly()[0].agent) != fingerprint(self.trained[0].agent):
            raise Failed(
                "two runs with one seed end differently",
                "it draws from a generator other than self.rng",
                "something outside the agent is kept from one run to the next",
            )

    def evaluation(self) -> None:
        watched = self._train_briefly(eval_every=211)[0]
        if fingerprint(watched.agent) != fingerprint(self.trained[0].agent):
            raise Failed(
                "it ends differently if it is evaluated on the way",
                "its policy changes the agent",
                "its policy draws from self.rng, and not from the rng that it is given",
            )

    def save_restore(self) -> None:
        run, fresh = self.trained[0], self._restored()
        before, after = (self._behaviour(one) for one in (run, fresh))
        if fingerprint(fresh.agent) != fingerprint(run.agent) or not np.array_equal(before, after):
            raise Failed(
                "the restored agent differs from the trained one",
                "something that it learns is missing from `saved` or `state`",
            )
        if lost := lost_attributes(run, self._restored):
            raise Failed(
                f"a resumed run would learn differently, since `saved` lacks {', '.join(lost)}."
            )

    def _restored(self) -> Run:
        run = self.trained[0]
        request = replace(self._exam.request, env=self._brief_env(Log()), steps=SHORT)
        fresh, checkpoint = plan(request, run.folder), run.folder.read_checkpoint(run.spec)
        assert checkpoint is not None
        restore_agent(fresh, checkpoint)
        return fresh

    def _brief_env(self, log: Log) -> Any:
        puzzle = Puzzle(Path((0, 1, 0)), Path((-1, 0, 0)), contexts=6)
        return self._exam.env(puzzle.problem(), log, first_action=-1)

    def _train_briefly(self, steps: int = SHORT, **changes: Any) -> tuple[Run, Log]:
        return self._exam.train(self._brief_env(log := Log()), steps, **changes), log

    def _behaviour(self, run: Run) -> Any:
        states = np.repeat(np.arange(6), 20)
        if hasattr(run.agent, "values"):
            return run.values(self._exam.observations(run, states))
        return self._exam.act(run, states)
