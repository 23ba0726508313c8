"""A run's result, and the fingerprint of what it learned."""

import hashlib
import json
from typing import Any

import numpy as np

from rlplug.archive import to_json
from rlplug.core.agent import Agent
from rlplug.core.result import Result
from rlplug.core.state import capture
from rlplug.runs.run import Run
from rlplug.scoring.score import Score


def result_of(run: Run, score: Score, env_changed: bool = False) -> Result:
    spec, scores = run.spec, score.as_dict()
    known = Result(agent=spec.agent, env=spec.env, seed=spec.seed, gamma=spec.gamma)
    known["average"] = spec.average
    known |= {"run": str(run.folder.path), "steps": run.steps, "train_seconds": run.seconds}
    tail = {
        "horizon": scores.get("horizon", run.task.horizon),
        "horizon_is_cap": scores.get("horizon_is_cap", run.task.objective.capped),
        "simulator_calls": run.calls(),
        "engine": run.agent.engine,
        "preset": spec.preset,
        "from_run": spec.origin and spec.origin.model_dump(),
        "chosen_because": spec.chosen_because,
        "policy_step": run.agent.earlier_policy_step(),
        "planned_steps": run.planned_steps,
        "fingerprint": fingerprint(run.agent),
        "resumed_exactly": run.resumed_exactly,
        "env_changed": env_changed or len(run.folder.read_probes()) > 1,
    }
    return Result({**known, **scores, **run.costs(), **tail})


def fingerprint(agent: Agent) -> str:
    return digest_of(agent.parameters())


def digest_of(value: Any) -> str:
    digest = hashlib.sha256()

    def absorb(array: Any) -> str:
        digest.update(np.ascontiguousarray(array).view(np.uint8).data if array.size else b"")
        return f"{array.dtype}{array.shape}"

    tree = to_json(capture(value), absorb)
    digest.update(json.dumps(tree, sort_keys=True).encode())
    return digest.hexdigest()[:16]
