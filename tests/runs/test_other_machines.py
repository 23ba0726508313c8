"""Windows and network drives, as far as they can be simulated."""

import errno
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import rlplug
from rlplug import errors
from rlplug.archive import load_tree, save_tree
from rlplug.runs.storage.spec import Spec, sealed
from support import EXAMPLES, RLPLUG, SHOP, cli, cli_json, write


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve gridworld", "gamma = 1"),
        ("train random gridworld", "gamma = 1"),
        ("info sarsa", "alpha"),
    ],
)
def test_a_result_is_printed_in_any_encoding(encoding, line, words):
    done = subprocess.run(
        [*RLPLUG, *line.split()],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
    )
    assert done.returncode == 0, done.stderr
    assert words in done.stdout.decode(encoding).replace("α", "alpha")


def as_if_made_on_windows(run, home):
    """Its paths become those below `home`, and the originals go."""

    def moved(value):
        if isinstance(value, dict):
            return {key: moved(part) for key, part in value.items()}
        if isinstance(value, list):
            return [moved(part) for part in value]
        if isinstance(value, str) and value.startswith(here := str(Path("mine").absolute())):
            return home + value.removeprefix(here).replace("/", "\\")
        return value

    content = moved(json.loads(Path(run, "run.json").read_text()))
    del content["checksum"]
    write(f"{run}/run.json", sealed(content))
    state = Path(run, "state.npz")
    save_tree(state, load_tree(state) | {"spec": Spec(**content).checksum})
    shutil.rmtree("mine")


@pytest.mark.parametrize("home", [r"C:\Users\A B\mine", r"\\server\share\mine"])
@pytest.mark.parametrize(
    ("problem", "trusted"),
    [
        ("mine/machine.csv", []),
        ("gridworld --env-set layout=mine/rooms.txt", []),
        ("mine/shop.py:MyEnv", ["shop.py", "prices.py"]),
        ("shop --registry mine/r.toml", ["shop.py", "prices.py", "r.toml"]),
    ],
)
def test_a_run_from_windows_opens_with_its_input_files(home, problem, trusted):
    write("mine/prices.py", "SALE = 3.0")
    write("mine/shop.py", "import prices\n" + SHOP.replace("3.0 * sold", "prices.SALE * sold"))
    write("mine/r.toml", '[envs.shop]\ntarget = "shop.py:MyEnv"')
    for name in ("machine.csv", "rooms.txt"):
        shutil.copy(EXAMPLES / name, "mine")
    result = cli_json(f"train sarsa {problem} --steps 3k --episodes 3 --out run")
    as_if_made_on_windows("run", home)
    copies = [next(Path("run/inputs").glob(f"*/{name}")) for name in trusted]
    assert rlplug.eval("run", plugins=copies) == result
    assert rlplug.resume("run", steps=4000, plugins=copies).steps == 4000
    assert not Path("run/changes.json").exists()


def test_a_job_for_a_cluster_holds_no_path_of_this_system():
    from rlplug.experiments.jobs import Series
    from rlplug.registry.user_files import pack
    from rlplug.runs.setup.request import Request

    job = Series(Request("sarsa", EXAMPLES / "machine.csv")).job(Path("out"), "it", 0)
    assert b"pathlib" not in pack(job.brief)


def test_a_file_system_without_locks_is_written_to(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", flock)
    done = cli("train sarsa gridworld --steps 100 --out run")
    assert (done.exit_code, "has no locks" in done.stderr) == (0, True)
    assert rlplug.resume("run", steps=200).steps == 200


def test_a_hint_can_be_pasted():
    cli("train sarsa gridworld --steps 100 --out 'my run'")
    hint = cli("train sarsa gridworld --out 'my run'").stderr.split("`")[1]
    assert cli(shlex.join(shlex.split(hint)[1:])).exit_code == 0


def test_a_hint_on_windows_has_double_quotes(monkeypatch):
    monkeypatch.setattr(errors, "os", type("os", (), {"name": "nt"}))
    assert errors.quoted("resume", r"C:\my runs\a", r"C:\b") == r'resume "C:\my runs\a" C:\b'
