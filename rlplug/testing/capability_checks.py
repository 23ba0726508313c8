"""Holds what an environment claims against what it does when it is sampled.

A statistical check fails a correct environment about once in a million times.
"""

from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import stats

from rlplug.core.capabilities import Critic, Optimum
from rlplug.core.codec import Codec
from rlplug.core.spaces import show, stack
from rlplug.core.statistics import mean_and_error
from rlplug.learning.policies import uniform_policy
from rlplug.mdp.arrays import Floats
from rlplug.mdp.model import FiniteModel
from rlplug.scoring.estimators.sampled import regret_from
from rlplug.scoring.optimum.sources import right_answer
from rlplug.scoring.pace import exactly
from rlplug.scoring.rollouts import Rollouts
from rlplug.simulation.batches.batch import Batch
from rlplug.simulation.envs.single_env import reward_of
from rlplug.simulation.episodes import Turn
from rlplug.simulation.masks import legal_actions
from rlplug.simulation.task import Task
from rlplug.testing.rollouts import Rollout
from rlplug.testing.verdicts import Failed, Skipped

CHANCE = 1e-6
SIGMAS = 5.5
ENDED = -1


def masks(task: Task, rollout: Rollout) -> None:
    events = [e for e in rollout.events if e.mask is not None and not e.terminated]
    if not events:
        raise Skipped("it gives no masks")
    table = task.mask_table
    for event in events:
        where = f"at step {event.step:,}"
        try:
            legal = legal_actions(event.mask, task.action_space, task.n_actions)
        except ValueError as error:
            raise Failed(f"{where} the mask {show(event.mask)} does not fit: {error}.") from None
        if not legal.any():
            raise Failed(f"{where} the mask leaves no legal action, and the episode goes on.")
        if table and not np.array_equal(own := table[1][table[0].encode(event.observation)], legal):
            raise Failed(
                f"{where} the mask is {show(event.mask)}, but the model's is"
                f" {show(own.astype(int))}."
            )


def model(task: Task, rollout: Rollout) -> None:
    if (found := task.get(FiniteModel)) is None:
        raise Skipped("it offers none")
    observations, actions = Codec.of(task.observation_space), Codec.of(task.action_space)
    if observations is None or actions is None:
        raise Skipped("its observations are not discrete, so they do not tell the state")
    codes = observations.encode_batch(task.state_observations())
    if len(np.unique(codes)) < len(codes):
        raise Skipped("several states look alike")
    state_of = dict(zip(codes.tolist(), range(len(codes)), strict=True))

    def state(event: Any) -> int:
        if event.terminated:
            return ENDED
        if (code := observations.encode(event.observation)) not in state_of:
            raise Failed(
                f"at step {event.step:,} the observation {show(event.observation)} is no state of"
                " the model."
            )
        return state_of[code]

    seen: dict[tuple[int, int], list[tuple[int, float]]] = defaultdict(list)
    for before, after in pairwise(rollout.events):
        if after.action is not None:
            seen[state(before), actions.encode(after.action)].append(
                (state(after), reward_of(after.reward))
            )
    starts = Counter(state(event) for event in rollout.events if event.action is None)
    _compare_counts(found, "an episode starts", starts, dict(enumerate(found.start.tolist())), 1)
    # Rewards that vary for one outcome are noise around the model's.
    noisy = any(
        len({r for s, r in got if s == got[0][0]}) > len(found.outcomes(*pair)) + 2
        for pair, got in seen.items()
    )
    for pair, got in seen.items():
        _compare_pair(found, pair, got, noisy, len(seen))


def _compare_pair(
    model: FiniteModel, pair: tuple[int, int], got: list[tuple[int, float]], noisy: bool, tests: int
) -> None:
    where = f"from state {model.state_label(pair[0])}, action {model.action_label(pair[1])}"
    chances: dict[int, float] = defaultdict(float)
    rewards = defaultdict(list)
    for probability, following, reward, ends in model.outcomes(*pair):
        chances[ENDED if ends else following] += probability
        rewards[ENDED if ends else following].append(reward)
    _compare_counts(model, f"{where} leads", Counter(s for s, _ in got), chances, tests)
    size = max(abs(reward) for some in rewards.values() for reward in some)
    for following, reward in () if noisy else set(got):
        if not np.isclose(rewards[following], reward, rtol=1e-5, atol=1e-7 * size).any():
            raise Failed(
                f"{where} pays {reward:g}, where the model says {rewards[following][0]:g}."
            )
    paid, expected = np.array([r for _, r in got]), model.expected_reward[pair]
    listed = sum(p * (r - expected) ** 2 for p, _, r, _ in model.outcomes(*pair))
    rare = np.ptp([r for some in rewards.values() for r in some]) * 15 / len(paid)
    spread = np.sqrt((paid.var() if noisy else listed) / len(paid))
    if len(paid) >= 50 and abs(paid.mean() - expected) > 7 * spread + rare + 1e-5 * size:
        raise Failed(
            f"{where} pays {paid.mean():.4g} on average, where the model says {expected:.4g}."
        )


def _compare_counts(
    model: FiniteModel, what: str, counts: Counter[int], chances: dict[int, float], tests: int
) -> None:
    states = [
        *counts,
        *(state for state, chance in chances.items() if chance > 0.01 and state not in counts),
    ]
    total, got = counts.total(), np.array([counts[state] for state in states])
    expected = np.minimum([chances.get(state, 0.0) for state in states], 1.0)
    tails = np.minimum(
        stats.binom.cdf(got, total, expected), stats.binom.sf(got - 1, total, expected)
    )
    if tails.min() < CHANCE / (2 * tests * max(len(chances), 1)):
        worst = int(tails.argmin())
        place = (
            "to the end"
            if states[worst] == ENDED
            else f"{'in' if 'starts' in what else 'to'} state {model.state_label(states[worst])}"
        )
        raise Failed(
            f"{what} {place} in {got[worst]:,} of {total:,} tries, where the model's chance is"
            f" {expected[worst]:.4g}."
        )


def critic(task: Task, seed: int) -> None:
    """Under the baseline, r + γV(s') − V(s) must average 0, whatever the state."""
    if (found := task.get(Critic)) is None:
        raise Skipped("it offers none")
    if not found.exact or found.baseline is None:
        raise Skipped("it is declared approximate, or has no baseline action")
    batch, rows = _batch(task, 1000, seed), []
    actions = stack([np.asarray(found.baseline, task.action_space.dtype)] * batch.size)
    for _ in range(min(max(2 * task.horizon, 200), 1000)):
        before = found.values(batch.observations, task.gamma)
        rewards, terminated, truncated = batch.step(actions)
        after = np.where(terminated, 0.0, found.values(batch.observations, task.gamma))
        rows.append([before, rewards + task.gamma * after - before])
        batch.restart(np.flatnonzero(terminated | truncated))
    batch.close()
    values, errors = np.concatenate(rows, axis=1)
    if not np.isfinite(errors).all():
        raise Failed("its values are not all finite.")
    relative = errors / (np.abs(values) + (np.abs(values).mean() or np.abs(errors).max() or 1.0))
    for part in [np.arange(len(values)), *np.array_split(np.argsort(values, kind="stable"), 4)]:
        if _differs_from_zero(relative[part], 1e-6):
            raise Failed(
                f"under the baseline action, r + γV(s') − V(s) averages {errors[part].mean():.3g}"
                f" instead of 0, where V is about {np.median(values[part]):.3g}. If V is only"
                " approximate, set exact = False."
            )


def optimum(task: Task, seed: int) -> None:
    """For any policy, the return plus the sum of regrets must average the optimum."""
    if (found := task.get(Optimum)) is None:
        raise Skipped("it offers none")
    best = found.value(task.gamma)
    if task.get(FiniteModel) and not np.isclose(
        solved := right_answer(task).optimum or 0.0, best, rtol=1e-6, atol=0
    ):
        raise Failed(f"it claims the optimum {best:.8g}, but that of the model is {solved:.8g}.")
    if not found.has_regrets:
        raise Skipped("it gives no regrets")
    of_step = regret_from(found, task.gamma)

    def regret(batch: Batch, turn: Turn) -> Floats:
        regrets = of_step(batch, turn)
        if not regrets.min() >= -1e-6 * max(abs(best), np.abs(regrets).max()):
            raise Failed(f"a regret is {regrets.min():.3g}, but no action can beat the best one.")
        return regrets

    pace = exactly(task, max(min(4000, task.most_copies), 400))
    played = Rollouts(task, partial(uniform_policy, task), pace, seed, regret=regret).play()
    if not played.whole:
        raise Skipped("random episodes do not end")
    rounding = 2e-3 * (abs(best) or np.abs(played.values).mean())
    if _differs_from_zero(played.values + played.regrets - best, rounding):
        raise Failed(
            f"return plus regrets averages {np.mean(played.values + played.regrets):.5g} under"
            f" random actions, but the optimum is said to be {best:.5g}. The value or the regret is"
            " wrong."
        )


def _batch(task: Task, size: int, seed: int) -> Batch:
    return task.make_batch(min(size, task.most_copies), seed)


def _differs_from_zero(samples: Floats, rounding: float) -> bool:
    mean, error = mean_and_error(samples)
    return abs(mean) > SIGMAS * (error or 0.0) + rounding
