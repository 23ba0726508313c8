"""Checks an agent: first its contract with the host, and then puzzles with known answers."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from rlplug.core.spaces import show
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, RunError
from rlplug.mdp.model import FiniteModel
from rlplug.registry.agents import find_agent
from rlplug.registry.registry import Registry
from rlplug.runs.checkpoint import restore_agent
from rlplug.runs.folder import RunFolder
from rlplug.runs.request import Request, plan
from rlplug.runs.result import fingerprint
from rlplug.runs.run import Run
from rlplug.runs.training import start
from rlplug.testing import puzzles
from rlplug.testing.lost_state import lost_attributes
from rlplug.testing.puzzles import FarTarget, Form, Log, Puzzle, PuzzleEnv
from rlplug.testing.units import OTHER_UNITS, STATES, Ring, Units
from rlplug.testing.verdicts import Failed, Noted, Skipped, verdict

BUDGETS = (4_000, 16_000, 64_000, 256_000)
"""An agent that fails a puzzle tries again with the next budget, while that takes under…"""
RETRY_SECONDS = 60.0
SHORT = 2_500
RIGHT_SHARE = 0.7
DRAWS = 100
TRIAL_SHARE = 0.15
_NEEDS = {"evaluation": "seeding", "save-restore": "evaluation"}


def check_agent(
    registry: Registry,
    agent: Any,
    settings: Mapping[str, Any],
    seed: int,
    plugins: list[Any],
    registries: list[Any],
) -> Iterator[dict[str, Any]]:
    source = find_agent(registry, agent)
    kind, needs = source.load(), source.needs
    kind.Config.checked(settings, source.name)
    form = Form(needs.observes != "discrete", needs.acts == "continuous", needs.needs)
    request = Request(
        agent,
        None,
        seed=seed,
        settings=settings,
        episodes=4,
        eval_every=0,
        no_optimum=True,
        plugins=plugins,
        registries=registries,
    )
    with tempfile.TemporaryDirectory(prefix="rlplug-") as folder:
        exam = Exam(request, form, Path(folder))
        yield (first := verdict("runs", lambda: exam.trained))
        contract = {
            "legal-actions": exam.legal_actions,
            "masks": (
                exam.masks
                if kind.uses_masks and not form.continuous
                else _skip("it does not use masks")
            ),
            "budget": exam.budget,
            "seeding": exam.seeding,
            "evaluation": exam.evaluation,
            "save-restore": exam.save_restore,
        }
        blocked = None if first["ok"] else "it needs `runs` to pass first"
        failed: set[str] = set()
        for name, check in contract.items():
            reason = blocked
            if not reason and _NEEDS.get(name) in failed:
                reason = f"it needs `{_NEEDS[name]}` to pass first"
            yield (row := verdict(name, _skip(reason) if reason else check))
            if not row["ok"]:
                failed.add(name)
        blocked = blocked if kind.learns else "it is declared not to learn"
        for name, check in exam.lessons(kind, needs.acts).items():
            yield (row := verdict(name, _skip(blocked) if blocked else check))
            if not row["ok"] and name in ("reward-sign", "observation", "exploration"):
                blocked = f"it needs `{name}` to pass first"


def _skip(reason: str) -> Callable[[], None]:
    def check() -> None:
        raise Skipped(reason)

    return check


class Exam:
    def __init__(self, request: Request, form: Form, folder: Path) -> None:
        self._request, self._form, self._folder, self._runs = request, form, folder, 0
        self._budgets: tuple[int, ...] = BUDGETS

    def lessons(self, kind: Any, acts: str) -> dict[str, Callable[[], None]]:
        if hasattr(kind, "values"):
            return {
                name: partial(self.predicts, cases) for name, cases in puzzles.PREDICTION.items()
            }
        lessons: dict[str, Callable[[], None]] = {
            n: partial(self.controls, cases) for n, cases in puzzles.CONTROL.items()
        }
        if not kind.bootstraps:
            lessons["truncation"] = _skip(
                "it is declared to learn from whole episodes, without values"
            )
        lessons["units"] = self.units
        if self._form.continuous:
            # Without noise it would fail everything else too, so this comes first.
            return (
                {"exploration": self.explores}
                | {n: c for n, c in lessons.items() if n != "exploration"}
                | {"action-scale": self.scales}
            )
        takes_boxes = acts == "any" and "model" not in self._form.offers
        return lessons | {
            "action-scale": self.scales if takes_boxes else _skip("its actions are discrete")
        }

    @cached_property
    def trained(self) -> tuple[Run, Log]:
        return self._train_briefly()

    def legal_actions(self) -> None:
        if illegal := self.trained[1].illegal:
            space = self.trained[0].task.action_space
            raise Failed(
                f"it sent {show(illegal[0])}, which is outside {space}. Mind the bounds, and a"
                " space's `start`."
            )

    def masks(self) -> None:
        # The masked action pays best, so that an agent that tries it keeps to it.
        table = [
            [[(1.0, 1 - state, 5.0 * (action == state), state == 1)] for action in range(3)]
            for state in (0, 1)
        ]
        model = FiniteModel.from_table(table, mask=[[False, True, True], [True, False, True]])
        log = Log()
        self._train(lambda: PuzzleEnv(model, self._form, 0.9, 20, log), SHORT)
        if log.masked:
            raise Failed(
                f"it sent a masked action {len(log.masked):,} times. Use env.action_masks(), and"
                " the policy's masks."
            )

    def budget(self) -> None:
        run, log = self.trained
        # The host's probes and evaluation play some more, and an agent may try out its policy.
        most = (1 + TRIAL_SHARE) * run.steps + 4 * 200 + 50 + run.task.surveyed_steps
        trained = run.task.training.clock.steps
        if not run.steps <= len(log.actions) <= most or trained > run.steps + 200:
            raise Failed(
                f"it took about {len(log.actions):,} steps, and reported {run.steps:,}. Call"
                " budget.spend for each step."
            )
        if run.overspent:
            raise Failed("it went on after its budget was spent. Loop only while budget.remaining.")
        if (
            run.steps > 2 * SHORT + 8192
            and (longer := self._train_briefly(steps=run.steps * 2)[0].steps) > 3 * run.steps
        ):
            raise Failed(f"it took {longer:,} steps of a budget of {run.steps * 2:,}.")

    def seeding(self) -> None:
        if fingerprint(self._train_briefly()[0].agent) != fingerprint(self.trained[0].agent):
            raise Failed("two runs with one seed end differently. Draw randomness from self.rng.")

    def save_restore(self) -> None:
        run, fresh = self.trained[0], self._restored()
        before, after = (self._behaviour(one) for one in (run, fresh))
        if fingerprint(fresh.agent) != fingerprint(run.agent) or not np.array_equal(before, after):
            raise Failed(
                "the restored agent differs from the trained one. Something that it learns is"
                " missing from `saved` or `state`."
            )
        if lost := lost_attributes(run, self._restored):
            raise Failed(
                f"a resumed run would learn differently, since `saved` lacks {', '.join(lost)}."
            )

    def _restored(self) -> Run:
        run = self.trained[0]
        request = replace(self._request, env=self._brief_env(Log()), steps=SHORT)
        fresh, checkpoint = plan(request, run.folder), run.folder.read_checkpoint(run.spec)
        assert checkpoint is not None
        restore_agent(fresh, checkpoint)
        return fresh

    def evaluation(self) -> None:
        if fingerprint(self._train_briefly(eval_every=211)[0].agent) != fingerprint(
            self.trained[0].agent
        ):
            raise Failed(
                "evaluating changes what it learns. A policy must not change the agent, and must"
                " draw from its own rng."
            )

    def explores(self) -> None:
        log, model = Log(), Puzzle(puzzles.Path((1,)), puzzles.Path((1,))).model()
        steps = self._train(lambda: PuzzleEnv(model, self._form, 0.9, 20, log), BUDGETS[0]).steps
        if steps and np.quantile(np.abs(np.diff(log.actions[steps // 2 : steps])), 0.98) < 0.01:
            raise Failed(
                "in training, it sends all but the same action every time. Add noise to explore."
            )

    def controls(self, lessons: list[puzzles.Lesson]) -> None:
        for puzzle, diagnosis in lessons:

            def solved(run: Run, puzzle: Puzzle = puzzle) -> bool:
                starts = np.repeat(np.arange(puzzle.contexts), DRAWS)
                second = (
                    self._form.chance_of_second(self._act(run, starts))
                    .reshape(-1, DRAWS)
                    .mean(axis=1)
                )
                return bool(
                    np.where(np.arange(puzzle.contexts) % 2, 1 - second, second).min()
                    >= RIGHT_SHARE
                )

            if not self._masters(self._env(puzzle), solved):
                raise Failed(diagnosis)

    def predicts(self, cases: list[tuple[Puzzle, float, float, str]]) -> None:
        for puzzle, low, high, hint in cases:
            found: list[float] = []

            def solved(run: Run) -> bool:
                found.append(float(run.values(self._observations(run, np.zeros(1, int)))[0]))  # noqa: B023
                return low < found[-1] < high  # noqa: B023

            if not self._masters(self._env(puzzle), solved):
                from rlplug.mdp.evaluation import policy_values

                model = puzzle.model()
                exact = policy_values(model, np.zeros(model.n_states, int), puzzle.gamma)[0]
                raise Failed(
                    f"it values at {found[-1]:.3g} a start that is worth {exact:.3g}. {hint}"
                )

    def scales(self) -> None:
        log, means = Log(), []

        def solved(run: Run) -> bool:
            if log.illegal:
                raise Failed(
                    f"it sent {show(log.illegal[0])} to a space from 10 to 20. Stretch actions to"
                    " the space's bounds."
                )
            means.append(float(np.mean(self._act(run, np.zeros(DRAWS, int)))))
            return abs(means[-1] - 12) < 1

        if not self._masters(lambda: FarTarget(self._form, log), solved):
            raise Failed(
                f"from 10 to 20, the best action is 12, and it plays {means[-1]:.3g}. Are actions"
                " scaled alike for the environment, for learning and in the policy?"
            )

    def units(self) -> None:
        """Most algorithms as published depend on units, so that is no fault."""
        if "model" in self._form.offers:
            raise Skipped("it plans on a model")

        def solves(units: Units, steps: int) -> bool:
            ring, states = Ring(self._form, units), np.repeat(np.arange(STATES), DRAWS)
            try:
                run = self._train(lambda: Ring(self._form, units), steps)
                with seeded_globals(0), np.errstate(all="ignore"):
                    actions = run.policy(np.random.default_rng(0))(ring.shown(states), None)
            except (Failed, RunError):
                return False
            paying = ring.chance_of_paying(states, actions).reshape(STATES, -1)
            return bool(paying.mean(axis=1).min() >= RIGHT_SHARE)

        if not (steps := next((n for n in self._budgets[:2] if solves(Units(), n)), None)):
            raise Skipped("it did not solve the problem in plain units")
        if failed := [words for words, units in OTHER_UNITS.items() if not solves(units, steps)]:
            raise Noted(
                f"it solves a small problem, but not if {', nor if '.join(failed)}. Users may"
                " have to scale their problems for it; rlplug.Scales does that."
            )

    def _masters(self, env: Any, solved: Callable[[Run], bool]) -> bool:
        """A budget that one puzzle needed is kept: some bugs show only after learning."""
        for rung, steps in enumerate(self._budgets):
            run = self._train(env, steps)
            if solved(run):
                self._budgets = (
                    self._budgets[min(rung, len(self._budgets) - 2) :]
                    if rung and run.seconds < 2
                    else self._budgets
                )
                return True
            if not run.steps or 4 * run.seconds > RETRY_SECONDS:
                break
        return False

    def _env(self, puzzle: Puzzle, log: Log | None = None, first_action: int = 0) -> Any:
        model, log = puzzle.model(), log or Log()
        return lambda: PuzzleEnv(model, self._form, puzzle.gamma, puzzle.horizon, log, first_action)

    def _brief_env(self, log: Log) -> Any:
        puzzle = Puzzle(puzzles.Path((0, 1, 0)), puzzles.Path((-1, 0, 0)), contexts=6)
        return self._env(puzzle, log, first_action=-1)

    def _train_briefly(self, steps: int = SHORT, **changes: Any) -> tuple[Run, Log]:
        return self._train(self._brief_env(log := Log()), steps, **changes), log

    def _train(self, env: Any, steps: int, **changes: Any) -> Run:
        self._runs += 1
        try:
            run = plan(
                replace(self._request, env=env, steps=steps, **changes),
                RunFolder(self._folder / str(self._runs)),
            )
            with run.folder.locked():
                start(run)
        except (InputError, RunError) as error:
            raise Failed(
                str(error).replace("<lambda>", "the puzzle").partition("\nThe checkpoint")[0]
            ) from None
        return run

    def _observations(self, run: Run, states: Any) -> Any:
        space = run.task.observation_space
        return self._form.observations(states, space.shape[0] if space.shape else space.n)

    def _act(self, run: Run, states: Any) -> Any:
        with seeded_globals(0):
            return run.policy(np.random.default_rng(0))(self._observations(run, states), None)

    def _behaviour(self, run: Run) -> Any:
        states = np.repeat(np.arange(6), 20)
        if hasattr(run.agent, "values"):
            return run.values(self._observations(run, states))
        return self._act(run, states)
