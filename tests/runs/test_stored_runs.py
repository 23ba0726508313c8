"""Runs of format 1, one for each kind of agent.

They are never made again: releases must open them.
"""

import json
import shutil
from pathlib import Path

import pytest

import rlplug

STORED = sorted(Path(__file__).with_name("format_1").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_opens_whole_and_goes_on(stored):
    then = json.loads((shutil.copytree(stored, Path("run")) / "result.json").read_text())
    now = rlplug.eval("run")
    assert (now.fingerprint, now.steps) == (then["fingerprint"], then["steps"])
    assert now.value == pytest.approx(then["value"], rel=1e-3)
    assert rlplug.load("run").curve[-1]["value"] == then["value"]
    if then["steps"]:
        longer = rlplug.resume("run", steps=2 * then["steps"])
        assert longer.steps >= 2 * then["steps"]
        assert longer.resumed_exactly
