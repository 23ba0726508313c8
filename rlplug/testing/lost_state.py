"""Finds attributes that an agent needs to go on learning, and leaves out of `saved`."""

from collections.abc import Callable
from contextlib import suppress

from rlplug.core.budget import Budget, Overspent
from rlplug.core.state import State, capture, revive_attributes, seeded_globals
from rlplug.runs.result import digest_of, fingerprint
from rlplug.runs.run import Run


def lost_attributes(trained: Run, restored: Callable[[], Run]) -> list[str]:
    """Those that a restored agent lacks, and with which it would learn otherwise.

    So a log or a timer is not reported.
    """
    if trained.agent.saved is None:
        return []
    kept, lost = vars(restored().agent), {}
    for name, value in vars(trained.agent).items():
        with suppress(TypeError):
            if name in kept and digest_of(value) != digest_of(kept[name]):
                lost[name] = capture(value)

    def going_on(with_attributes: State) -> str:
        run = restored()
        revive_attributes(run.agent, with_attributes)
        with seeded_globals(0), suppress(Overspent):
            run.agent.learn(Budget(2 * run.steps, run.steps))
        return fingerprint(run.agent)

    without = going_on({}) if lost else None
    return [name for name, value in lost.items() if going_on({name: value}) != without]
