import os
import subprocess
import sys
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Hundreds of tests start a process, and each would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# With a core for each test process, `compare` starts one worker there unless it is told otherwise.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})

pytest_plugins = ["rlplug.testing.fixtures"]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def rotation():
    """The number of commits, so that any three in a row run every sampled case."""
    if given := os.environ.get("SAMPLE"):
        return int(given)
    with suppress(OSError, subprocess.CalledProcessError):
        asked = ["git", "log", "--format=%H"]
        log = subprocess.run(asked, cwd=Path(__file__).parent, capture_output=True, check=True)
        commits = log.stdout.split()
        return len(commits) if len(commits) > 1 else int(commits[0], 16)  # A shallow clone.
    return 0


def pytest_report_header():
    return f"sampled cases: SAMPLE={rotation() % 3}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A checksum orders the cases, since a stride could skip one value of a parameter."""
    cases, third = defaultdict(list), rotation()
    for item in items:
        if item.get_closest_marker("sampled") and not item.get_closest_marker("slow"):
            cases[item.path, item.originalname].append(item)
    for found in cases.values():
        found.sort(key=lambda item: zlib.crc32(item.name.encode()))
        for place, item in enumerate(found):
            if (place - third) % min(3, len(found)):
                item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Each test has its own working directory, and its own list of trusted code.

    A search for an optimum takes seconds, so a test that wants one asks for `searching`.
    """
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("RLPLUG_OPTIMUM_SECONDS", "0")


@pytest.fixture
def searching(monkeypatch):
    monkeypatch.delenv("RLPLUG_OPTIMUM_SECONDS")
