"""What rlplug has noticed of a simulator, and what it does about each trait."""

from collections.abc import Iterator

from rlplug.core.attributes import layers_of
from rlplug.scoring.optimum.sources import right_answer
from rlplug.simulation.probes.habits import natural_length
from rlplug.simulation.randomness.generators import own_generators
from rlplug.simulation.task import Task

_APART = {
    "exclusive": ("one-instance", "a second instance cannot be built in the same process"),
    "interferes": (
        "shared-state",
        "stepping one copy changes another, so it keeps state in a module, a class or a library",
    ),
    "unrepeatable": (
        "unrepeatable",
        "two fresh copies part under one seed, so it is not known whether they interfere",
    ),
}


def traits_of(task: Task) -> Iterator[tuple[str, str]]:
    habits, inner = task.habits, task.env.unwrapped
    if habits.apart:
        name, seen = _APART[habits.apart]
        yield name, f"{seen}. Each copy gets a process of its own."
    if habits.small_seeds:
        yield "small-seeds", "its reset refuses a large seed, so it gets seeds below 2³¹."
    if names := " and ".join(habits.shared_generators):
        yield (
            "global-generator",
            f"it may draw from {names}, of which each copy gets its own stream.",
        )
    if any(own is not inner.np_random for own in own_generators(task.env, habits.samples_spaces)):
        yield "own-generator", "it holds a generator of its own, which is seeded for each copy."
    if habits.reseeds:
        yield "seeds-each-episode", "a reset without a seed is not repeatable, so each gets one."
    if habits.ignores_seed and habits.apart != "unrepeatable":
        yield "ignores-seed", "it is scored on one instance, and training's copies get head starts."
    elif habits.remembers:
        yield "remembers", "an episode depends on earlier ones, so each is scored on a fresh copy."
    if step := habits.truncates_at:
        yield "truncates", f"it truncates by itself, as at step {step:,}. Values count up to there."
    if task.objective.capped and (length := task.examine(natural_length)):
        yield "long-episodes", f"its episodes end by themselves, late. Its limit is {length:,}."
    if not habits.ends and habits.slow:
        yield "end-unseen", "the probe reached no episode's end, so a habit may have escaped it."
    if habits.slow:
        yield "slow", f"a step takes {habits.step_seconds * 1e3:.2g} ms. --workers N may help."
    if note := right_answer(task).note if layers_of(task.env) else None:
        yield "wrapped", f"{note}."
