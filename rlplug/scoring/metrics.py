"""The further numbers of a score: those of the environment, the agent and the hooks."""

import math
from typing import Any

import numpy as np

from rlplug.core.capabilities import Measures
from rlplug.errors import log
from rlplug.registry.hooks import Hooks
from rlplug.scoring.player import Player
from rlplug.scoring.score import KEYS


def metrics_of(player: Player, hooks: Hooks, seed: int, quick: bool) -> dict[str, Any]:
    further: dict[str, Any] = {}
    agent = player.agent
    answers = hooks.call("rlplug_metrics", agent=agent, task=agent.task)
    measures, act = player.task.get(Measures), player.policy(np.random.default_rng(seed))
    measured = measures.of_policy(lambda seen: act(seen, None), seed, quick) if measures else {}
    for answer in [measured, player.guarded("metrics", agent.metrics), *answers]:
        try:
            numbers = {str(name): float(value) for name, value in answer.items()}
        except (AttributeError, TypeError, ValueError):
            log.warning("rlplug_metrics must return names and numbers, not %r.", answer)
            continue
        further = {
            n: value if math.isfinite(value) else None for n, value in numbers.items()
        } | further
    for name in further.keys() & {*KEYS, "total", "event"}:
        log.warning("rlplug_metrics may not replace %r.", name)
        del further[name]
    if measures and not quick:
        further["baselines"] = {
            name: {key: float(value) for key, value in row.items()}
            for name, row in measures.baselines(seed).items()
        }
    return further
