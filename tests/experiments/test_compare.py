import csv
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import rlplug
from support import EXAMPLES, SHOP, cli, cli_json, launch, shell, slow, tabled, wait_for, write


def fingerprints(result):
    return [[run["fingerprint"] for run in row["runs"]] for row in result["results"]]


@pytest.mark.parametrize("other", ["random", slow("a2c")])
def test_results_are_those_of_single_runs_whatever_the_jobs(other):
    write(
        "shop.py",
        "CALLS = []\n"
        + SHOP.replace("3.0 * sold", "(CALLS.append(0) or 3 + len(CALLS) % 2) * sold"),
    )
    line = f"compare sarsa {other} --env shop.py --seeds 2 --steps 500 --episodes 3"
    line += " --gamma 0.5"
    one, two = (
        json.loads(shell(f"{line} --jobs {jobs} --out out{jobs} --json").stdout) for jobs in (1, 2)
    )
    assert fingerprints(one) == fingerprints(two)
    assert (
        fingerprints(one)[0][1]
        == json.loads(
            shell("train sarsa shop.py --steps 500 --seed 1 --episodes 3 --gamma 0.5 --json").stdout
        )["fingerprint"]
    )
    assert one["results"][0]["metric"] == "value"
    assert "Too few seeds" in one["verdicts"][0]["text"]
    assert one["verdicts"][0]["winner"] is None


def test_a_clear_winner_is_named_and_a_second_call_repeats_nothing():
    line = "compare q-learning random --env recycling-robot --steps 20k"
    first = cli_json(line)
    assert first["verdicts"][0]["winner"] == "q-learning"
    assert first["comparisons"][0]["probability"] == 1
    assert first["results"][1]["iqm"] == pytest.approx(1 - 11.4904 / 17.567568, abs=1e-4)
    assert cli_json(first["command"].removeprefix("rlplug ")) == first
    changed = cli_json(f"{line} --set alpha=0.5")
    assert (
        changed["results"][0]["runs"][0]["fingerprint"]
        != first["results"][0]["runs"][0]["fingerprint"]
    )
    assert changed["results"][1] == first["results"][1]


@pytest.mark.parametrize(
    "price", ["{}", "__import__('json').load(open(self.prices))", "self.lazily()"]
)
@pytest.mark.sampled
def test_an_edited_file_is_a_changed_setting(price):
    code = SHOP.replace("shelf=6):", "shelf=6, prices='p.json'):\n        self.prices = prices")
    code += "\n    def lazily(self):\n        import helper\n        return helper.PRICE\n"
    returns = []
    for amount in (3, 30):
        write("shop.py", code.replace("3.0 * sold", f"{price.format(amount)} * sold"))
        write("p.json", str(amount if "json" in price else 0))
        write("helper.py", f"PRICE = {amount if 'lazily' in price else 0}")
        returns.append(rlplug.compare("random", "shop.py", seeds=1, out="out")["results"][0]["iqm"])
    assert returns[1] > 5 * returns[0]


def test_each_file_gets_the_modules_beside_it():
    for folder, price in [("cheap", 3), ("dear", 30)]:
        write(f"{folder}/tariff.py", f"SALE = {price}")
        write(f"{folder}/shop.py", "import tariff\n" + SHOP.replace("3.0 *", "tariff.SALE *"))
    rows = rlplug.compare("random", ["cheap/shop.py", "dear/shop.py"], seeds=1)["results"]
    assert rows[1]["iqm"] > 5 * rows[0]["iqm"]
    assert [rlplug.train("random", row["env"]).value for row in rows] == [r["iqm"] for r in rows]


def test_a_run_that_crashes_or_raises_fails_alone():
    write(
        "fragile.py",
        """
        import os, rlplug

        @rlplug.hookimpl
        def rlplug_record(run, record):
            if run.spec.seed == 1:
                os.kill(os.getpid(), 11)
            if run.spec.seed == 2:
                run.agent.learn = None
    """,
    )
    (row,) = cli_json(
        "compare sarsa --env gridworld --seeds 4 --steps 1k --plugin fragile.py --jobs 1 --out out",
        status=1,
    )["results"]
    assert "2 of 4 runs of sarsa on gridworld failed" in cli("plot out -o out.png").stderr
    assert [run["seed"] for run in row["runs"]] == [0, 3]
    assert ["SIGSEGV" in row["failed"][0]["error"], "TypeError" in row["failed"][1]["error"]] == [
        True,
        True,
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_signal_leaves_no_orphans_and_the_same_command_goes_on(number):
    line = "compare q-learning --env Taxi-v4 --seeds 2 --steps 50M --jobs 2 --out out"
    process = launch(line)
    wait_for(
        lambda: any(path.stat().st_size for path in Path("out").glob("runs/*/*/*/metrics.jsonl"))
    )
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    process.communicate()
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[number]
    assert children
    wait_for(
        lambda: not any(child.is_running() and child.status() != "zombie" for child in children), 20
    )
    assert not list(Path("out").glob("runs/*/*/*/result.json"))
    if number == signal.SIGINT:
        # The other run may not have begun.
        resumed = next(r for r in cli_json(line)["results"][0]["runs"] if r["resumed_exactly"])
        unbroken = rlplug.train("q-learning", "Taxi-v4", steps="50M", seed=resumed["seed"])
        assert resumed["fingerprint"] == unbroken.fingerprint


def test_python_objects_are_compared_too():
    class Idle(rlplug.Agent):
        def policy(self, rng):
            return lambda seen: 0 * seen

    model = rlplug.FiniteModel.from_table([[[(1, 0, 1, True)], [(1, 0, 4, True)]]])
    result = rlplug.compare([Idle, "value-iteration"], [model], seeds=1)
    assert [(row["agent"], row["iqm"]) for row in result["results"]] == [
        ("Idle", 0.75),
        ("value-iteration", 0),
    ]


@pytest.fixture
def hostile():
    write("sub/map.txt", "S..G")
    write(
        "sub/e.toml",
        """
        seeds = 2
        steps = 300
        agents = [
            { agent = "sarsa", label = "<script>document.title='owned'</script>", steps = 200 },
            { agent = "sarsa", label = "=1+1 $x^$" },
        ]
        envs = [{ env = "map.txt", label = "../<b>map" }]
    """,
    )
    return cli_json("compare sub/e.toml --out out")


def test_labels_stay_text_in_csv_and_html(hostile):
    for name in ("summary.csv", "runs.csv"):
        with Path("out", name).open(encoding="utf-8") as file:
            assert list(csv.DictReader(file))[-1]["agent"] == "'=1+1 $x^$"
    page = Path("out/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count('src="data:image/png') == 3 == page.count("src=")
    assert len(set(map(tuple, fingerprints(hostile)))) == 2
    assert all(
        Path(run["run"]).is_relative_to(Path("out").absolute())
        for run in hostile["results"][0]["runs"]
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_shows_its_pictures_and_labels_in_a_browser(hostile):
    probe = (
        "<script>onload = () => document.body.dataset.seen = [...document.images].filter(i =>"
        " i.naturalWidth > 500).length</script>"
    )
    page = (
        Path("out/report.html")
        .read_text()
        .replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    )
    quiet = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        " --disable-component-update --disable-sync"
    )
    flags = [
        *quiet.split(),
        f"--user-data-dir={Path('profile').absolute()}",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    address = write("probed.html", page + probe).absolute().as_uri()
    shown = subprocess.run(
        ["chromium", *flags, "--dump-dom", address], capture_output=True, text=True, timeout=120
    ).stdout
    assert 'data-seen="3"' in shown
    assert "<title>rlplug: ../&lt;b&gt;map</title>" in shown
    assert "<td>&lt;script&gt;document.title='owned'&lt;/script&gt;</td>" in shown


def test_a_wrong_experiment_file_names_its_key():
    write("e.toml", 'envs = ["gridworld"]\n[[agents]]\nagent = "sarsa"\nlable = "x"')
    assert (
        "e.toml: agents[0].lable is not a known key. Did you mean label?"
        in cli("compare e.toml").stderr
    )


@pytest.fixture
def cluster():
    """A scheduler and two workers, each in a folder of its own, and all on the loopback address."""
    processes, file = [], Path("scheduler.json").absolute()

    def start(name, arguments):
        Path(name).mkdir()
        env = os.environ | {
            "XDG_STATE_HOME": str(Path(name).absolute()),
            "TMPDIR": str(Path(name).absolute()),
        }
        command = [
            sys.executable,
            "-m",
            "dask",
            *shlex.split(arguments),
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            str(file),
        ]
        processes.append(
            subprocess.Popen(
                command, cwd=name, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        )

    try:
        start("scheduler", "scheduler --port 0")
        address = json.loads(
            wait_for(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        )["address"]
        for name in ("first", "second"):
            start(name, "worker --nthreads 1 --no-nanny")
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_local_results_though_a_worker_dies(cluster):
    address, processes = cluster
    write("client/prices.py", "SALE = 3.0")
    write("client/shop.py", "import prices\n" + SHOP.replace("3.0 * sold", "prices.SALE * sold"))
    shutil.copy(EXAMPLES / "hysteretic.py", "client")
    line = (
        "compare hysteretic --env client/shop.py --plugin client/hysteretic.py --seeds 3 --steps"
        " 100k --episodes 5 --json"
    )
    local = json.loads(launch(f"{line} --out local").communicate()[0])
    client = launch(f"{line} --out remote --scheduler {address}")
    wait_for(lambda: list(Path("first").glob("rlplug-*/metrics.jsonl")))
    listening = {
        c.laddr.ip
        for p in processes
        for c in psutil.Process(p.pid).net_connections()
        if c.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    # The workers must not rely on the client's files.
    Path("client").rename("hidden")
    processes[1].kill()
    remote = json.loads(client.communicate()[0])
    assert fingerprints(remote) == fingerprints(local)
    assert rlplug.load(remote["results"][0]["runs"][2]["run"]).steps == 100_000


@pytest.mark.slow
def test_predictors_without_a_model_are_ranked_by_their_predictions():
    agents = [
        {"agent": "td-prediction", "label": str(alpha), "settings": {"alpha": alpha}}
        for alpha in (0.01, 1.0)
    ]
    result = rlplug.compare(agents, tabled([[[(0.5, 0, 0, True), (0.5, 0, 2, True)]]]), steps=2000)
    assert (result.verdicts[0]["metric"], result.verdicts[0]["winner"]) == ("return_rmse", "0.01")


def test_ctrl_c_brings_the_checkpoints_back_from_a_cluster(cluster):
    line = f"compare q-learning --env Taxi-v4 --seeds 4 --steps 10000M --scheduler {cluster[0]}"
    client = launch(f"{line} --out out")
    wait_for(lambda: any(p.stat().st_size for p in Path("first").glob("rlplug-*/metrics.jsonl")))
    client.send_signal(signal.SIGINT)
    message, saved = client.communicate()[1], list(Path("out").glob("runs/*/*/*/state.npz"))
    assert client.returncode == 130
    assert f"0 are finished, {len(saved)} are saved part of the way" in message
    assert max(rlplug.load(path.parent).steps for path in saved) > 0


def test_ctrl_c_says_that_a_cluster_had_no_workers(cluster):
    address, processes = cluster
    for worker in processes[1:]:
        worker.kill()
    client = launch(f"compare sarsa --env gridworld --seeds 2 --scheduler {address} --out out")
    wait_for(lambda: len(list(Path("out").glob("runs/*/*/*/run.json"))) == 2)
    client.send_signal(signal.SIGINT)
    message = client.communicate()[1]
    assert "no workers" in message
    assert "2 have nothing saved" in message
