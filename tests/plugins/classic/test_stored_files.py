"""Runs of format 1 on files that are refused now. They are never made again."""

import json
import shutil
from pathlib import Path

import pytest

import rlplug
from rlplug_classic.table_options import TableOptions

STORED = sorted(Path(__file__).with_name("format_1").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_run_opens_as_the_problem_that_it_was_trained_on(stored):
    then = json.loads((shutil.copytree(stored, Path("run")) / "result.json").read_text())
    with pytest.raises(rlplug.InputError, match=r"line \d"):
        rlplug.solve(next(Path("run/inputs").glob("*/*")))
    now = rlplug.eval("run")
    assert now.fingerprint == then["fingerprint"]
    # Format 1 gave a cut value for a policy that never ends.
    value = now["return"] if now.unfinished else now.value
    assert (value, now.optimum) == pytest.approx((then["value"], then["optimum"]))
    assert rlplug.resume("run", steps=2 * then["steps"]).steps == 2 * then["steps"]


@pytest.mark.parametrize(("stored", "start"), [("Î²", "β"), ("é", "é"), ("β", "β"), (None, None)])
def test_a_start_that_was_misread_is_respelled(stored, start):
    assert TableOptions.upgraded({"start": stored}, 1)["start"] == start
