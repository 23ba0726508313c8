"""A run says truly what produced it."""

import json
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlplug
from rlplug.report.gathering import panels_of, pools_in
from rlplug.runs.setup import secret_options
from support import SHOP, StopAt, cli, cli_json, shell, write

READS = {
    "in step": SHOP.replace("3.0 * sold", "float(open('data/pay').read()) * sold"),
    "on import": "PAY = float(open('data/pay').read())\n" + SHOP.replace("3.0 *", "PAY *"),
    "for a day that no probe reaches": f"import types\n{SHOP}".replace(
        "= shelf\n",
        "= shelf\n        self.pay = types.SimpleNamespace(late=float(open('data/pay').read()),"
        " crash=-1e12)\n",
    )
    .replace("3.0 * sold", "1e3 * self.pay.late * (self.day == 90)")
    .replace("== 30", "== 90"),
    "from a folder, late": SHOP.replace("shelf=6):", "shelf=6, at='data'):\n        self.at = at")
    .replace("3.0 * sold", "1e3 * float(open(self.at + '/pay').read()) * (self.day == 90)")
    .replace("== 30", "== 90"),
}


class Decay(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    saved = ()

    def __init__(self, dt=0.1, rho=1.0, api_key="", url=""):
        self.dt, self.rho, self.api_key = dt, rho, api_key

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.rho * self.dt * (1 + len(self.api_key)), True, False, {}


@pytest.mark.parametrize("how", READS)
@pytest.mark.sampled
def test_runs_on_changed_data_are_not_mixed(how):
    write("shop.py", READS[how])
    line = "compare random --env shop.py --episodes 3 --out out --json --seeds"

    def values(pay, seeds):
        write("data/pay", str(pay))
        (row,) = json.loads(shell(f"{line} {seeds}").stdout)["results"]
        return row["scores"], [run["run"] for run in row["runs"]]

    (old, folders), (new, _) = values(3, 1), values(30, 2)
    assert min(new) > 5 * old[0]
    assert values(3, 1) == (old, folders)


@pytest.mark.parametrize("how", [how for how in READS if how != "on import"])
def test_a_resume_on_changed_data_is_not_exact_and_says_so(how):
    write(
        "shop.py",
        READS[how].replace("    def __init", "    saved = ('stock', 'day')\n    def __init"),
    )
    write("data/pay", "3")
    cli_json("train sarsa shop.py --steps 200 --episodes 2 --out run")
    same = cli_json("resume run --steps 400")
    assert (same["resumed_exactly"], same["env_changed"]) == (True, False)
    write("data/pay", "30")
    assert "has changed since training" in cli("eval run").stdout
    assert cli_json("resume run --steps 600")["resumed_exactly"] is False


def test_an_environment_that_cannot_repeat_itself_is_not_taken_for_changed():
    write(
        "shop.py", "import numpy\n" + SHOP.replace("self.np_random", "numpy.random.default_rng()")
    )
    line = "compare random --env shop.py --seeds 1 --episodes 2"
    assert cli_json(line) == (result := cli_json(line))
    assert not rlplug.eval(result["results"][0]["runs"][0]["run"]).env_changed


def test_a_problem_that_is_drawn_from_the_seed_is_compared_on_every_seed():
    write(
        "shop.py",
        "import random\n"
        + SHOP.replace("= shelf\n", "= shelf\n        self.x = random.random()\n"),
    )
    assert cli("compare random --env shop.py --seeds 2 --episodes 2").exit_code == 0


@pytest.mark.parametrize("other", [partial(Decay, dt=1.0), lambda: Decay(dt=1.0), Decay(dt=1.0)])
@pytest.mark.parametrize("first", [Decay, partial(Decay, dt=0.2)])
def test_a_resume_on_other_physics_is_refused(first, other):
    result = rlplug.train("sarsa", first, steps=20, out="run")
    with pytest.raises(rlplug.InputError, match="not the environment that run was trained on"):
        rlplug.resume("run", steps=40, env=other)
    assert rlplug.eval("run") == result
    assert rlplug.resume("run", steps=40, env=first).resumed_exactly


def test_what_a_partial_binds_is_recorded():
    run = rlplug.train("random", partial(Decay, dt=0.5)).run
    assert (rlplug.load(run).spec.env, rlplug.load(run).spec.env_settings) == ("Decay", {"dt": 0.5})
    assert rlplug.eval(run, env=Decay).value == 0.5


@pytest.mark.parametrize("env", [partial(Decay, rho=10), lambda: Decay(rho=10), Decay(rho=10)])
def test_eval_scores_the_callers_environment(env):
    run = rlplug.train("random", Decay, env_settings={"rho": 2}).run
    result = rlplug.eval(run, env=env)
    assert (result.value, result.env_changed) == (pytest.approx(1), True)


@pytest.mark.parametrize(
    "lost",
    [
        "self.day += 1",
        "self.wear = getattr(self, 'wear', 0) + 1e-9",
        "self.inner.level += 1",
    ],
)
@pytest.mark.sampled
def test_a_resume_is_exact_only_if_saved_names_all_that_changes(lost):
    made = (
        "self.day, self.own = 0, __import__('random').Random(0)\n"
        "        self.inner = __import__('types').SimpleNamespace(level=0)\n"
        "        self.shelf = shelf"
    )
    code = SHOP.replace("self.shelf = shelf", made).replace("self.day + 1", "0")
    code = code.replace(
        "        return self.stock, 3", f"        {lost}\n        return self.stock, 3"
    )
    write("shop.py", code.replace("    def __init", "    saved = ('stock',)\n    def __init"))
    cli_json("train sarsa shop.py --steps 200 --episodes 1 --gamma 0 --out run")
    done = cli("resume run --steps 400 --json")
    assert json.loads(done.stdout)["resumed_exactly"] is False
    assert "which `saved` does not name" in done.stderr


def test_an_agent_that_leaves_something_out_of_saved_resumes_inexactly():
    class Forgetful(rlplug.Agent):
        saved = ("w",)

        def setup(self):
            self.w, self.rate = 0.0, 1.0

        def learn(self, budget):
            while budget.remaining:
                self.w, self.rate = self.w + self.rate, self.rate / 2
                budget.spend(1)

        def policy(self, rng):
            return np.zeros_like

    with pytest.raises(rlplug.Interrupted):
        rlplug.train(Forgetful, Decay, steps=6, eval_every=2, out="run", plugins=[StopAt(1)])
    assert rlplug.resume("run").resumed_exactly is False


SECRET = "sk-4f9a0c77e1b2"
WITH_KEY = SHOP.replace(
    "shelf=6):",
    "shelf=6, api_key='', url='', fails=False):\n        self.key, self.fails = api_key, fails",
).replace("3.0 * sold", "(int(self.key) if self.fails else len(self.key))")


def files_that_hold(text):
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "e.toml"]
    return [path for path in files if text.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "line",
    [
        f"train sarsa shop.py --steps 99 --env-set api_key={SECRET}",
        f"train sarsa shop.py --steps 99 --env-set url=postgres://me:{SECRET}@db/x",
        f"train sarsa shop.py --debug --env-set api_key={SECRET} --env-set fails=true",
        f"train sarsa shop.py --env-set api_key={SECRET} --env-set shelf=big",
        f"compare random --env shop.py --seeds 1 --env-set api_key={SECRET} --json",
        f"compare random --env shop.py --seeds 1 --env-set api_key={SECRET} --env-set fails=true",
        "compare e.toml --json",
        f"tune sarsa shop.py --steps 99 --trials 1 --seeds 1 --env-set api_key={SECRET}",
    ],
)
def test_a_secret_is_stored_and_shown_nowhere(line):
    write("shop.py", WITH_KEY)
    write(
        "e.toml",
        f'seeds = 1\nagents = ["random"]\n[[envs]]\nenv = "shop.py"\nsettings.api_key = "{SECRET}"',
    )
    done = cli(f"{line} --episodes 2")
    assert (done.exit_code == 0) == ("fails" not in line and "big" not in line)
    assert SECRET not in done.output
    assert files_that_hold(SECRET) == []


def test_a_secret_reaches_the_workers_and_is_asked_for_again(monkeypatch):
    write("shop.py", WITH_KEY)
    options = {"env_settings": {"api_key": SECRET}, "settings": {"action": 0}, "episodes": 2}
    (run,) = rlplug.compare("constant", "shop.py", seeds=1, **options).results[0]["runs"]
    assert run["return"] == rlplug.eval(run["run"])["return"] == 30 * len(SECRET)
    secret_options.given_secrets.clear()
    with pytest.raises(rlplug.InputError, match="environment variable RLPLUG_API_KEY"):
        rlplug.eval(run["run"])
    monkeypatch.setenv("RLPLUG_API_KEY", SECRET)
    assert rlplug.eval(run["run"]) == run


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("password", 4711, True),
        ("hfToken", "hf_a1b2c3d4e5f6", True),
        ("headers", {"Authorization": "Bearer abc"}, True),
        ("url", "https://example.org/v1?x=1&api_key=abcd", True),
        ("db", "host=x password=hunter2 port=1", True),
        ("db_pass", "hunter", True),
        ("url", "https://example.org/?apiKey=abcd", True),
        ("url", "https://ghp_abcdefghijklmnop@example.org/x", True),
        ("hf_token", "hf_abcdEFGHijklMNOP", True),
        ("token", "O", False),
        ("obs_key", "image", False),
        ("key_reward", 5, False),
        ("n_tokens", 3, False),
        ("secret", 7, False),
    ],
)
def test_secrets_are_told_from_ordinary_options(name, value, secret):
    from rlplug.secrecy import is_secret

    assert is_secret(name, value) is secret


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train sarsa gridworld --env-set slip=0.1 --env-set slip=0.2", "slip is given twice"),
        ("train sarsa gridworld --set alpha=0.1 --set alpha=0.2", "alpha is given twice"),
        ("train sarsa gridworld --steps 10 --set steps=20", "steps is given twice"),
        ("train sarsa gridworld --bins 3", "nothing to cut"),
        ("compare random --env gridworld --bins 3", "none of these does"),
        ("compare e.toml --gamma 0.5", "--gamma would have no effect"),
        ("compare random --env gridworld --jobs 2 --scheduler 127.0.0.1:1", "--jobs is for this"),
        ("check gridworld --set slip=0.1", "--set is for agents"),
        ("check sarsa --env-set slip=0.1", "--env-set is for environments"),
        ("info sarsa --env-set slip=0.1", "sarsa is an agent"),
        ("list agents --env-set slip=0.1", "add --for"),
        ("list studies --for gridworld", "not among the studies"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(line, words):
    write("e.toml", 'agents = ["random"]\nenvs = [{ env = "gridworld", gamma = 0.9 }]')
    done = cli(line)
    assert (done.exit_code, words in done.stderr) == (2, True)
    assert not Path("runs").exists()


def test_one_agents_steps_win_over_those_of_all():
    line = "compare sarsa q-learning --env gridworld --seeds 1 --steps 100 --set sarsa.steps=300"
    assert [row["runs"][0]["steps"] for row in cli_json(line)["results"]] == [300, 100]


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ("compare random --env gridworld", "compare value-iteration --env gridworld", "runs.csv"),
        (
            "tune sarsa gridworld --steps 99 --trials 1 --range alpha=0.1:0.2",
            "tune sarsa gridworld --steps 99 --trials 1 --range alpha=0.8:0.9",
            "best.toml",
        ),
    ],
)
@pytest.mark.sampled
def test_another_experiment_in_one_folder_replaces_no_result(first, second, name):
    cli_json(f"{first} --seeds 1 --out out")
    before = Path("out", name).read_text()
    assert "earlier" in cli(f"{second} --seeds 1 --out out").stderr
    cli_json(f"{second} --seeds 1 --out out")
    assert [path.read_text() for path in Path("out/earlier").glob(f"*/{name}")] == [before]
    assert Path("out", name).read_text() != before


def test_runs_of_an_edited_table_are_each_drawn_against_their_own_optimum():
    runs = []
    for reward in (1, 5, 1):
        write("t.csv", f"s,a,s',p,r\na,go,end,1,{reward}")
        runs.append(rlplug.train("sarsa", "t.csv", steps=10).run)
    panels = panels_of(pools_in(list(map(Path, runs))))
    optima = [[c[-1]["optimum"] for one in series for c in one.curves] for _, series in panels]
    assert optima == [[1, 1], [5]]
    assert len({title for title, _ in panels}) == 2


def test_solve_names_the_states_that_end_and_those_out_of_reach():
    write("t.csv", "s,a,s',p,r\nhome,go,end,1,1\nisland,stay,island,1,2")
    solved = rlplug.solve("t.csv", gamma=0.5)
    assert solved.values == {"home": 1, "island": 4, "end": 0}
    assert (solved.ends, solved.unreachable) == (["end"], ["island"])
    assert "ends in: end\nUnreachable before the end: island" in cli("solve t.csv").stdout


@pytest.mark.parametrize("reading", ["time.perf_counter()", "int(time.time())", "os.getpid()"])
@pytest.mark.sampled
def test_a_clock_in_an_attribute_is_no_change(reading):
    write(
        "shop.py",
        "import os, time\n" + SHOP.replace("= shelf\n", f"= shelf\n        self.t0 = {reading}\n"),
    )
    line = "compare random --env shop.py --seeds 1 --episodes 2 --json"
    first, again = shell(line), shell(line)
    assert (first.returncode, first.stderr, first.stdout) == (0, "", again.stdout)


def test_only_the_secret_part_of_an_option_is_left_out():
    options = {"url": {"api_key": SECRET, "rho": 10}}
    run = rlplug.load(rlplug.train("random", Decay, env_settings=options).run)
    assert run.spec.env_settings == {"url": {"api_key": "<secret>", "rho": 10}}


def test_runs_with_another_secret_are_not_reused():
    def folder(key):
        result = rlplug.compare("random", Decay, seeds=1, env_settings={"api_key": key}, out="out")
        return result.results[0]["runs"][0]["run"]

    assert folder("pear") == folder("pear") != folder("plum")


def test_a_preset_is_named_and_can_be_left_out():
    line = "fitted-mc baird --steps 10 --episodes 1"
    tuned, plain = (cli_json(f"train {line} {flag}") for flag in ("", "--no-preset"))
    assert (tuned["preset"], plain["preset"]) == ("baird", None)
    sweeps = [rlplug.load(result["run"]).agent.config.sweeps for result in (tuned, plain)]
    assert sweeps == [True, False]
    assert "tuned for baird" in cli(f"eval {tuned['run']}").stdout
    rlplug.compare("fitted-mc", "baird", steps=10, seeds=1, no_preset=True, out="plain")
    (result,) = Path("plain").rglob("result.json")
    assert json.loads(result.read_text())["preset"] is None
