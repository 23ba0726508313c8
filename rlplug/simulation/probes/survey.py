"""What a short spell of random play shows of a task, for settings to derive from."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rlplug.core.capabilities import Env
from rlplug.core.spaces import as_bytes
from rlplug.core.state import seeded_globals
from rlplug.core.statistics import growth_rate
from rlplug.errors import RunError
from rlplug.simulation.envs.random_play import probe_copy, random_play
from rlplug.simulation.form import Form

BUDGET_SHARE = 0.02
MOST_STEPS = ((1.0, 0), (0.1, 40), (0.01, 400), (0.0, 2000))
"""From how many seconds a step, how many."""
TRIED_ACTIONS = 8
"""Of those that are not finite. Each recurs, so that its own cost can be told from a prize."""
RARE = 200
"""Rewards are sparse if fewer than one step in this many tells anything."""


@dataclass(frozen=True)
class Survey:
    steps: int = 0
    episodes: int = 0
    """Those that were played to their end or their limit."""
    mean_reward: float = 0.0
    rewards_vary: bool = False
    ends: bool = False
    """Whether an episode terminated."""
    length: int | None = None
    """The steps after which each of several episodes terminated, if it was always the same."""
    cut_at: int | None = None
    """Likewise, those after which each was truncated."""
    sparse: bool = False
    """Whether nearly every reward was the usual one for its action, whatever the state."""
    growth: float = 0.0
    """The rate a step at which rewards grew in size, if they did so exponentially."""
    distinct: int = 0
    """How many different observations there were."""


def survey_steps(budget: int, step_seconds: float) -> int:
    most = next(steps for least, steps in MOST_STEPS if step_seconds >= least)
    return min(int(BUDGET_SHARE * budget), most)


def survey_of(steps: int, form: Form, env: Env) -> Survey:
    """A fault is for training to report."""
    single = probe_copy(form, env, 1)
    by_action: defaultdict[int | None, Counter[float]] = defaultdict(Counter)
    rewards, lengths, seen, ends, telling = [], [], set(), False, 0
    longest: list[float] = []
    with seeded_globals(0), suppress(RunError):
        for observation, reward, terminated, _, choice in islice(
            random_play(single, 0, TRIED_ACTIONS), steps
        ):
            seen.add(hash(as_bytes(observation)))
            rewards.append(reward)
            if single.elapsed > len(longest):
                longest = rewards[-single.elapsed :]
            if terminated:  # An end that pays nothing, where nothing was paid, tells nothing.
                ends, telling = True, telling + any(rewards[-2:])
            else:
                by_action[choice][reward] += 1
            if not single.running:
                lengths.append(single.elapsed if terminated else -single.elapsed)
    if not rewards:
        return Survey()
    telling += sum(paid.total() - max(paid.values()) for paid in by_action.values())
    always = lengths[0] if len(lengths) > 1 and len(set(lengths)) == 1 else 0
    recurring = len(rewards) >= max(2 * RARE, 5 * len(by_action))
    return Survey(
        steps=len(rewards),
        episodes=len(lengths),
        mean_reward=float(np.mean(rewards)),
        rewards_vary=min(rewards) < max(rewards),
        ends=ends,
        length=always if always > 0 else None,
        cut_at=-always if always < 0 else None,
        sparse=recurring and telling * RARE < len(rewards),
        growth=growth_rate(np.array(longest)),
        distinct=len(seen),
    )
