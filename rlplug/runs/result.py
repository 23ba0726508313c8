"""What the commands return."""

import hashlib
import json
from typing import Any

import numpy as np

from rlplug.archive import to_json
from rlplug.core.agent import Agent
from rlplug.core.state import capture
from rlplug.runs.run import Run

PREDICTION_ERRORS = ("value_rmse", "return_rmse")
"""What a predictor is judged by, the better measure first."""
SCORES = (
    "return",
    "return_se",
    "value",
    "value_se",
    "optimum",
    "gap",
    "gap_se",
    "shortfall",
    "unfinished",
    "contradicted",
    *PREDICTION_ERRORS,
    "estimate",
    "length",
    "truncated",
)
_WHAT_RAN = ("agent", "env", "seed", "gamma", "run", "steps", "planned_steps", "train_seconds")
_HOW_SCORED = ("exact", "at_horizon", "episodes", "horizon", "horizon_is_cap")
KEYS = (
    *_WHAT_RAN,
    *SCORES,
    *_HOW_SCORED,
    "engine",
    "fingerprint",
    "resumed_exactly",
    "env_changed",
    "baselines",
)
"""The keys of a run's result. Any others come from the metrics hook."""


class Result(dict[str, Any]):
    """What `--json` prints. Keys are attributes too: `result.gap`, and `result["return"]`."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def result_of(run: Run, scores: dict[str, Any]) -> Result:
    spec = run.spec
    known = Result(agent=spec.agent, env=spec.env, seed=spec.seed, gamma=spec.gamma)
    known |= {"run": str(run.folder.path), "steps": run.steps, "train_seconds": run.seconds}
    tail = {
        "horizon": spec.horizon,
        "horizon_is_cap": run.task.capped,
        "engine": run.agent.engine,
        "planned_steps": run.planned_steps,
        "fingerprint": fingerprint(run.agent),
        "resumed_exactly": run.resumed_exactly,
        "env_changed": scores.get("env_changed") or len(run.folder.read_probes()) > 1,
    }
    return Result({**known, **scores, **tail})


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
