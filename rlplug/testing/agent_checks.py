"""Checks an agent: its contract with the host, then puzzles, and then random problems."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rlplug.core.agent import Agent
from rlplug.registry.agents import find_agent
from rlplug.registry.registry import Registry
from rlplug.runs.setup.request import Request
from rlplug.testing import puzzle_checks, puzzles
from rlplug.testing.contract_checks import Contract
from rlplug.testing.exam import Exam
from rlplug.testing.puzzle_env import Form
from rlplug.testing.random_checks import RandomChecks
from rlplug.testing.verdicts import Failed, Skipped, verdict

Check = Callable[[], object]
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
        contract, drawn = Contract(exam), RandomChecks(exam, kind)
        yield (first := verdict("runs", lambda: contract.trained))
        blocked = None if first["ok"] else "it needs `runs` to pass first"
        failed: set[str] = set()
        for name, check in _contract(contract, kind.uses_masks and not form.continuous).items():
            reason = blocked
            if not reason and _NEEDS.get(name) in failed:
                reason = f"it needs `{_NEEDS[name]}` to pass first"
            yield (row := verdict(name, _skip(reason) if reason else check))
            if not row["ok"]:
                failed.add(name)
        if "evaluation" in failed:  # The later checks look at its policy while it learns.
            blocked = "it needs `evaluation` to pass first"
        blocked = blocked if kind.learns else "it is declared not to learn"
        predicts = hasattr(kind, "values")
        lessons = _prediction(exam, drawn) if predicts else _control(exam, drawn, kind, needs.acts)
        for name, check in lessons.items():
            explained = partial(_explained, check, drawn)
            yield (row := verdict(name, _skip(blocked) if blocked else explained))
            # One bug would fail many of the later problems, whose causes would then mislead.
            if not row["ok"]:
                blocked = f"it needs `{name}` to pass first"


def _contract(contract: Contract, masked: bool) -> dict[str, Check]:
    return {
        "legal-actions": contract.legal_actions,
        "masks": contract.masks if masked else _skip("it does not use masks"),
        "budget": contract.budget,
        "seeding": contract.seeding,
        "evaluation": contract.evaluation,
        "save-restore": contract.save_restore,
    }


def _prediction(exam: Exam, drawn: RandomChecks) -> dict[str, Check]:
    checks: dict[str, Check] = {
        name: partial(puzzle_checks.predicts, exam, estimate)
        for name, estimate in puzzles.PREDICTION.items()
    }
    last = {"truncation": checks.pop("truncation")}
    return checks | {"noise": drawn.noisy_values, "values": drawn.values} | last


def _control(exam: Exam, drawn: RandomChecks, kind: type[Agent], acts: str) -> dict[str, Check]:
    checks: dict[str, Check] = {
        name: partial(puzzle_checks.controls, exam, lessons)
        for name, lessons in puzzles.CONTROL.items()
    }
    truncation = checks.pop("truncation")
    if not kind.bootstraps:
        truncation = partial(puzzle_checks.controls, exam, [puzzles.NEVER_ENDS])
    if kind.objective == "average":
        checks["discount"] = partial(puzzle_checks.controls, exam, [puzzles.FAR_SIGHT])
        checks["termination"] = truncation = _skip("its objective is the average reward")
    if exam.form.continuous:
        # Without noise it would fail everything else too, so this comes first.
        del checks["exploration"]
        checks = {"exploration": partial(puzzle_checks.varies_its_actions, exam), **checks}
    takes_boxes = exam.form.continuous or (acts == "any" and "model" not in exam.form.offers)
    # Any error in weighing the future fails `truncation`, so it follows the checks that find those.
    return checks | {
        "noise": drawn.noise,
        "policy": drawn.policy,
        "values": drawn.values,
        "far-reward": (
            drawn.far_reward if kind.credits_steps else _skip("it sees only each episode's total")
        ),
        "truncation": truncation,
        "action-scale": (
            partial(puzzle_checks.scales_its_actions, exam)
            if takes_boxes
            else _skip("its actions are discrete")
        ),
        "units": partial(puzzle_checks.notes_units, exam),
    }


def _explained(check: Check, drawn: RandomChecks) -> None:
    """The agent's own values tell more of the cause than the problem that it failed does."""
    try:
        check()
    except Failed as failure:
        if failure.causes and (clue := drawn.clue()):
            raise Failed(f"{failure.seen}. {clue[0]}", clue[1]) from None
        raise


def _skip(reason: str) -> Check:
    def check() -> None:
        raise Skipped(reason)

    return check
