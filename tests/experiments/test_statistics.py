import numpy as np
import pytest

from rlplug.experiments import statistics


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert statistics.interquartile_mean([100, 1, 2, 3, 4, -50, 5, 6]) == 3.5
    assert statistics.interquartile_mean([1, 2, 6]) == 3


def test_the_chance_of_beating_counts_pairs_and_splits_ties():
    assert statistics.chance_of_beating([1, 2, 3], [0, 2, 4])[0] == pytest.approx(4.5 / 9)
    assert statistics.chance_of_beating([6, 7, 8, 9, 10], [1, 2, 3, 4, 5]) == pytest.approx(
        (1, 2 / 252)
    )
    assert statistics.chance_of_beating([0.3], [0.1 + 0.2]) == (0.5, 1)


@pytest.mark.parametrize("seeds", [5, 20])
@pytest.mark.parametrize(
    ("draw", "truth"), [("standard_normal", 0.0), ("standard_exponential", 0.7384)]
)
def test_the_interval_covers_about_95_percent(seeds, draw, truth, monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 1000)
    samples = getattr(np.random.default_rng(0), draw)((300, seeds))
    covered = [
        low <= truth <= high for low, high in (statistics.interval(row.tolist()) for row in samples)
    ]
    assert 0.89 < np.mean(covered) < 0.99
