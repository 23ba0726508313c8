"""What rlplug has noticed of a simulator, and what it does about each trait."""

from collections.abc import Iterator

from rlplug.core.attributes import layers_of
from rlplug.core.old_gym import OldGym
from rlplug.scoring.optimum.sources import right_answer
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
    if habits.rescales:
        yield (
            "rescales",
            f"a wrapper changes the {habits.rescales} by its memory. Drop it to train.",
        )
    if habits.writes:
        yield (
            "writes",
            "it writes to a file or a device, so an optimum is looked for only on request.",
        )
    if any(isinstance(layer, OldGym) for layer in layers_of(task.env)):
        yield "old-gym", "it follows the interface of the old Gym, and is adapted."
    capped = task.objective.capped
    task.settle()
    if step := task.objective.horizon:
        yield "truncates", f"it truncates by itself at step {step:,}. Values count up to there."
    if capped and not task.objective.capped:
        yield (
            "long-episodes",
            f"its episodes end by themselves, late. Its limit is {task.horizon:,}.",
        )
    if not habits.ends and habits.slow:
        yield "end-unseen", "the probe reached no episode's end, so a habit may have escaped it."
    if habits.slow:
        yield "slow", f"a step takes about {habits.step_seconds * 1e3:g} ms. --workers N may help."
    if note := right_answer(task).note if layers_of(task.env) else None:
        yield "wrapped", f"{note}."
