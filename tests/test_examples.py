import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import pytest

import rlplug
from support import EXAMPLES, cli, cli_json, python, shell, write


@pytest.fixture(autouse=True)
def examples_here(own_folders):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)


def pip_install(folder):
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        "site",
        f"./{folder}",
    ]
    subprocess.run(command, check=True, capture_output=True)
    return os.environ | {"PYTHONPATH": str(Path("site").absolute())}


def test_a_plain_class_trains_and_evaluates_in_a_new_process():
    result = cli_json("train q-learning my_env.py:MyEnv --steps 30k")
    assert result["return"] > cli_json("train random my_env.py:MyEnv")["return"] + 5
    assert json.loads(shell(f"eval {result['run']} --json").stdout) == result


@pytest.mark.parametrize(
    "line",
    [
        "hysteretic gridworld --plugin hysteretic.py",
        "cautious.py:Cautious gridworld --steps 200k",
        "q-learning big-lake --registry lakes.toml",
        "q-learning rooms.txt --env-set slip=0.1",
        "sarsa machine.csv",
    ],
)
@pytest.mark.sampled
def test_an_example_reaches_the_optimum(line):
    result = cli_json(f"train {line}")
    assert result["exact"]
    assert result["gap"] < 0.02


def test_the_model_of_blackjack_is_true_to_the_game():
    options = {"env_settings": {"sab": False}, "plugins": "blackjack_model.py"}
    assert {row["name"]: row["status"] for row in rlplug.check("Blackjack-v1", **options).checks}[
        "model"
    ] == "pass"
    result = rlplug.train("value-iteration", "Blackjack-v1", gamma=1, episodes=10_000, **options)
    assert abs(result["return"] - result.optimum) < 4 * result.return_se
    offer = runpy.run_path("blackjack_model.py")["rlplug_capability"]
    for other_rules in ({"sab": True}, {"sab": False, "natural": True}):
        assert offer(gym.make("Blackjack-v1", **other_rules), rlplug.FiniteModel) is None


def test_a_metric_and_a_tracker_follow_a_run():
    result = cli_json("train q-learning gridworld --plugin tracking.py --steps 50k --out run")
    assert 0.5 < result["tried"] < 1
    assert (
        Path("run/tracker.log").read_text().splitlines()[-1]
        == f"50000 {result['gap']} {result['tried']}"
    )


def test_an_experiment_file_compares_an_agent_with_itself():
    assert cli_json("compare step_sizes.toml")["verdicts"][0]["winner"] == "default alpha"


def test_the_installed_example_is_listed_trained_and_made():
    env = pip_install("rlplug-example")
    assert "gambler" in shell("list envs", env=env).stdout
    result = json.loads(shell("train q-learning gambler --json", env=env).stdout)
    assert (result["optimum"], result["gap"]) == (pytest.approx(0.4), pytest.approx(0, abs=0.01))
    assert (
        python(
            "import gymnasium; print(gymnasium.make('rlplug:example/Gambler-v0').reset()[0])", **env
        )
        == "8"
    )


@pytest.mark.parametrize("kind", ["agent", "env"])
@pytest.mark.slow
def test_a_new_package_installs_and_passes_its_own_tests(kind):
    cli_json(f"new {kind} my-first")
    env = pip_install("my-first")
    assert (
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q"], cwd="my-first", capture_output=True
        ).returncode
        == 0
    )
    assert shell("check my-first", env=env).returncode == 0


@pytest.mark.parametrize("kind", ["agent", "env"])
@pytest.mark.sampled
def test_a_new_file_works_as_its_message_says_and_is_never_overwritten(kind):
    for step in cli_json(f"new {kind} first-try --file")["next"]:
        assert cli(step.removeprefix("rlplug ")).exit_code == 0
    Path("first_try.py").write_text("mine")
    assert cli(f"new {kind} first-try --file").exit_code == 2
    assert Path("first_try.py").read_text() == "mine"


def own_lines(source):
    code = re.sub(r'(?s)""".*?"""', "", source)
    return [
        line for line in code.splitlines() if line.strip() and not line.lstrip().startswith("#")
    ]


def test_the_physicists_example_ends_with_its_figures(monkeypatch, capsys):
    source = Path("physicist.py").read_text()
    assert len(own_lines(source)) <= 30
    small, count = re.subn(r"(?m)^(STEPS, SEEDS, ROPES =).*", r'\1 "2k", 1, [5.0]', source)
    assert count == 1
    monkeypatch.setenv("RLPLUG_OPTIMUM_SECONDS", "5")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(rlplug, "train", partial(rlplug.train, episodes=3, eval_every=1000))
    monkeypatch.setattr(rlplug, "compare", partial(rlplug.compare, episodes=3))
    try:
        runpy.run_path(str(write("small.py", small)), run_name="__main__")
    finally:
        sys.modules.pop("crane", None)
    assert "gap to the optimum" in capsys.readouterr().out
    figures = {"learning.pdf", "policy.pdf", "sweep.pdf", "robustness.pdf"}
    assert {path.name for path in Path("paper").iterdir()} == {*figures, "trajectories.csv"}


def test_the_teachers_notebook_executes_and_shows_tables_and_figures():
    import nbclient
    import nbformat

    notebook = nbformat.read("teacher.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert len(own_lines("\n".join(cell.source for cell in cells))) <= 30
    cells[0].source, count = re.subn(r"(?m)^(STEPS, SEEDS =).*", r"\1 5, 1", cells[0].source)
    assert count == 1
    nbclient.execute(notebook)
    shown = [{*cell.outputs[-1]["data"]} - {"text/plain"} for cell in cells]
    assert {kind for kinds in shown for kind in kinds} == {"text/html", "image/gif", "image/png"}
    assert all(shown)
