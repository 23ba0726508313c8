"""Checks an environment against Gymnasium's interface, and against what is declared of it."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium.utils import env_checker

from rlplug.core.spaces import each, show
from rlplug.errors import InputError
from rlplug.registry.environments import find_env
from rlplug.registry.matching import CAPABILITIES, Traits
from rlplug.registry.registry import Registry
from rlplug.registry.tasks import Problem, open_problem
from rlplug.simulation.envs.display import draw_offscreen
from rlplug.simulation.envs.single_env import reward_of
from rlplug.testing import capability_checks, form_checks
from rlplug.testing.rollouts import Rollout, roll_out
from rlplug.testing.traits import traits_of
from rlplug.testing.verdicts import Failed, Skipped, verdict


def check_env(
    registry: Registry, env: Any, settings: Mapping[str, Any], seed: int
) -> Iterator[dict[str, Any]]:
    find_env(registry, env).checked({k: v for k, v in settings.items() if k != "max_episode_steps"})
    try:
        problem = open_problem(registry, env, settings, seed=seed)
        traits = Traits.of(problem.task)
    except InputError as error:
        if settings and error.__cause__ is None:
            raise
        yield {"name": "builds", "status": "fail", "ok": False, "detail": str(error)}
        return
    basics, task, sound = Basics(problem, seed), problem.task, True
    with warnings.catch_warnings(action="ignore"):
        checks: dict[str, Callable[[], object]] = {
            "gymnasium": basics.gymnasium,
            "long-rollout": basics.survives,
            "finite": basics.finite,
            "observation-space": basics.in_space,
            "reused-array": basics.fresh,
            "seeding": basics.seeded,
            "episodes-end": basics.ends,
            "declarations": partial(basics.declared, traits, bool(settings)),
            "rendering": basics.renders,
        }
        for name, check in checks.items():
            yield (row := verdict(name, check))
            sound &= row["ok"] or name not in ("long-rollout", "finite")
        for name, check in {
            "masks": partial(capability_checks.masks, task, basics.rollout),
            "model": partial(capability_checks.model, task, basics.rollout),
            "critic": partial(capability_checks.critic, task, seed),
            "optimum": partial(capability_checks.optimum, task, seed),
            "vector": partial(form_checks.vector, problem, seed),
            "saved-state": partial(form_checks.saved_state, task, seed),
        }.items():
            yield verdict(name, check if sound else _needs_sound_steps)
        for name, detail in traits_of(task) if sound else ():
            yield {"name": name, "status": "note", "ok": True, "detail": detail}
    task.close()


def _needs_sound_steps() -> None:
    raise Skipped("mend the failures above first")


class Basics:
    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self.task, self.seed = problem, problem.task, seed

    @cached_property
    def rollout(self) -> Rollout:
        return roll_out(self.task, self.seed, noise=1)

    def gymnasium(self) -> None:
        env = self.task.spare()
        try:
            env_checker.check_env(env, skip_render_check=True, skip_close_check=True)
        except AssertionError as error:
            raise Failed(f"Gymnasium's checker says: {error}") from None
        finally:
            env.close()

    def survives(self) -> None:
        if self.rollout.error:
            raise Failed(f"{self.rollout.error}.")

    def finite(self) -> None:
        for event in self.rollout.events:
            try:
                reward_of(event.reward)
            except ValueError as error:
                raise Failed(
                    f"at step {event.step:,} the reward is {show(event.reward)}, {error}."
                ) from None
            if _holds_non_finite(event.observation):
                raise Failed(
                    f"at step {event.step:,} the observation {show(event.observation)} holds NaN or"
                    " infinity."
                )

    def in_space(self) -> None:
        space = self.task.observation_space
        for event in self.rollout.events:
            if not _holds_non_finite(event.observation) and event.observation not in space:
                dtype = getattr(event.observation, "dtype", type(event.observation).__name__)
                raise Failed(
                    f"at step {event.step:,} the observation {show(event.observation)} ({dtype}) is"
                    f" outside {show(space)}. Widen the space, or clip or cast the observation."
                )

    def fresh(self) -> None:
        if (step := self.rollout.overwritten_at) is not None:
            raise Failed(
                f"step {step:,} overwrote the observation that was returned before it, which"
                " corrupts replay buffers. Return a copy of the array."
            )

    def seeded(self) -> None:
        twin = roll_out(self.task, self.seed, noise=2, like=self.rollout)
        for ours, theirs in zip(self.rollout.events, twin.events, strict=False):
            if not ours.same_as(theirs):
                raise Failed(
                    f"two copies with the same seed and actions part at step {ours.step:,}. Draw"
                    " all randomness from self.np_random, and call super().reset(seed=seed)."
                )

    def ends(self) -> None:
        events = self.rollout.events
        if (
            self.task.objective.capped
            and not self.rollout.error
            and not any(e.terminated or e.truncated for e in events)
        ):
            raise Failed(
                f"no episode ended in {events[-1].step:,} random steps, and there is no time limit."
                " Register max_episode_steps, or put it into the metadata."
            )

    def declared(self, traits: Traits, changed: bool) -> None:
        entry = self.problem.source.entry
        if not (entry.observes or entry.acts or entry.offers):
            raise Skipped("it declares no kinds of spaces and no capabilities")
        if changed:
            raise Skipped("they describe the default options")
        for key, side in [("observes", traits.observations), ("acts", traits.actions)]:
            if (kind := getattr(entry, key)) and kind not in side.kinds:
                raise Failed(
                    f"it is registered with {key} = {kind!r}, but the space is {side.text}."
                )
        if (declared := set(entry.offers) & set(CAPABILITIES)) != (
            real := traits.offers & set(CAPABILITIES)
        ):
            raise Failed(
                f"it is registered with offers = {sorted(declared)}, but it offers {sorted(real)}."
            )

    def renders(self) -> None:
        modes = [
            m
            for m in self.task.env.metadata.get("render_modes") or ()
            if m in ("rgb_array", "ansi")
        ]
        if not modes:
            raise Skipped("it declares neither rgb_array nor ansi")
        draw_offscreen()
        for mode in modes:
            env = self.task.spare(mode)
            env.reset(seed=self.seed)
            frame: Any = env.render()
            env.close()
            picture = (
                isinstance(frame, np.ndarray)
                and frame.dtype == np.uint8
                and frame.shape[2:] == (3,)
            )
            if not (picture if mode == "rgb_array" else isinstance(frame, str)):
                form = (
                    "a uint8 array of shape (height, width, 3)" if mode == "rgb_array" else "text"
                )
                raise Failed(f"in the mode {mode}, render gives {show(frame)} and not {form}.")


def _holds_non_finite(observation: Any) -> bool:
    arrays: list[Any] = []
    each(lambda part: arrays.append(np.asarray(part)), observation)
    return any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in arrays)
