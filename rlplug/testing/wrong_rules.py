"""Recognises a wrong update rule by the values at which it would settle."""

from collections.abc import Callable

import numpy as np

from rlplug.mdp.arrays import Floats
from rlplug.testing.puzzle_env import Problem

Rule = Callable[[Floats], Floats]
"""From a table of action values to the table of its expected targets."""
SWEEPS = 200
_UNDISCOUNTED = (
    'the target leaves out the discount. If that is meant, declare `objective = "average"`'
)


def settled(problem: Problem, rule: Rule) -> Floats:
    """The best value of each judged state, once the rule has converged."""
    table = np.zeros((problem.model.n_states, problem.model.n_actions))
    for _ in range(SWEEPS):
        table = rule(table)
    return np.asarray(table.max(axis=1)[problem.states])


def exact_values(problem: Problem) -> Floats:
    return settled(problem, _discounting(problem, problem.gamma))


def best_match(problem: Problem, learned: Floats, tolerance: float) -> str | None:
    """The wrong rule that gives these values within `tolerance`, if the right one does not."""

    def distance(values: Floats) -> float:
        return float(np.sqrt(np.mean((values - learned) ** 2)))

    misses = {words: distance(settled(problem, rule)) for words, rule in _rules(problem).items()}
    words = min(misses, key=misses.__getitem__)
    return words if misses[words] < min(tolerance, distance(exact_values(problem)) / 3) else None


def _discounting(problem: Problem, gamma: float) -> Rule:
    return lambda q: problem.model.action_values(q.max(axis=1), gamma)


def _rules(problem: Problem) -> dict[str, Rule]:
    gamma, targets = problem.gamma, problem.model.action_values
    rewards = targets(np.zeros(problem.model.n_states), gamma)
    going_on = targets(np.ones(problem.model.n_states), gamma) - rewards
    return {
        "its discount is near 1, and not task.gamma": _discounting(problem, 0.99),
        _UNDISCOUNTED: _discounting(problem, 1.0),
        "the discount is applied twice": _discounting(problem, gamma**2),
        "the target leaves out the next state's value": _discounting(problem, 0.0),
        "the next state's value is subtracted from the reward": _discounting(problem, -gamma),
        "the reward has the wrong sign": lambda q: targets(q.max(axis=1), gamma) - 2 * rewards,
        "the target uses the state s in place of the next state s′": lambda q: (
            rewards + going_on * q.max(axis=1, keepdims=True)
        ),
        "the target uses the mean of Q[s′] in place of its maximum": lambda q: targets(
            q.mean(axis=1), gamma
        ),
        "the target uses the minimum of Q[s′] in place of its maximum": lambda q: targets(
            q.min(axis=1), gamma
        ),
        "the target uses Q[s′, a], with the action a that was just taken": lambda q: np.stack(
            [targets(column, gamma)[:, action] for action, column in enumerate(q.T)], axis=1
        ),
    }
