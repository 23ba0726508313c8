"""A comparison's scores in words, for the page and the terminal alike."""

from collections.abc import Mapping
from typing import Any

METRIC_NAMES = {
    "gap": "gap to the optimum",
    "return": "return",
    "value_rmse": "error of the values",
    "return_rmse": "error in predicting the returns",
}


def score_text(score: float | None, metric: str) -> str:
    if score is None:
        return "-"
    return f"{score:.2%}" if metric == "gap" else f"{score:.4g}"


def interval_text(row: Mapping[str, Any]) -> str:
    low, high = (score_text(end, row["metric"]) for end in row["ci"])
    return "-" if row["ci"][0] is None else f"{low} to {high}"
