"""Picks the learner that suits a problem."""

import rlplug

MOST_CELLS, MOST_MODELLED_CELLS = 20_000, 1_000_000
"""Pairs of observation and action that a default run can try often enough."""
RECURRING_SHARE, ENOUGH_EPISODES, FEW_OBSERVATIONS = 0.25, 20, 30
FEW_STEPS = 100_000
SLOW_STEPS = ((1e-2, 10_000), (1e-3, 50_000))
"""From how many seconds a step, a run gets how many steps."""


class Auto(rlplug.Chooser):
    """Picks a learning agent from what the problem is like, and says why.

    Few states and actions get mbie, which explores on purpose. A slow simulator or a short budget
    gets sac or dqn, which replay each step. All else gets ppo. Options go to the agent that is
    picked.
    """

    @classmethod
    def choose(cls, task: rlplug.Task, steps: int | None) -> rlplug.Choice:
        seconds, modelled = task.habits.step_seconds, task.get(rlplug.FiniteModel) is not None
        fewer = next((count for least, count in SLOW_STEPS if seconds >= least), None)
        cells = task.n_observations * task.n_actions
        if modelled and 0 < cells <= MOST_MODELLED_CELLS:
            return rlplug.Choice("mbie", f"{cells:,} pairs of state and action fit in a table")
        budget = steps or fewer
        if 0 < cells <= MOST_CELLS:
            because = f"{cells:,} pairs of observation and action fit in a table"
            return rlplug.Choice("mbie", because, fewer)
        if task.n_actions:
            survey = task.survey(budget or FEW_STEPS)
            recur = survey.distinct < RECURRING_SHARE * survey.steps
            # A few long episodes may only have been stuck at a wall.
            recur &= survey.episodes >= ENOUGH_EPISODES or survey.distinct <= FEW_OBSERVATIONS
            if recur and survey.distinct * task.n_actions <= MOST_CELLS:
                because = f"random play met only {survey.distinct:,} observations, again and again"
                return rlplug.Choice("mbie", because, fewer)
        replays = "sac" if not task.n_actions else "dqn" if task.n_actions <= 32 else None
        if replays and (budget == fewer is not None or (budget or FEW_STEPS) < FEW_STEPS):
            cause = "the budget is short" if steps else "the simulator is slow"
            if replays == "dqn" or rlplug.is_real(task.action_space):
                return rlplug.Choice(replays, f"{cause}, so each step is replayed", fewer)
        cause = "there are too many states" if task.n_actions else "the actions are continuous"
        return rlplug.Choice("ppo", f"no table will do: {cause}", fewer)
