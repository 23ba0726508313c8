"""What a run learned, drawn by its environment's `PolicyPicture`."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlplug.core.capabilities import Learned, PolicyPicture
from rlplug.core.codec import Codec
from rlplug.core.solver import NoOptimum
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.report.table_picture import MOST_PAIRS, TablePicture, believed_values
from rlplug.runs.run import Run
from rlplug.scoring.estimators.policy_table import ask_by_state, policy_table
from rlplug.scoring.optimum.inquiry import Question, inquiry_for

PICTURE_SECONDS = 120.0
_NO_PICTURE = (
    "{} offers no picture of a policy. One is drawn by itself only where the optimum is found, and"
    " the states are finite or have one or two numbers. {}\nTo see episodes, try `rlplug render` or"
    " `rlplug record`."
)
DRAWS = 50
"""A policy that states no probabilities is asked this often in each state."""


def picture_of(run: Run, asked: bool = False) -> PolicyPicture | None:
    """The environment's own; else a solver's; else that which suits any model.

    Unless it is `asked` for, no search is made for it.
    """
    task = run.task
    if picture := task.get(PolicyPicture):
        return picture
    answer = run.scorer.answer
    estimate = answer.estimate
    if asked and not (estimate or answer.model or task.average):
        try:
            estimate = task.solve("usual")
        except NoOptimum as error:
            raise InputError(_NO_PICTURE.format(run.spec.env, f"Here {error}.")) from None
    question = Question("asked", PICTURE_SECONDS)
    if estimate and (picture := estimate.picture(inquiry_for(task, question))):
        return picture
    if (model := answer.model) and model.n_states * model.n_actions <= MOST_PAIRS:
        return TablePicture(model, answer.regrets)
    return None


def required_picture(run: Run) -> PolicyPicture:
    if (picture := picture_of(run, asked=True)) is None:
        raise InputError(
            _NO_PICTURE.format(run.spec.env, "A plugin can add one: rlplug.PolicyPicture.")
        )
    return picture


def draw_policy(
    figure: Any,
    run: Run,
    title: str,
    picture: PolicyPicture | None = None,
    *,
    as_it_believes: bool = False,
) -> None:
    """Draw a run's policy on a Matplotlib figure.

    `as_it_believes` shows the values that the agent has learned, in place of the exact ones.
    """
    with seeded_globals(0):
        picture = picture or required_picture(run)
        model = run.scorer.answer.model if isinstance(picture, TablePicture) else None
        learned = learned_by(run, model := model or run.task.get(FiniteModel))
        if as_it_believes and model and hasattr(run.agent, "planned_values"):
            own = (ask_by_state(run, model, name) for name in ("planned_values", "action_values"))
            learned = replace(
                learned, estimates=next(own), action_values=next(own), own_action_values=True
            )
        elif as_it_believes and learned.own_action_values:
            learned = replace(learned, estimates=believed_values(learned))
        picture.draw(figure, learned)
    if run.task.average and model and learned.probabilities is not None:
        from rlplug.mdp.average import policy_gains

        gain = model.start @ policy_gains(model, learned.probabilities)[0]
        title += (
            f"\nIt earns {gain:.4g} a step, and the best policy {run.scorer.answer.optimum:.4g}."
        )
        title += " Relative values are counted from each one's own rate."
    figure.suptitle(title.strip())


def learned_by(run: Run, model: FiniteModel | None) -> Learned:
    rng = np.random.default_rng(0)
    act = run.policy(rng)
    learned = Learned(
        run.task.gamma,
        lambda seen: act(seen, None),
        remembers=run.agent.remembers or getattr(run.agent, "may_remember", False),
        maker=lambda: run.policy(rng),
        average=run.task.average,
        label="learned" if run.agent.learns else "this policy",
    )
    if model is None:
        return learned
    table = policy_table(run, model)
    table = _frequencies(run, model, rng) if table is None else table
    answer = run.scorer.answer
    exact, action_values = answer.values_of(table)
    estimates = ask_by_state(run, model, "values") if hasattr(run.agent, "values") else None
    # Under --average, a learner's own values are discounted ones, and on another scale.
    own = hasattr(run.agent, "action_values") and not run.task.average
    own &= not hasattr(run.agent, "planned_values")
    if own:
        action_values = ask_by_state(run, model, "action_values")
    return replace(
        learned,
        probabilities=table,
        values=exact,
        estimates=estimates,
        action_values=action_values if own or estimates is None else None,
        own_action_values=own,
        start=model.start,
        reachable=np.isfinite(model.steps_from_start) & ~model.terminal,
        best_values=answer.solution.values if answer.solution else None,
    )


def _frequencies(run: Run, model: FiniteModel, rng: np.random.Generator) -> Floats:
    codec, counts = Codec.of(run.task.action_space), np.zeros(model.shape)
    assert codec is not None
    for _ in range(DRAWS):
        actions = run.policy(rng)(
            run.task.state_observations(model), model.mask if run.task.masked else None
        )
        counts[np.arange(model.n_states), codec.encode_batch(actions)] += 1
    return counts / DRAWS
