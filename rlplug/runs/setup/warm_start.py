"""A new run that begins with what an earlier one learned."""

from rlplug.core.agent import Agent
from rlplug.core.state import seeded_globals
from rlplug.errors import InputError, describe
from rlplug.runs.result import fingerprint
from rlplug.runs.run import Run
from rlplug.runs.setup.fitting import check_spaces
from rlplug.runs.storage.spec import Origin
from rlplug.simulation.probes.changes import agree, probe_of
from rlplug.simulation.task import Task


def check_start(earlier: Run, task: Task, bins: int | None) -> None:
    check_spaces(earlier, task)
    binned = (earlier.task.observation_space, earlier.task.action_space)
    if bins != earlier.spec.bins or (
        bins and binned != (task.observation_space, task.action_space)
    ):
        raise InputError(
            f"{earlier.folder.path} has other bins, so its table does not fit. Keep --bins and the"
            " bounds of the spaces as they were."
        )


def hand_over(earlier: Run, agent: Agent, name: str, task: Task) -> Origin:
    before, origin = earlier.spec, earlier.folder.path
    if not agent.learns or not agent.default_steps():
        raise InputError(f"{name} does not learn from steps, so --from has no use. Leave it out.")
    changed = before.gamma != task.gamma or not agree(earlier.probe, task.examine(probe_of))
    try:
        with seeded_globals(0):
            agent.start_from(
                earlier.agent, changed or bool(before.train_wrappers or agent.task.scored)
            )
    except Exception as error:
        raise InputError(
            f"{name} cannot start from {origin}, a run of {before.agent}: {describe(error)}."
        ) from None
    return Origin(
        run=str(origin.absolute()), steps=earlier.steps, fingerprint=fingerprint(earlier.agent)
    )
