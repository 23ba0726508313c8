"""Plays a policy in fresh instances of the real environment, and says what it earns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import rlplug
from rlplug import Floats, Ints
from rlplug_solvers.layout import Port
from rlplug_solvers.noise import Scenarios
from rlplug_solvers.problem import REPLICAS, Problem, Visits
from rlplug_solvers.relevance import audit
from rlplug_solvers.signals import Endless, Restart, Unsuited
from rlplug_solvers.work import EPISODE_STEP, ROUND

LANES, MAX_EPISODES, AUDITED_LANES, AUDITED_STEPS = 32, 4096, 2, 2000
LAST_WEIGHT = 0.01
"""Where the discount has fallen to this, the policy's own values stand for the rest."""
COVERAGE = 3.0
"""Standard errors in a stated error. With 7 degrees of freedom, they cover 98 times in 100."""


class Policy(Protocol):
    def act(self, states: Floats, times: Ints) -> Floats: ...

    def values(self, states: Floats, times: Ints) -> Floats:
        """NaN for a state that it does not know."""


@dataclass(frozen=True)
class _Guessing:
    """Gives a state that the policy does not know a usual value. Any would be fair."""

    policy: Policy
    usual: float

    def act(self, states: Floats, times: Ints) -> Floats:
        return self.policy.act(states, times)

    def values(self, states: Floats, times: Ints) -> Floats:
        return np.nan_to_num(self.policy.values(states, times), nan=self.usual)


@dataclass(frozen=True)
class Episodes:
    visits: Visits
    number: Ints
    """The episode of each visit."""
    returns: Floats
    """Discounted, up to an episode's last step."""
    unplayed: Floats
    """The discount weight at which each was left; 0 if it ended."""
    last: Floats
    """The state in which it was."""


@dataclass(frozen=True)
class Trial:
    value: float
    """NaN if some episode goes on losing for ever."""
    error: float
    predicted: float
    """What the policy's own values say."""
    scale: float
    """The size of the value or, where gains and losses cancel, a tenth of theirs."""
    visits: Visits
    weights: Floats
    strangers: Floats
    """States that came up, and for which the policy has no value."""
    spread: float
    """That of one episode's value, with the rare events that were sampled."""


class Stage:
    """The real instances. Nothing of theirs is set."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._sim = problem, problem.sim
        lanes = 1 if problem.one_start and not problem.noisy else LANES
        lanes = min(lanes, self._sim.inquiry.most_copies)
        self._envs = [self._sim.inquiry.make_env(lane) for lane in range(lanes)]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def play(
        self,
        act: Callable[[Floats, Ints], Floats],
        steps: int,
        depth: int,
        rng: np.random.Generator,
        lanes: int,
        first: int = 0,
    ) -> Episodes:
        """Episodes for about that many steps. Those from the number 0 on are the same each time."""
        waves: list[Episodes] = []
        envs, audited, played, taken = self._envs[:lanes], AUDITED_STEPS * bool(first), 0, 0
        varies = self._problem.noisy or not self._problem.one_start
        while not waves or (
            varies and played < MAX_EPISODES and (taken < steps or played < min(REPLICAS, lanes))
        ):
            try:
                wave, rows, actions = self._wave(
                    envs, act, depth, first + played, audited < AUDITED_STEPS
                )
            except rlplug.RunError as error:
                raise Unsuited(
                    f"the policy that was found meets an error: {error}".rstrip(".")
                ) from None
            audit(self._problem, rows, actions, rng)
            waves.append(wave)
            audited = audited + len(rows)
            played = played + len(envs)
            taken = taken + len(wave.visits)
        parts = zip(*((w.number, w.returns, w.unplayed, w.last) for w in waves), strict=True)
        episodes = Episodes(Visits.joined([w.visits for w in waves]), *map(np.concatenate, parts))
        if not first and _runs_away(self._problem.gamma, episodes, depth):
            raise Unsuited("the best policy that was found lets the plant run away")
        return episodes

    def _wave(
        self,
        envs: list[Any],
        act: Callable[[Floats, Ints], Floats],
        depth: int,
        first: int,
        audited: bool,
    ) -> tuple[Episodes, Floats, Floats]:
        problem, sim = self._problem, self._sim
        for lane, env in enumerate(envs):
            env.reset(seed=None if first else sim.inquiry.seed * 1000 + lane)
        ports = [Port(sim.layout, env.env, problem.columns) for env in envs]
        watched = [Port(sim.layout, env.env) for env in envs[: AUDITED_LANES * audited]]
        constants = [sim.watch.constants(env.env) for env in envs[: len(watched)]]
        live, returns, unplayed = np.arange(len(envs)), np.zeros(len(envs)), np.zeros(len(envs))
        visits, numbers, peeked, taken = [], [], [], []
        for time in range(depth):
            sim.work.spend(2 * ROUND + len(live) * (sim.step_seconds + EPISODE_STEP))
            states, times = ports[0].rows([ports[n].peek() for n in live]), np.full(len(live), time)
            seen = np.array([sim.observations.row(envs[n].observation) for n in live])
            actions = act(seen, times)
            for place in np.flatnonzero(live < len(watched)):
                peeked.append(watched[live[place]].peek())
                taken.append(actions[place])
            outcomes = [
                envs[n].step(one)[1:3]
                for n, one in zip(live, sim.actions.each(actions), strict=True)
            ]
            rewards, ended = map(np.array, zip(*outcomes, strict=True))
            ended |= time + 1 == problem.steps
            ended |= [envs[n].gave_up and not sim.inquiry.endless for n in live]
            visits.append(Visits(states, times, seen, actions, rewards, ended))
            numbers.append(live + first)
            returns[live] += problem.gamma**time * rewards
            unplayed[live] = problem.gamma ** (time + 1) * ~ended
            if not (live := live[~ended]).size:
                break
        last = np.zeros((len(envs), len(problem.columns)))
        last[live] = ports[0].rows([ports[n].peek() for n in live])
        if any(
            sim.watch.compare(before, env.env) for before, env in zip(constants, envs, strict=False)
        ):
            raise Restart
        episodes = Episodes(Visits.joined(visits), np.concatenate(numbers), returns, unplayed, last)
        rows = Port(sim.layout, sim.env).rows(peeked)
        return episodes, rows, np.reshape(taken, (len(rows), sim.actions.size))


def _runs_away(gamma: float, played: Episodes, depth: int) -> bool:
    visits = played.visits
    sizes = np.bincount(4 * visits.times // depth, gamma**visits.times * np.abs(visits.rewards), 4)
    return bool(
        played.unplayed.any()
        and gamma**depth <= LAST_WEIGHT
        and rlplug.diverges(sizes.astype(np.float64))
    )


def run_trial(
    problem: Problem,
    stage: Stage,
    policy: Policy,
    sight: Callable[[Floats, Ints], Floats],
    steps: int,
    rng: np.random.Generator,
) -> Trial:
    """The value is that which the policy predicts, plus the amount by which the steps surprise it.

    That holds whatever its values are. Good ones only make the error small.
    """

    def act(seen: Floats, times: Ints) -> Floats:
        return policy.act(sight(seen, times), times)

    sim, depth = problem.sim, problem.depth(LAST_WEIGHT)
    steps, lanes = sim.afford(steps, 0.15), max(sim.afford(LANES * depth, 0.1) // depth, REPLICAS)
    played = stage.play(act, steps // 4, depth, rng, lanes)
    visits, count = played.visits, len(played.returns)
    weights = problem.gamma**visits.times / count
    at_starts = policy.values(problem.start_states, np.zeros(len(problem.start_states), int))
    predicted = at_starts.reshape(REPLICAS, -1).mean(axis=1)
    size = 0.1 * float(weights @ np.abs(visits.rewards))
    strangers = visits.states[np.isnan(policy.values(visits.states, visits.times))]
    policy = _Guessing(policy, float(predicted.mean()))
    to_come = _surprises_to_come(problem, policy, played)
    surprise, error = _mean_and_error(to_come[0])
    spread = 0.0
    if problem.noisy and count >= REPLICAS and math.isfinite(surprise):
        closer, spread = _from_single_steps(problem, policy, played, steps, rng)
        rough, rough_error = surprise, error
        surprise, error = _mean_and_error(closer)
        # Rare events may be missing from the episodes, and so from their own error.
        allowed = 5 * math.hypot(max(rough_error, spread / math.sqrt(count)), error)
        if abs(surprise - rough) > allowed + 1e-3 * max(abs(predicted.mean()), size):
            raise Unsuited(
                "real episodes earn otherwise than the steps that were sampled from set states"
            )
    elif error > 1e-4 * max(abs(predicted.mean()), size):
        # Without noise the surprises come early, so that many short episodes tell the most.
        spreads = np.maximum.accumulate(np.ptp(to_come, axis=1)[::-1])[::-1]
        short = int(np.argmax(np.append(spreads <= 0.03 * spreads[0], True)))
        brief = stage.play(act, steps, short, rng, lanes, first=count)
        early = _mean_and_error(_surprises_to_come(problem, policy, brief, True)[0])
        late = _mean_and_error(to_come[min(short, len(to_come) - 1)])
        surprise, error = early[0] + late[0], math.hypot(early[1], late[1])
        later = visits.times >= short
        weights = np.append(problem.gamma**brief.visits.times / len(brief.returns), weights[later])
        visits = Visits.joined([brief.visits, visits[later]])
    value = float(predicted.mean()) + surprise
    error = math.hypot(error, _mean_and_error(predicted)[1])
    # The steps that were not played would have brought surprises too.
    error += played.unplayed.mean() * abs(surprise) / COVERAGE
    scale = max(abs(value), size) if math.isfinite(value) else size
    spread = max(math.hypot(spread, np.nanstd(at_starts)), float(played.returns.std()))
    return Trial(
        value, COVERAGE * error, float(predicted.mean()), scale, visits, weights, strangers, spread
    )


def _surprises_to_come(
    problem: Problem, policy: Policy, played: Episodes, cut: bool = False
) -> Floats:
    """By step and episode: what it went on to earn, less what was predicted, both discounted.

    At γ = 1, an episode that is not `cut` on purpose must end or come to rest.
    """
    visits, going = played.visits, played.unplayed > 0
    length = int(visits.times.max()) + 1
    rewards, values = np.zeros((2, length + 1, len(going)))
    weights, at = problem.gamma**visits.times, (visits.times, played.number - played.number.min())
    rewards[at] = weights * visits.rewards
    values[at] = weights * policy.values(visits.states, visits.times)
    rewards[-1, going] = values[-1, going] = played.unplayed[going] * policy.values(
        played.last[going], np.full(going.sum(), length)
    )
    if problem.gamma == 1 and going.any() and not cut:
        late = rewards[length // 2 : -1, going]
        if late.sum() > 0:
            raise Endless
        # Under noise, a few episodes of any policy are long.
        if not (late.any() and problem.noisy and going.mean() < 0.1):
            rewards[-1, going] = math.nan if late.any() else 0.0
    return np.asarray(np.cumsum(rewards[::-1], axis=0)[::-1] - values)


def _from_single_steps(
    problem: Problem, policy: Policy, played: Episodes, steps: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Each replica's mean surprise, from even noise at its episodes' states.

    With the spread that the surprise of one episode should have.
    """
    noise, gamma = problem.sim.noise, problem.gamma
    count = 2 ** max(int(math.log2(steps / REPLICAS / 2)), 2)
    found, variances = np.zeros(REPLICAS), []
    for replica in range(REPLICAS):
        own = played.visits[played.number % REPLICAS == replica]
        own = own[_by_neighbourhood(own.states)]
        unplayed, weights = played.unplayed[replica::REPLICAS], gamma**own.times
        places = (np.arange(count) + rng.random()) / count * weights.sum()
        # Successive points of an even set are even too, so they go to states that lie close.
        picked = np.searchsorted(np.cumsum(weights), places).clip(max=len(own) - 1)
        at, chance = own[np.tile(picked, 2)], noise.even(count, rng, tails=count >= 64)
        chance = Scenarios.joined(chance, noise.mirrored(chance, rng))
        after = problem.step(at.states, at.times, at.actions, chance)
        if after.failed.any():
            raise Unsuited(
                f"a rare step of the policy that was found fails with {problem.sim.last_error}"
            )
        before = policy.values(at.states, at.times)
        on = ~after.ended & (at.times + 1 != problem.steps)
        later = np.zeros(len(at))
        later[on] = policy.values(after.states[on], at.times[on] + 1)
        surprises = after.rewards + gamma * later - before
        mass = (weights.sum() + (unplayed.sum() / (1 - gamma) if gamma < 1 else 0)) / len(unplayed)
        found[replica] = mass * np.average(surprises, weights=chance.weights)
        variances.append(
            np.hypot.reduce(surprises * np.sqrt(mass * chance.weights / chance.weights.sum()))
        )
    return found, float(np.mean(variances))


def _by_neighbourhood(states: Floats) -> Ints:
    ranks = states[:, :3].argsort(axis=0).argsort(axis=0) / len(states)
    ranks[:, :-1] = np.floor(ranks[:, :-1] * 8)
    return np.lexsort(ranks.T[::-1]) if ranks.size else np.arange(len(states))


def _mean_and_error(samples: Floats) -> tuple[float, float]:
    mean, error = rlplug.mean_and_error(samples)
    return mean, error or 0.0
