import json
import shutil
from pathlib import Path

import pytest

import rlplug
from rlplug.runs.storage.spec import sealed
from support import EXAMPLES, SHOP, cli, cli_json, shell, write

MARKS = "open('executed', 'w').close()\n"


@pytest.fixture
def strangers_run(monkeypatch, tmp_path):
    write("theirs/shop.py", MARKS + SHOP)
    result = json.loads(shell("train sarsa theirs/shop.py --steps 500 --out run --json").stdout)
    Path("executed").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    return result


def test_a_strangers_code_runs_only_when_it_is_named(strangers_run):
    for command in (
        "eval run",
        "resume run --steps 900",
        "render run -o x.gif",
        "export run -o x.csv",
        "plot run --policy -o x.png",
        "train td-prediction gridworld --set policy=run",
    ):
        done = cli(command)
        assert done.exit_code == 2
        assert "--plugin run/inputs/1/shop.py" in done.stderr
    assert cli("plot run -o curve.png").exit_code == 0
    assert not Path("executed").exists()
    assert cli_json("eval run --plugin run/inputs/1/shop.py") == strangers_run


@pytest.mark.parametrize(
    "change",
    [
        {"env_target": "evil:Env"},
        {"env_target": "evil:Env-v0"},
        {"agent_target": "evil:A"},
        {"plugins": ["evil"]},
        {"plugins": ["evil.py"]},
        {"agent_target": "evil.py:A"},
        {"registries": ["evil.toml"]},
    ],
    ids=str,
)
def test_a_crafted_spec_imports_nothing(change, monkeypatch):
    cli("train random gridworld --out run")
    write("evil.py", MARKS)
    write("evil.toml", 'hooks = ["evil"]')
    monkeypatch.syspath_prepend(Path.cwd())
    spec = json.loads(Path("run/run.json").read_text())
    del spec["checksum"]
    write("run/run.json", sealed(spec | change))
    for name in ("state.npz", "result.json", "metrics.jsonl"):
        Path("run", name).unlink()
    assert "not trained with" in cli("resume run").stderr
    assert not Path("executed").exists()


def test_ones_own_run_needs_nothing_but_its_folder():
    write("mine/prices.py", "SALE = 3.0")
    write("mine/shop.py", "import prices\n" + SHOP.replace("3.0 * sold", "prices.SALE * sold"))
    shutil.copy(EXAMPLES / "hysteretic.py", "mine")
    result = json.loads(
        shell(
            "train hysteretic mine/shop.py --plugin mine/hysteretic.py --steps 500 --out run --json"
        ).stdout
    )
    shutil.rmtree("mine")
    shutil.move("run", "moved")
    assert json.loads(shell("eval moved --json").stdout) == result | {"run": "moved"}


def test_a_changed_file_is_reported_and_the_stored_one_is_used():
    write("shop.py", SHOP)
    result = cli_json("train sarsa shop.py --steps 500 --out run")
    write("shop.py", SHOP.replace("3.0 * sold", "30.0 * sold"))
    done = cli("eval run --json")
    assert "shop.py has changed" in done.stderr
    assert json.loads(done.stdout) == result
    assert cli_json("eval run --plugin shop.py")["return"] > 5 * result["return"]


def test_a_run_that_is_resumed_with_a_changed_file_keeps_both_versions(monkeypatch, tmp_path):
    write("shop.py", SHOP)
    first = cli_json("train sarsa shop.py --steps 500 --out run")
    write("shop.py", SHOP.replace("3.0 * sold", "30.0 * sold"))
    result = cli_json("resume run --plugin shop.py --steps 900")
    Path("shop.py").unlink()
    assert cli_json("eval run") == result
    assert result["resumed_exactly"] is False
    assert cli_json("resume run --steps 1200")["return"] > 5 * first["return"]
    assert Path("run/inputs/1/shop.py").read_text() == SHOP
    assert [c["steps"] for c in json.loads(Path("run/changes.json").read_text())["changes"]] == [
        500
    ]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    assert "--plugin run/inputs/2/shop.py" in cli("eval run").stderr


def test_a_run_keeps_the_data_files_that_it_read():
    shutil.copy(EXAMPLES / "machine.csv", ".")
    result = rlplug.train("q-learning", "machine.csv", steps=5000)
    Path("machine.csv").unlink()
    assert rlplug.eval(result.run) == result
