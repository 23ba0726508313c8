"""What a run learned, drawn by its environment's `PolicyPicture`."""

from typing import Any

import numpy as np

from rlplug.core.capabilities import Learned, PolicyPicture
from rlplug.core.codec import Codec
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, quoted
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.runs.run import Run
from rlplug.scoring.policy_table import ask_by_state, policy_table

DRAWS = 50
"""A policy that states no probabilities is asked this often in each state."""


def picture_of(run: Run) -> PolicyPicture | None:
    """The environment's own picture; else a predictor's estimates against the truth."""
    if picture := run.task.get(PolicyPicture):
        return picture
    predicts = hasattr(run.agent, "values") and run.task.get(FiniteModel) is not None
    return _Estimates() if predicts else None


def draw_policy(figure: Any, run: Run, title: str) -> None:
    if (picture := picture_of(run)) is None:
        raise InputError(
            f"{run.spec.env} offers no picture of a policy. A plugin can add one:"
            f" rlplug.PolicyPicture.\nTo watch an episode, try"
            f" `rlplug render {quoted(run.folder.path)} -o episode.gif`."
        )
    with seeded_globals(0):
        picture.draw(figure, learned_by(run))
    figure.suptitle(title)


def learned_by(run: Run) -> Learned:
    from rlplug.mdp.evaluation import policy_values

    gamma, model, rng = run.task.gamma, run.task.get(FiniteModel), np.random.default_rng(0)
    act = run.policy(rng)
    if model is None:
        return Learned(gamma, lambda observations: act(observations, None))
    table = policy_table(run, model)
    table = _frequencies(run, model, rng) if table is None else table
    exact = policy_values(model, table, gamma)
    estimates = ask_by_state(run, model, "values") if hasattr(run.agent, "values") else None
    action_values = None
    if hasattr(run.agent, "action_values"):
        action_values = ask_by_state(run, model, "action_values")
    elif estimates is None:
        action_values = model.action_values(exact, gamma)
    return Learned(
        gamma, lambda observations: act(observations, None), table, exact, estimates, action_values
    )


def _frequencies(run: Run, model: FiniteModel, rng: np.random.Generator) -> Floats:
    codec, counts = Codec.of(run.task.action_space), np.zeros(model.shape)
    assert codec is not None
    for _ in range(DRAWS):
        actions = run.policy(rng)(
            run.task.state_observations(), model.mask if run.task.masked else None
        )
        counts[np.arange(model.n_states), codec.encode_batch(actions)] += 1
    return counts / DRAWS


class _Estimates(PolicyPicture):
    def draw(self, figure: Any, learned: Learned) -> None:
        axes = figure.subplots()
        axes.plot(learned.values, "k--", lw=1, label="exact")
        axes.plot(learned.estimates, "o", ms=4, label="learned")
        axes.set(xlabel="state", ylabel="value")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend()
