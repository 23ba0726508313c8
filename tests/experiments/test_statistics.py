import numpy as np
import pytest
import scipy.stats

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


DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "tiny": lambda rng, shape: rng.exponential(1e-200, shape),
    "succeeds or fails": lambda rng, shape: (rng.random(shape) < 0.35) + rng.normal(0, 0.02, shape),
}


@pytest.mark.parametrize(
    ("draw", "seeds"),
    [(d, n) for d in DRAWS for n in (5, 6, 10, 30) if n > 6 or d != "succeeds or fails"],
)
def test_the_interval_covers_95_percent(draw, seeds):
    rng, trials = np.random.default_rng(0), 600
    truth = scipy.stats.trim_mean(DRAWS[draw](rng, 400_000), 0.25)
    ends = [statistics.interval(row.tolist()) for row in DRAWS[draw](rng, (trials, seeds))]
    covered = np.mean([low <= truth <= high for low, high in ends])
    assert covered > 0.95 - 2 * (0.95 * 0.05 / trials) ** 0.5


def test_the_interval_is_not_needlessly_wide():
    low, high = statistics.interval(np.random.default_rng(0).normal(size=400).tolist())
    assert high - low < 1.5 * 2 * 1.96 / 400**0.5


@pytest.mark.parametrize("seeds", [1, 2, 3, 4])
def test_too_few_seeds_have_no_interval(seeds):
    assert statistics.interval(list(range(seeds))) == (None, None)


def test_an_endless_run_leaves_one_end_of_the_interval_open():
    low, high = statistics.interval([1, 2, 3, 4, np.inf])
    assert (low < 1, high) == (True, None)
