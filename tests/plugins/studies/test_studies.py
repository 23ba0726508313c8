import json
from pathlib import Path

import pytest
from PIL import Image

import rlplug
from support import cli, cli_json, mostly_slow, write

NAMES = [row["name"] for row in rlplug.list("studies")["studies"]]
EXACT = ("gridworld-values", "divergence", "fixed-points", "cliff")


@pytest.mark.parametrize("name", mostly_slow(NAMES, EXACT))
def test_a_study_reproduces_its_claims(name):
    done = cli(f"study {name} --out out --json")
    result = json.loads(done.stdout)
    assert [row for row in result["checks"] if not row["ok"]] == []
    assert done.exit_code == 0
    assert json.loads(Path("out/data.json").read_text())["checks"] == result["checks"]
    assert Image.open("out/figure.png").width > 600


def test_a_third_partys_claim_that_fails_is_reported():
    write(
        "paper.py",
        """
        import numpy as np
        import rlplug

        def reproduce(study):
            run = study.train("value-iteration", "gridworld")
            value, within = study.score(run).value, np.float64(0.5)
            study.expect("the maze's optimum", value, -17, "a paper", within=within)

        @rlplug.hookimpl
        def rlplug_register(registry):
            registry.study("paper", reproduce)
    """,
    )
    (row,) = cli_json("study paper --plugin paper.py", status=1)["checks"]
    assert (row["measured"], row["expected"], row["ok"]) == (pytest.approx(-18), -17, False)
    assert "DISAGREES" in cli("study paper --plugin paper.py").stdout
