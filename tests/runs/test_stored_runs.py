"""Runs of formats 1 and 2, one for each kind of agent.

They are never made again: releases must open them.
"""

import json
import shutil
from pathlib import Path

import pytest

import rlplug

STORED = sorted(Path(__file__).parent.glob("format_*/*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_opens_whole_and_goes_on(stored, monkeypatch):
    then = json.loads((shutil.copytree(stored, Path("run")) / "result.json").read_text())
    trusted = {"plugins": list(Path("run").glob("inputs/*/*.py"))}
    if stored.name == "searched":
        monkeypatch.delenv("RLPLUG_OPTIMUM_SECONDS")
    now = rlplug.eval("run", **trusted)
    assert (now.fingerprint, now.steps) == (then["fingerprint"], then["steps"])
    assert now.value == pytest.approx(then["value"], rel=1e-3)
    assert now.at_horizon == then["at_horizon"]
    assert rlplug.load("run", **trusted).curve[-1]["value"] == then["value"]
    if then["steps"]:
        longer = rlplug.resume("run", steps=2 * then["steps"], **trusted)
        assert longer.steps >= 2 * then["steps"]
        # The shop does not say which attributes hold its episode.
        assert longer.resumed_exactly == (stored.name != "truncating")
