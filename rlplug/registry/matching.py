"""Whether an agent fits an environment, and every reason why not."""

from dataclasses import dataclass, replace
from typing import Any

from gymnasium import spaces

from rlplug.core.capabilities import Critic, Optimum
from rlplug.core.codec import UNCOUNTABLE, Codec
from rlplug.core.solver import Solver
from rlplug.core.spaces import is_bounded, is_real, leaves, show
from rlplug.mdp.model import FiniteModel
from rlplug.registry.manifest import EnvEntry
from rlplug.simulation.task import MAX_TABLE, Task

CAPABILITIES: dict[str, type] = {"model": FiniteModel, "optimum": Optimum, "critic": Critic}
_NEEDS = {
    "model": "needs a finite model of the transitions, but {env} offers none",
    "optimum": "needs a known optimum, but {env} offers none",
    "critic": "needs an analytic critic, but {env} offers none",
    "solution": "needs a solver's solution, but no solver takes {env}",
    "bounded-actions": (
        "needs bounded actions, but {env} has {actions}. Give the space its real bounds"
    ),
}


@dataclass(frozen=True)
class Needs:
    observes: str = "any"
    acts: str = "any"
    needs: tuple[str, ...] = ()

    def on(self, env: "Traits") -> "Needs":
        """Beside "model" or "critic", "solution" says that a solver's will do in their place.

        "recurrence" takes observations as they are, where they are too many to number.
        """
        if "recurrence" in self.needs:
            seen = env.observations
            numbered = "discrete" in seen.kinds and seen.size * env.actions.size <= MAX_TABLE // 10
            others = tuple(need for need in self.needs if need != "recurrence")
            return Needs(self.observes if numbered else "any", self.acts, others).on(env)
        either = {"model", "critic"} & set(self.needs)
        if "solution" not in self.needs or not either:
            return self
        if either <= env.offers or "solution" not in env.offers:
            return replace(self, needs=tuple(need for need in self.needs if need != "solution"))
        return Needs(needs=tuple(need for need in self.needs if need not in either))


@dataclass(frozen=True)
class Side:
    """The observations or the actions of an environment."""

    kinds: frozenset[str]
    text: str
    size: int = 1
    could_bin: bool = False

    @classmethod
    def of(cls, space: spaces.Space[Any], bins: int | None) -> "Side":
        codec = Codec.of(space, bins)
        real = is_real(space)
        kinds = {"any", *(["discrete"] if codec else []), *(["continuous"] if real else [])}
        return cls(
            frozenset(kinds), show(space), codec.size if codec else 1, bool(Codec.of(space, 2))
        )


@dataclass(frozen=True)
class Traits:
    name: str
    observations: Side
    actions: Side
    offers: frozenset[str]

    @classmethod
    def of(cls, task: Task, bins: int | None = None) -> "Traits":
        offers = {name for name, kind in CAPABILITIES.items() if task.get(kind) is not None}
        if "model" not in offers and task.get(Solver) is not None:
            offers.add("solution")
        if all(is_bounded(s) for s in leaves(task.action_space) if isinstance(s, spaces.Box)):
            offers.add("bounded-actions")
        sides = (Side.of(space, bins) for space in (task.observation_space, task.action_space))
        return cls(task.name, next(sides), next(sides), frozenset(offers))

    @classmethod
    def declared(cls, name: str, entry: EnvEntry) -> "Traits | None":
        if entry.observes is None or entry.acts is None:
            return None
        observations = Side(frozenset({"any", entry.observes}), f"{entry.observes} ones")
        actions = replace(
            observations, kinds=frozenset({"any", entry.acts}), text=f"{entry.acts} ones"
        )
        further = {"bounded-actions"} | (set() if "model" in entry.offers else {"solution"})
        return cls(name, observations, actions, frozenset({*entry.offers, *further}))


def refusals(agent: str, needs: Needs, env: Traits) -> list[str]:
    """Empty if the pair fits."""
    reasons, needs = [], needs.on(env)
    for noun, kind, side in [
        ("observations", needs.observes, env.observations),
        ("actions", needs.acts, env.actions),
    ]:
        if kind not in side.kinds:
            hint = (
                " --bins N cuts each range into N." if kind == "discrete" and side.could_bin else ""
            )
            reasons.append(f"{agent} needs {kind} {noun}, but {env.name} has {side.text}.{hint}")
    sides = [(needs.observes, env.observations), (needs.acts, env.actions)]
    rows, columns = (side.size if kind == "discrete" else 1 for kind, side in sides)
    if rows * columns > MAX_TABLE:
        count = "more than 10^18" if rows * columns >= UNCOUNTABLE else f"{rows * columns:,}"
        reasons.append(
            f"{agent} keeps a table, and that of {env.name} would be too large: {count} entries, "
            f"where the limit is {MAX_TABLE:,}."
        )
    reasons += [
        f"{agent} {_NEEDS[need].format(env=env.name, actions=env.actions.text)}."
        for need in needs.needs
        if need not in env.offers
    ]
    return reasons
