"""A comparison's scores in words, for the page and the terminal alike."""

from collections.abc import Mapping
from typing import Any

METRIC_NAMES = {
    "gap": "gap to the optimum",
    "shortfall": "shortfall from the optimum",
    "value": "value (discounted return)",
    "return": "return",
    "regret": "regret of training so far",
    "training_reward": "reward earned while training",
    "value_rmse": "error of the values",
    "return_rmse": "error in predicting the returns",
}
NEVER_ENDS = "endless"


def name_of_score(key: str, average: bool = False) -> str:
    return "reward per step" if average and key == "value" else METRIC_NAMES.get(key, key)


def score_text(score: float | None, metric: str, missing: str = "-") -> str:
    if score is None:
        return missing
    return f"{score:.2%}" if metric == "gap" else f"{score:.4g}"


def iqm_text(row: Mapping[str, Any]) -> str:
    return score_text(row["iqm"], row["metric"], NEVER_ENDS if row["runs"] else "-")


def interval_text(row: Mapping[str, Any]) -> str:
    low, high = (score_text(end, row["metric"], NEVER_ENDS) for end in row["ci"])
    return "-" if row["ci"] == [None, None] else f"{low} to {high}"
