import errno
import importlib
import os
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.caching import Cache, IndexDataCacheFile

import rlplug_kernels.cache
from rlplug_kernels.cache import keep_on_disk
from rlplug_tabular.rule_digest import digest_of
from support import python


def doubled(x):
    return 2 * x


def full(*_):
    raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))


def comes_from_disk(x=21):
    keep_on_disk(kernel := numba.njit(doubled))
    assert kernel(x) == 2 * x
    return bool(kernel.stats.cache_hits)


def zeroed_in_the_middle(content):
    return content[:300] + bytes(len(content[300:-300])) + content[300:][-300:]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        *((suffix, lambda _: b"") for suffix in ("nbi", "nbc")),
        *((suffix, lambda content: content[:-20]) for suffix in ("nbi", "nbc")),
        ("nbi", lambda _: b"not a pickle"),
        ("nbc", zeroed_in_the_middle),
    ],
)
def test_a_damaged_cache_heals(suffix, damage):
    assert [comes_from_disk(), comes_from_disk()] == [False, True]
    (path,) = Path("cache").rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [comes_from_disk(), comes_from_disk()] == [False, True]


@pytest.mark.parametrize("damaged", [False, True])
def test_a_full_quota_only_costs_the_cache(damaged, monkeypatch):
    if damaged:
        comes_from_disk()
        next(Path("cache").rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert [comes_from_disk(), comes_from_disk()] == [False, False]


@pytest.mark.parametrize("other", ["signature", "version", "source"])
def test_an_index_whose_data_was_not_written_leads_to_no_older_kernel(other, monkeypatch):
    comes_from_disk()
    x, setup = 0.25 if other == "signature" else 21, IndexDataCacheFile.__init__
    if other == "signature":
        next(Path("cache").rglob("*.nbi")).unlink()
    elif other == "version":
        monkeypatch.setattr(numba, "__version__", "0.0")
    else:
        monkeypatch.setattr(
            IndexDataCacheFile, "__init__", lambda self, **k: setup(self, **k | {"source_stamp": 0})
        )
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        comes_from_disk(x)
    assert [comes_from_disk(x), comes_from_disk(x)] == [False, True]


@pytest.mark.parametrize(
    "move",
    [
        lambda patch: patch.setitem(sys.modules, "numba.core.caching", None),
        lambda patch: patch.delattr("numba.core.serialize.dumps"),
        lambda patch: patch.setattr(Cache, "__init__", lambda self: None),
        lambda patch: patch.setattr(IndexDataCacheFile, "__init__", lambda self, **_: None),
        lambda patch: patch.delattr(Cache, "_load_overload"),
        lambda patch: patch.setattr(Cache, "_load_overload", lambda self: None),
        lambda patch: patch.delattr(Cache, "_save_overload"),
        lambda patch: patch.setattr(Cache, "_save_overload", lambda self: None),
    ],
)
def test_a_private_name_that_moves_only_costs_the_cache(move, monkeypatch):
    numba.njit(doubled)(1)  # numba itself imports these names as it first compiles.
    move(monkeypatch)
    importlib.reload(rlplug_kernels.cache)
    assert [comes_from_disk(), comes_from_disk()] == [False, False]


@pytest.mark.slow
def test_training_goes_on_past_an_emptied_cache():
    code = "import rlplug; print(rlplug.train('q-learning', 'gridworld', steps=99).fingerprint)"
    before = python(code, NUMBA_CACHE_DIR="cache")
    files = list(Path("cache").rglob("*.nb?"))
    for path in files:
        path.write_bytes(b"")
    assert python(code, NUMBA_CACHE_DIR="cache") == before
    assert min(path.stat().st_size for path in files) > 0


def test_a_third_partys_rule_is_cached_until_anything_in_it_changes():
    code = """
    import numpy as np, rlplug, types
    from rlplug_tabular import TDAgent
    {setting}

    class Scaled(TDAgent):
        @staticmethod
        def target(reward, discount, q_next):
            return {factor} * reward

    run = rlplug.train(Scaled, "gridworld", steps=200, settings=dict(alpha=1), episodes=1).run
    print(rlplug.load(run, agent=Scaled).agent.action_values(np.arange(9)).min())
    """

    def learned(setting, factor="SCALE"):
        done = python(code.format(setting=setting, factor=factor), NUMBA_CACHE_DIR="cache")
        return float(done), {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*.nbc")}

    first = learned("SCALE = 2.0")
    assert (first[0], len(first[1])) == (-2, 1)
    assert learned("SCALE = 2.0") == first
    assert learned("SCALE = 3.0")[0] == -3


def test_a_rule_that_reads_a_module_of_the_users_is_not_cached():
    def digest(value):
        return digest_of(eval("lambda reward: reward * value", {"value": value}))

    assert digest(os) is None
    assert digest(doubled) is None
    known = [digest(x) for x in (1, 1.0, True, (1, 2), np.ones(2), np.zeros(2), np, np.exp, np.log)]
    assert len(set(known) - {None}) == len(known)
